#include "worker/cipher.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    KEY_SIZE = 16,
    /* The first word of a nonce: this for a payload, and its channel for a header. */
    PAYLOAD = 255
};

/* The header's tag comes first, since GnuTLS writes and reads it right behind the header. */
struct trailer {
    struct cipher_tag header, payload;
};
_Static_assert(sizeof(struct trailer) == FRAME_TRAILER, "FRAME_ROOM holds the trailer");

struct __attribute__((packed)) nonce {
    uint32_t use;
    uint64_t number;
};

static bool expand(const uint8_t secret[CIPHER_SECRET_SIZE], const char *label, uint8_t *to,
                   size_t size)
{
    const gnutls_datum_t key = {(uint8_t *)secret, CIPHER_SECRET_SIZE};
    const gnutls_datum_t info = {(uint8_t *)label, (unsigned)strlen(label)};
    return !gnutls_hkdf_expand(GNUTLS_MAC_SHA256, &key, &info, to, size);
}

bool cipher_keys_derive(struct cipher_keys *keys, const char *lane_secret, bool from_asker,
                        struct error *err)
{
    uint8_t secret[CIPHER_SECRET_SIZE];
    size_t size = sizeof secret;
    const gnutls_datum_t hex = {(uint8_t *)lane_secret, (unsigned)strlen(lane_secret)};
    keys->last_number = 0;
    if (gnutls_hex_decode(&hex, secret, &size) != 0 || size != sizeof secret ||
        !expand(secret, from_asker ? "from the asker" : "to the asker", keys->secret, size))
        return fail(err, STATUS_LANE_FAILED, "cannot derive the lane's keys");
    return true;
}

void cipher_close(struct cipher *cipher)
{
    if (cipher->handle)
        gnutls_aead_cipher_deinit(cipher->handle);
    cipher->handle = NULL;
}

static bool take_key(struct cipher *cipher, uint64_t number)
{
    char label[32];
    uint8_t key[KEY_SIZE];
    if (cipher->handle && cipher->epoch == number / NUMBERS_FOR_A_KEY)
        return true;
    cipher_close(cipher);
    cipher->epoch = number / NUMBERS_FOR_A_KEY;
    snprintf(label, sizeof label, "key %" PRIu64, cipher->epoch);
    if (!expand(cipher->keys->secret, label, key, sizeof key) ||
        gnutls_aead_cipher_init(&cipher->handle, GNUTLS_CIPHER_AES_128_GCM,
                                &(gnutls_datum_t){key, sizeof key}) != 0)
        cipher->handle = NULL;
    return cipher->handle;
}

/* In these two, `bound` is authenticated with the bytes, and may be NULL. */
static bool encrypt_bytes(struct cipher *cipher, unsigned use, const struct cipher_tag *bound,
                          uint8_t *bytes, size_t length, struct cipher_tag *tag)
{
    const struct nonce nonce = {use, ++cipher->keys->last_number};
    size_t room = length + CIPHER_TAG_SIZE;
    if (!take_key(cipher, nonce.number) ||
        gnutls_aead_cipher_encrypt(cipher->handle, &nonce, sizeof nonce, bound,
                                   bound ? sizeof *bound : 0, CIPHER_TAG_SIZE, bytes, length, bytes,
                                   &room) != 0)
        return false;
    memcpy(tag->bytes, bytes + length, CIPHER_TAG_SIZE);
    tag->number = nonce.number;
    return true;
}

static bool decrypt_bytes(struct cipher *cipher, unsigned use, const struct cipher_tag *bound,
                          uint8_t *bytes, size_t length, const struct cipher_tag *tag)
{
    const struct nonce nonce = {use, tag->number};
    size_t room = length;
    memcpy(bytes + length, tag->bytes, CIPHER_TAG_SIZE);
    return take_key(cipher, nonce.number) &&
           !gnutls_aead_cipher_decrypt(cipher->handle, &nonce, sizeof nonce, bound,
                                       bound ? sizeof *bound : 0, CIPHER_TAG_SIZE, bytes,
                                       length + CIPHER_TAG_SIZE, bytes, &room);
}

bool cipher_encrypt_payload(struct cipher *cipher, uint8_t *payload, size_t length,
                            struct cipher_tag *tag)
{
    *tag = (struct cipher_tag){0};
    return !length || encrypt_bytes(cipher, PAYLOAD, NULL, payload, length, tag);
}

bool cipher_decrypt_payload(struct cipher *cipher, uint8_t *payload, size_t length,
                            const struct cipher_tag *tag)
{
    return !length || decrypt_bytes(cipher, PAYLOAD, NULL, payload, length, tag);
}

size_t cipher_append(struct cipher *cipher, unsigned channel, struct frame *frame,
                     const struct cipher_tag *payload_tag, uint8_t *message)
{
    struct trailer trailer = {.payload = *payload_tag};
    size_t size = frame_append(frame, message), start = size - frame_header_size(size);
    memset(message + frame->length, 0, start - frame->length);
    if (!encrypt_bytes(cipher, channel, payload_tag, message + start, size - start,
                       &trailer.header))
        return 0;
    memcpy(message + size, &trailer, sizeof trailer);
    return size + sizeof trailer;
}

static bool fail_altered(struct error *err)
{
    return fail(err, STATUS_LANE_FAILED, "a frame was altered, or is not of this lane");
}

bool cipher_parse(struct cipher *cipher, unsigned channel, uint64_t *last_numbers, size_t slots,
                  uint8_t *message, size_t size, struct frame *frame,
                  struct cipher_tag *payload_tag, struct error *err)
{
    static const uint8_t padding[8];
    struct trailer trailer;
    if (size < sizeof trailer)
        return fail_altered(err);
    size -= sizeof trailer;
    memcpy(&trailer, message + size, sizeof trailer);
    size_t header = frame_header_size(size), start = size - header;
    if (size < header ||
        !decrypt_bytes(cipher, channel, &trailer.payload, message + start, header, &trailer.header))
        return fail_altered(err);
    if (!frame_parse(message, size, frame, err))
        return false;
    if (frame->slot >= slots || memcmp(message + frame->length, padding, start - frame->length))
        return fail_altered(err);
    if (trailer.header.number <= last_numbers[frame->slot])
        return fail(err, STATUS_LANE_FAILED, "a frame came twice");
    last_numbers[frame->slot] = trailer.header.number;
    *payload_tag = trailer.payload;
    return true;
}

/*
 * Encrypting a lane's frames with AES-128-GCM. A `struct cipher` is for one thread at a time.
 *
 * A payload and its header are encrypted apart: the payload by the I/O thread that has it, and the
 * header when it is sent. The header's tag covers the payload's, which binds the two. Each
 * encryption takes its direction's next number, which is the nonce. A message is the frame, and
 * then a trailer.
 */
#pragma once

#include "worker/frame.h"

#include <gnutls/crypto.h>
#include <stdatomic.h>

enum {
    CIPHER_SECRET_SIZE = 32,
    CIPHER_TAG_SIZE = 16,
    /* A key covers at most 256 GiB, which is within the limit of TLS 1.3 for AES-GCM. */
    NUMBERS_FOR_A_KEY = 1 << 17
};

/* What decrypts one payload or header. */
struct cipher_tag {
    uint8_t bytes[CIPHER_TAG_SIZE];
    uint64_t number; /* from 1; 0 if nothing was encrypted */
};

/* One direction of a lane. Any thread. */
struct cipher_keys {
    uint8_t secret[CIPHER_SECRET_SIZE];
    _Atomic uint64_t last_number; /* at the end that encrypts */
};

/* Start with only `keys` set. */
struct cipher {
    struct cipher_keys *keys;
    gnutls_aead_cipher_hd_t handle;
    uint64_t epoch; /* of the handle's key */
};

/* From the lane's secret, in hex. `from_asker` is the direction. */
bool cipher_keys_derive(struct cipher_keys *keys, const char *lane_secret, bool from_asker,
                        struct error *err);
void cipher_close(struct cipher *cipher);

/* Both work in place, and overwrite CIPHER_TAG_SIZE bytes behind the payload. */
bool cipher_encrypt_payload(struct cipher *cipher, uint8_t *payload, size_t length,
                            struct cipher_tag *tag);
bool cipher_decrypt_payload(struct cipher *cipher, uint8_t *payload, size_t length,
                            const struct cipher_tag *tag);

/* As frame_append, for a payload that is encrypted already. Returns 0 if memory is short. */
size_t cipher_append(struct cipher *cipher, unsigned channel, struct frame *frame,
                     const struct cipher_tag *payload_tag, uint8_t *message);
/*
 * As frame_parse, and leaves the payload encrypted. `last_numbers` holds that of the last frame of
 * each of `slots` slots on this channel: a frame must have a higher one, and then replaces it.
 */
bool cipher_parse(struct cipher *cipher, unsigned channel, uint64_t *last_numbers, size_t slots,
                  uint8_t *message, size_t size, struct frame *frame,
                  struct cipher_tag *payload_tag, struct error *err);

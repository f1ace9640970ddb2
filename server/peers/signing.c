#include "server/peers/signing.h"

#include "base/hash.h"

#include <gnutls/crypto.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    WINDOW = 4096,
    MOST_CALLERS = 32768
};

/* The sequence numbers lately taken from one run of one caller. */
struct caller {
    uint64_t instance, highest;
    uint8_t seen[WINDOW / 8];
    UT_hash_handle hh;
};

static struct cluster_keys keys, staged;
static _Atomic uint64_t own_instance;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct caller *callers;

/* Forgetting the callers is safe with a new instance number, which voids all earlier calls. */
static void renew_instance(void)
{
    struct caller *caller = callers, *after;
    HASH_CLEAR(hh, callers);
    for (; caller; caller = after) {
        after = caller->hh.next;
        free(caller);
    }
    own_instance = random_u64() | 1;
}

void signing_start(void)
{
    renew_instance();
}

bool signing_stage(const struct settings *settings, struct error *err)
{
    bool create = !*keys.key[0] && settings->origins[SETTING_cluster_key_file] == ORIGIN_DEFAULT;
    const char *second = settings->second_cluster_key_file;
    *staged.key[1] = '\0';
    if (!secret_load(settings->cluster_key_file, create, staged.key[0], err))
        return fail_within(err, "cluster_key_file");
    return !*second || secret_load(second, false, staged.key[1], err) ||
           fail_within(err, "second_cluster_key_file");
}

void signing_settle(bool keep)
{
    pthread_mutex_lock(&lock);
    if (keep)
        keys = staged;
    pthread_mutex_unlock(&lock);
}

static gnutls_datum_t datum(const char *text)
{
    return (gnutls_datum_t){(uint8_t *)text, (unsigned)strlen(text)};
}

bool peers_derive(unsigned key, const char *salt, const char *purpose, char derived[DERIVED_SIZE])
{
    struct cluster_keys valid;
    uint8_t extracted[32], expanded[32];
    signing_keys(&valid);
    const gnutls_datum_t input = datum(valid.key[key]), seed = datum(salt), info = datum(purpose);
    if (!input.size || gnutls_hkdf_extract(GNUTLS_MAC_SHA256, &input, &seed, extracted) != 0 ||
        gnutls_hkdf_expand(GNUTLS_MAC_SHA256, &(gnutls_datum_t){extracted, sizeof extracted}, &info,
                           expanded, sizeof expanded) != 0)
        return false;
    return !gnutls_hex_encode(&(gnutls_datum_t){expanded, sizeof expanded}, derived,
                              &(size_t){DERIVED_SIZE});
}

void signing_keys(struct cluster_keys *copy)
{
    pthread_mutex_lock(&lock);
    *copy = keys;
    pthread_mutex_unlock(&lock);
}

void signing_stop(void)
{
    renew_instance();
}

uint64_t signing_instance(void)
{
    return own_instance;
}

static void sign(const char *key, const char *head, const char *body, size_t size,
                 char signature[SIGNATURE_SIZE])
{
    gnutls_hmac_hd_t state;
    unsigned char digest[SIGNATURE_SIZE / 2];
    *signature = '\0';
    if (gnutls_hmac_init(&state, GNUTLS_MAC_SHA256, key, strlen(key)) < 0)
        return;
    gnutls_hmac(state, head, strlen(head) + 1);
    gnutls_hmac(state, body, size);
    gnutls_hmac_deinit(state, digest);
    size_t room = SIGNATURE_SIZE;
    gnutls_hex_encode(&(gnutls_datum_t){digest, sizeof digest}, signature, &room);
}

void sign_call(const char *key, const struct signed_call *call, char signature[SIGNATURE_SIZE])
{
    char head[2 * CALL_HEADER_SIZE];
    snprintf(head, sizeof head, "call\n%s\n%s", call->method, call->header);
    sign(key, head, call->body, call->size, signature);
}

void peers_sign_text(const char *purpose, const char *text, char signature[SIGNATURE_SIZE])
{
    struct cluster_keys valid;
    signing_keys(&valid);
    sign(valid.key[0], purpose, text, strlen(text), signature);
}

bool peers_text_is_signed(const char *purpose, const char *text, const char *signature)
{
    struct cluster_keys valid;
    char expected[SIGNATURE_SIZE];
    signing_keys(&valid);
    for (size_t i = 0; i < COUNT_OF(valid.key) && *valid.key[i]; i++) {
        sign(valid.key[i], purpose, text, strlen(text), expected);
        if (secret_equal(expected, signature))
            return true;
    }
    return false;
}

static void sign_reply(const char *key, const char *call_signature, unsigned status,
                       const char *instance, const char *body, size_t size,
                       char signature[SIGNATURE_SIZE])
{
    char head[2 * CALL_HEADER_SIZE];
    snprintf(head, sizeof head, "reply\n%s\n%u\n%s", call_signature, status, instance);
    sign(key, head, body, size, signature);
}

/* The one of `valid` that the call is signed with, or NULL. */
static const char *key_of(const struct signed_call *call, struct cluster_keys *valid)
{
    if (!call->header || !call->signature || strlen(call->header) >= CALL_HEADER_SIZE ||
        !name_valid(call->method))
        return NULL;
    signing_keys(valid);
    for (size_t i = 0; i < COUNT_OF(valid->key) && *valid->key[i]; i++) {
        char expected[SIGNATURE_SIZE];
        sign_call(valid->key[i], call, expected);
        if (secret_equal(expected, call->signature))
            return valid->key[i];
    }
    return NULL;
}

bool peers_sign_reply(const struct signed_call *call, unsigned status, const char *body,
                      size_t size, char instance[NAME_SIZE], char signature[SIGNATURE_SIZE])
{
    struct cluster_keys valid;
    const char *key = key_of(call, &valid);
    if (!key)
        return false;
    snprintf(instance, NAME_SIZE, "%" PRIu64, signing_instance());
    sign_reply(key, call->signature, status, instance, body, size, signature);
    return true;
}

bool reply_is_signed(const char *key, const char *call_signature, unsigned status,
                     const char *instance, const char *body, size_t size, const char *signature)
{
    char expected[SIGNATURE_SIZE];
    sign_reply(key, call_signature, status, instance, body, size, expected);
    return secret_equal(expected, signature);
}

void call_header_format(const struct call_header *header, char text[CALL_HEADER_SIZE])
{
    snprintf(text, CALL_HEADER_SIZE, "%" PRIu64 " %s %s %" PRIu64 " %" PRIu64 " %" PRIu64,
             header->protocol, header->from, header->to, header->from_instance, header->to_instance,
             header->sequence);
}

static bool parse_header(const char *text, struct call_header *header)
{
    char numbers[4][NAME_SIZE] = {""};
    int count = sscanf(text, "%63s %63s %63s %63s %63s %63s", numbers[0], header->from, header->to,
                       numbers[1], numbers[2], numbers[3]);
    return parse_u64(numbers[0], &header->protocol) && count == 6 && name_valid(header->from) &&
           parse_u64(numbers[1], &header->from_instance) &&
           parse_u64(numbers[2], &header->to_instance) && parse_u64(numbers[3], &header->sequence);
}

static bool take_sequence(struct caller *caller, uint64_t sequence)
{
    if (sequence > caller->highest && sequence - caller->highest > WINDOW)
        caller->highest = sequence - WINDOW;
    while (caller->highest < sequence) {
        caller->highest++;
        caller->seen[caller->highest % WINDOW / 8] &= (uint8_t) ~(1U << caller->highest % 8);
    }
    uint8_t *byte = &caller->seen[sequence % WINDOW / 8], bit = (uint8_t)(1U << sequence % 8);
    if (caller->highest - sequence >= WINDOW || *byte & bit)
        return false;
    *byte |= bit;
    return true;
}

static bool take_once(const struct call_header *header, struct error *err)
{
    if (HASH_COUNT(callers) == MOST_CALLERS)
        renew_instance();
    if (header->to_instance != own_instance)
        return fail(err, STATUS_STALE_INSTANCE, "the call is for another run of %s", header->to);
    struct caller *caller;
    HASH_FIND(hh, callers, &header->from_instance, sizeof(uint64_t), caller);
    if (!caller) {
        caller = calloc(1, sizeof *caller);
        if (!caller)
            return fail_memory(err);
        caller->instance = header->from_instance;
        HASH_ADD(hh, callers, instance, sizeof(uint64_t), caller);
        if (!hash_added(caller->hh)) {
            free(caller);
            return fail_memory(err);
        }
    }
    return take_sequence(caller, header->sequence) ||
           fail(err, STATUS_REPLAYED, "this call was made before: each is taken only once");
}

bool call_admit(const struct signed_call *call, struct call_header *header, struct error *err)
{
    *header = (struct call_header){0};
    struct cluster_keys valid;
    if (!key_of(call, &valid))
        return fail(err, STATUS_BAD_SIGNATURE,
                    "this route is for gateways, and the call is not signed with the cluster key");
    bool parsed = parse_header(call->header, header);
    if (header->protocol != PROTOCOL_VERSION)
        return fail(err, STATUS_MISMATCH,
                    "the protocol version differs: %s speaks %d, the caller %" PRIu64
                    "; run the same release on both",
                    peers_self(), PROTOCOL_VERSION, header->protocol);
    if (!parsed)
        return fail(err, STATUS_INVALID, "the header " CALL_HEADER " is malformed");
    if (strcmp(header->to, peers_self()))
        return fail(err, STATUS_MISMATCH,
                    "the gateway at the URL of %s is named %s: correct `peers` or its `node_name`",
                    header->to, peers_self());
    pthread_mutex_lock(&lock);
    bool ok = take_once(header, err);
    pthread_mutex_unlock(&lock);
    return ok;
}

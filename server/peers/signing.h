/*
 * Signatures and replay protection for calls. Private to peers/. Any thread.
 *
 * No clock is involved. Each run of a gateway has a random instance number. A call names the
 * caller's instance, the callee's, and a sequence number, and the callee takes each such triple
 * once. A call for another instance is answered STALE_INSTANCE with the right one, signed.
 */
#pragma once

#include "base/secret.h"
#include "server/peers/peers.h"

struct call_header {
    uint64_t protocol;
    char from[NAME_SIZE], to[NAME_SIZE];
    uint64_t from_instance, to_instance, sequence;
};

enum {
    CALL_HEADER_SIZE = 256
};

/* While the cluster changes its key, two are valid. A reply uses the key of its call. */
struct cluster_keys {
    char key[CLUSTER_KEYS][SECRET_SIZE]; /* the second may be empty */
};

void signing_start(void);
bool signing_stage(const struct settings *settings, struct error *err);
void signing_settle(bool keep);
void signing_keys(struct cluster_keys *copy);
void signing_stop(void);
uint64_t signing_instance(void);

void call_header_format(const struct call_header *header, char text[CALL_HEADER_SIZE]);
/* Checks the signature, the version, the callee and the sequence number. */
bool call_admit(const struct signed_call *call, struct call_header *header, struct error *err);

/* HMAC-SHA256, in hex. */
void sign_call(const char *key, const struct signed_call *call, char signature[SIGNATURE_SIZE]);
bool reply_is_signed(const char *key, const char *call_signature, unsigned status,
                     const char *instance, const char *body, size_t size, const char *signature);

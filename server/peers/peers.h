/*
 * The other gateways, and signed calls between gateways. Any thread.
 *
 * A call is a named method with a JSON object each way, sent as POST /v1/cluster/calls/{method}.
 * Only configured peers are ever contacted. A call to this node's own name stays in the process.
 */
#pragma once

#include "base/actor.h"
#include "base/loop.h"
#include "base/settings.h"
#include "base/text.h"

/* Covers the calls, their signatures and the frames on a lane. */
enum {
    PROTOCOL_VERSION = 1
};

bool peers_start(const struct settings *settings, struct error *err);
/* Fails the calls under way, and all later ones, with STOPPING. Comes before any subject stops. */
void peers_hang_up(void);
void peers_stop(void);
/* The peers, the cluster keys and the authorities. See server/reload.c. */
bool peers_stage(const struct settings *settings, struct error *err);
void peers_settle(bool keep);

enum {
    CLUSTER_KEYS = 2,
    DERIVED_SIZE = 65
};
/* 256 bits in hex, by HKDF-SHA256 from the first or second cluster key. False if there is none. */
bool peers_derive(unsigned key, const char *salt, const char *purpose, char derived[DERIVED_SIZE]);

const char *peers_self(void);
/* Succeeds for a configured peer and for this node; else fails with UNKNOWN_PEER. */
bool peers_check(const char *node, struct error *err);
/* Adds the names of the peers, without this node's, sorted. */
bool peers_names(struct strings *names, struct error *err);
/* Each peer with the outcome of the last call to it, sorted by name. NULL if memory is short. */
json_t *peers_describe(void);

/*
 * Takes `args`, an object. Fails with the method's own error, or PEER_UNREACHABLE (also after
 * `timeout` seconds), KEY_MISMATCH, MISMATCH or UNKNOWN_PEER. The callback must not block.
 */
void peers_call(const char *node, const char *method, json_t *args, double timeout,
                struct callback callback);

/*
 * The same, for a method whose `args` hold the actor. A release that would ignore a user there, and
 * act as itself, lacks the method's name with ".as_user", and so refuses.
 */
void peers_call_for(const struct actor *actor, const char *node, const char *method, json_t *args,
                    double timeout, struct callback callback);

/* Likewise with ".with_options", for `args` that hold any other thing that must not be ignored. */
void peers_call_with_options(const char *node, const char *method, json_t *args, double timeout,
                             struct callback callback);

/*
 * Offers a method, during start-up. It runs on `loop`; if that is NULL, on the caller's or an HTTP
 * thread, where it must not block. Its arguments gain "from", the calling node, and "local_ip",
 * our address on the call's connection. The method "ping" is built in: it gives node, version,
 * time and local_ip.
 */
void peers_serve(const char *method, struct loop *loop, call_fn *fn);
void peers_serve_with(const char *method, struct loop *loop, context_call_fn *fn, void *context);
/* Calls `fn` on `loop` with {"node"} when a peer is found to have restarted. During start-up. */
void peers_on_restart(struct loop *loop, call_fn *fn);

/* For api/routes/: the receiving side of a call. */

#define CALL_HEADER "Psmgate-Call"
#define SIGNATURE_HEADER "Psmgate-Signature"
enum {
    SIGNATURE_SIZE = 65
};

/* For text that any gateway of the cluster must be able to trust. Either key is accepted. */
void peers_sign_text(const char *purpose, const char *text, char signature[SIGNATURE_SIZE]);
bool peers_text_is_signed(const char *purpose, const char *text, const char *signature);

struct signed_call {
    const char *method;
    const char *header;    /* CALL_HEADER's value, or NULL */
    const char *signature; /* SIGNATURE_HEADER's value, or NULL */
    const char *body;
    size_t size;
    const char *local_ip;
};

/* Verifies a call and runs its method. */
void peers_receive(const struct signed_call *call, struct callback callback);
/*
 * The headers for a reply to a call, which bind its status and body to that call. False for a call
 * that did not prove the key: such a reply goes unsigned.
 */
bool peers_sign_reply(const struct signed_call *call, unsigned status, const char *body,
                      size_t size, char instance[NAME_SIZE], char signature[SIGNATURE_SIZE]);

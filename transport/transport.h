/*
 * What a transport module offers: one endpoint that exchanges messages with one peer.
 *
 * A transport delivers messages reliably, and matches the n-th message of a channel to the n-th
 * receive posted on it; completions may come in any order. Credits, checksums and deadlines are
 * the caller's: it posts a receive before the peer may send into it, and any call may hang or
 * abort once the peer has died.
 *
 * Only the worker's progress thread calls these, apart from `wake`.
 */
#pragma once

#include "base/status.h"

#include <stddef.h>
#include <stdint.h>

enum {
    TRANSPORT_ABI = 2,
    TRANSPORT_NAME_SIZE = 64,
    TRANSPORT_ADDRESS_SIZE = 256,
    TRANSPORT_CHANNELS = 2,
    TRANSPORT_MOST_POSTED = 128,     /* receives of a channel; unfinished sends of a channel */
    TRANSPORT_DATA_MASK = 0xfffffff, /* the immediate data that every tag layout carries */
    TRANSPORT_EAGER_SIZE = 16000,    /* above this, a message is bulk */
};

/*
 * The settings that bear on a transport, under their names in docs/settings.md. They and their
 * texts last as long as the process. Here and in `lane_options`, a new member goes at the end.
 */
struct transport_options {
    double conn_timeout, timeout;
    size_t inject_size;
    const char *sysfs_root, *dev_root;
    const char *uuid;
    bool tagged_rma, disconnect;
    int hfi_port, hfi_sl;
    uint16_t pkey;
    uint64_t service_id;
    bool query_paths; /* path_rec is opp */
    const char *ofi_provider, *ofi_address;
};

/* What the two gateways agreed on for one lane. It lasts only for the call of `open`. */
struct lane_options {
    uint64_t key;          /* random, the same at both ends: part of every tag */
    int unit;              /* for psm2/hfi; else -1 */
    bool tag60;            /* else the tag's layout is tag64 */
    const char *copy_mode; /* for psm2/shm: cma-put, cma-get or none */
    const char *host;      /* the local IP address by which the peer's gateway talks to ours */
    void *pool;            /* page-aligned; holds every buffer given to `send` and `receive` */
    size_t pool_size;
};

struct message {
    unsigned channel;
    uint32_t data; /* within TRANSPORT_DATA_MASK */
    void *buffer;
    size_t length;
    void *context;
};

/* A send that has finished with its buffer, or a receive with its `length` and `data`. */
struct completion {
    void *context;
    size_t length;
    uint32_t data;
};

enum transport_result {
    TRANSPORT_DONE,
    TRANSPORT_AGAIN,  /* no resource now: poll, then try again */
    TRANSPORT_FAILED, /* the endpoint is of no more use; see `err` */
};

/* Modules and hooks put this first in their own structure. */
struct endpoint {
    const struct endpoint_ops *ops;
    char address[TRANSPORT_ADDRESS_SIZE]; /* as text, for the peer's `connect` */
    size_t inject_size;                   /* the longest message for `inject` */
};

typedef enum transport_result transport_post_fn(struct endpoint *endpoint,
                                                const struct message *message, struct error *err);

struct endpoint_ops {
    /* Both ends call this at about the same time. It validates the address. The peer's call may
     * need this end to go on polling after its own has returned. */
    bool (*connect)(struct endpoint *endpoint, const char *peer_address, struct error *err);
    /* Sends from any memory, which is free again on return. There is no completion. */
    transport_post_fn *inject;
    transport_post_fn *send;
    transport_post_fn *receive;
    /* Makes progress. Returns the number of completions, or -1 if the endpoint has failed. */
    int (*poll)(struct endpoint *endpoint, struct completion *completions, int most,
                struct error *err);
    /*
     * Sleeps until `wake` or for `seconds`, and until a message arrives if `wakes_on_arrival`.
     * A `wake` that comes first makes the next `wait` return at once. `wake` is for any thread.
     */
    void (*wait)(struct endpoint *endpoint, double seconds);
    void (*wake)(struct endpoint *endpoint);
    bool (*wakes_on_arrival)(const struct endpoint *endpoint);
    /* Adds members to `object` for GET /v1/endpoints: counts, options in force, histograms. */
    void (*describe)(const struct endpoint *endpoint, json_t *object);
    /* Frees the endpoint. A graceful close turns into a forced one after `timeout`. */
    void (*close)(struct endpoint *endpoint, bool graceful);
};

struct transport_info {
    char name[TRANSPORT_NAME_SIZE];    /* psm2/hfi, psm2/shm, ofi/<provider> */
    char library[TRANSPORT_NAME_SIZE]; /* its name and version */
};

/* A module is the file psmgate-<name>.so. It exports one of these as `psmgate_transport`. */
struct transport_module {
    unsigned abi;
    /*
     * Does the slow part, once a process: loads the library for `device` ("hfi" or "shm" for
     * psm2, "verbs" for ofi/verbs, else ""). Opens no endpoint and holds no context. A failure says
     * why this host cannot use the transport.
     */
    bool (*load)(const struct transport_options *options, const char *device,
                 struct transport_info *info, struct error *err);
    /*
     * Once a process. Fails with BUSY if there is no free context now, and with INVALID, naming
     * the setting, if one of them can never work on this unit.
     */
    struct endpoint *(*open)(const struct transport_options *options,
                             const struct lane_options *lane, struct error *err);
};

#define TRANSPORT_MODULE                                                                           \
    __attribute__((visibility("default"))) const struct transport_module psmgate_transport

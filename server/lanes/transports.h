/*
 * Which transports this node can use, found by having a worker load each; and the spare worker,
 * which hides that wait from the next lane. For the control loop.
 */
#pragma once

#include "server/lanes/offer.h"
#include "server/lanes/process.h"

struct transport_state {
    struct transports *owner;
    struct transport_kind listed;
    struct transport_info info; /* set once a worker has loaded it */
    struct error unusable;      /* by the settings or the units */
    struct error unloadable;
    struct process *process; /* that checks it, or the spare */
    double started_at, retry_at;
    bool loading;
};

/* The caller holds it and fills in the first part. */
struct transports {
    struct processes *processes;
    void (*changed)(void *arg); /* a transport's state has changed */
    void *arg;

    struct transport_state all[MOST_TRANSPORTS]; /* best first */
    size_t count;
    unsigned unit_count;
    const struct transport_state *last_used;
    struct timer spare_timer;
};

bool transports_start(struct transports *transports, struct error *err);
/* Follows the units and replaces the spare. Call about once a second. */
void transports_tend(struct transports *transports);
void transports_stop(struct transports *transports);

bool transports_checked(const struct transports *transports);
/* Whether any is available, or none is allowed; if not, why. */
bool transports_ready(const struct transports *transports, struct error *err);
/* As lanes_transports gives them. */
json_t *transports_describe(const struct transports *transports);
/* Makes this gateway's offer. The caller clears it, also after a failure. */
bool transports_offer(const struct transports *transports, struct offer *offer, struct error *err);
/* The units that psm2/hfi can use; 0 if it is not available. */
unsigned transports_unit_count(const struct transports *transports);

/* A worker for a lane: the spare, or else a new one. */
struct process *transports_take_worker(struct transports *transports, const char *name,
                                       struct error *err);

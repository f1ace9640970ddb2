/* What the parts of this folder share: the lanes. For the control loop. */
#pragma once

#include "base/net.h"
#include "server/lanes/agreement.h"
#include "server/lanes/lanes.h"
#include "server/lanes/streams.h"
#include "server/lanes/transports.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

enum lane_state {
    LANE_ASKING,     /* the peer has not agreed yet; there is no worker */
    LANE_CHECKING,   /* the workers load, and try cross-memory access */
    LANE_OPENING,    /* they open their endpoints */
    LANE_CONNECTING, /* they have each other's address */
    LANE_CONNECTED,
    LANE_CLOSING, /* it counts against max_endpoints until the worker is gone */
};

/* The counts in a worker's heartbeat. */
struct lane_status {
    int64_t bytes_sent, bytes_received, chunks_corrupt;
};

/* This node's end of a lane. */
struct lane {
    struct lanes *owner;
    uint64_t id; /* odd at the end that asked for the lane; the other end's is id ^ 1 */
    char peer[NAME_SIZE];
    int rail;
    enum lane_state state;
    struct agreement agreement;
    int unit;
    cpu_set_t near;
    char host[HOST_SIZE];
    struct process *process;

    struct awaited reply;    /* to our call to the peer */
    struct callback pending; /* the peer's call, which waits for our worker */
    bool cross_memory;       /* what the other worker found */
    char address[TRANSPORT_ADDRESS_SIZE], peer_address[TRANSPORT_ADDRESS_SIZE];

    double deadline; /* for the next step, heartbeat or exit */
    double idle_since;
    unsigned sending, receiving;
    bool used, retiring, congested;
    int progress_thread; /* 0 until it is connected */
    cpu_set_t cpus;      /* that thread's */
    struct lane_status status;
    json_t *details;  /* the transport's own figures, which are only passed on */
    struct error why; /* it is closing */
    struct lane *prev, *next;
};

struct lanes {
    const struct settings *settings;
    struct loop *loop;
    struct processes processes;
    struct transports transports;
    struct transports_waiter *transports_waiters;

    struct lane *list;
    struct lane_stats stats;
    struct timer ticker;
    double ticked_at;
    size_t unit_turn;
    size_t keep_open_turn; /* for lazy_conn = no */
    double keep_open_at;

    struct stream *waiting; /* highest priority first */
    struct stream *placed;
    struct timer placing;

    struct drain *drains;
    struct error stopping; /* its code is set once the gateway stops */
    atomic_uint untold;    /* peers that have yet to hear of that */

    /* What other threads read. */
    struct {
        pthread_mutex_t lock;
        json_t *endpoints, *transports;
        struct lane_stats stats;
        struct error unready;
        struct last_probes *probes;
    } shown;
};

static inline bool lane_is_ours(const struct lane *lane)
{
    return lane->id & 1;
}

/* lanes.c */
/* For the functions of lanes.h and streams.h, and for callbacks that carry no pointer. */
struct lanes *lanes_instance(void);
/* Brings what other threads read up to date. */
void lanes_publish(struct lanes *lanes);
/* Brings the next tick forward, since it comes seldom while there is no lane. */
void lanes_schedule_tick(struct lanes *lanes);

/* lane.c */
struct lane *lane_new(struct lanes *lanes, uint64_t id, const char *peer, int rail,
                      struct error *err);
/* A lane that is not closing. `peer` may be NULL. */
struct lane *lane_find(const struct lanes *lanes, uint64_t id, const char *peer);
/* The lane that this node would send on, opening or open. */
struct lane *lane_to(const struct lanes *lanes, const char *peer, int rail);
bool lane_take_worker(struct lane *lane, struct error *err);
void lane_enter(struct lane *lane, enum lane_state state);
/*
 * Ends a lane, which may be freed on return. Its streams end with `why`; with NULL, it has none.
 * `told` is for the peer's reply, and may be NO_CALLBACK.
 */
void lane_close(struct lane *lane, const struct error *why, struct callback told);
/* Ends a lane that the peer has ended, or never had. */
void lane_drop(struct lane *lane, const struct error *why);
void lane_tend(struct lane *lane);
unsigned lane_window(const struct lane *lane);
json_t *lane_describe(const struct lane *lane);
void lane_free(struct lane *lane);

/* capacity.c */
void capacity_start(struct lanes *lanes);
/* Whether `count` more lanes fit. If not, fails with BUSY and starts to close an idle one. */
bool capacity_make(struct lanes *lanes, unsigned count, struct error *err);
/* Whether a lane is about to close, and so let another fit. */
bool capacity_is_coming(const struct lanes *lanes);
/* Closes lanes that have been idle too long, and opens those that lazy_conn = no asks for. */
void capacity_tend(struct lanes *lanes);

/* setup.c */
void setup_start(struct lanes *lanes);
/* Asks the peer for a lane. The streams that wait hear of the outcome. */
void setup_ask(struct lanes *lanes, const char *peer, int rail);
/* The worker's `checked`, `opened` and `connected`. */
void setup_heard(struct lane *lane, const char *op, json_t *message);

/* streams.c */
/* Places what can be placed, soon. */
void streams_schedule(struct lanes *lanes);
void streams_heard(struct lane *lane, const char *op, json_t *message);
/* Ends the lane's streams. */
void streams_lose(struct lane *lane, const struct error *why);
/* Tells the streams that wait for this lane that it could not be opened. */
void streams_refuse(const struct lane *lane, const struct error *why);
/* Ends every stream, waiting or not. */
void streams_end_all(struct lanes *lanes, const struct error *why);

/* probes.c */
void probes_free(struct lanes *lanes);

/* drain.c */
/* At start, off the loop. */
bool drain_load(struct lanes *lanes, struct error *err);
void drain_stop(struct lanes *lanes, const struct error *why);

/* What the parts of this folder share: the lanes. For the control loop. */
#pragma once

#include "base/net.h"
#include "server/lanes/kinds.h"
#include "server/lanes/lanes.h"
#include "server/lanes/streams.h"
#include "server/lanes/terms.h"

#include <sched.h>

enum lane_state {
    LANE_ASKING,     /* the peer has not agreed yet; there is no worker */
    LANE_CHECKING,   /* the workers load, and try cross-memory access */
    LANE_OPENING,    /* they open their endpoints */
    LANE_CONNECTING, /* they have each other's address */
    LANE_CONNECTED,
    LANE_CLOSING, /* it holds its place until the worker is gone */
};

/* This node's end of a lane. */
struct lane {
    uint64_t id; /* odd at the end that asked for the lane; the other end's is id ^ 1 */
    char peer[NAME_SIZE];
    int rail;
    enum lane_state state;
    struct terms terms;
    int unit;
    cpu_set_t near;
    char host[HOST_SIZE];
    struct process *process;

    struct callback pending; /* the peer's call, which waits for our worker */
    bool cross_memory;       /* what the other worker found */
    char address[TRANSPORT_ADDRESS_SIZE], peer_address[TRANSPORT_ADDRESS_SIZE];

    double deadline; /* for the next step, heartbeat or exit */
    double idle_since;
    unsigned sending, receiving;
    bool used, retiring, congested;
    json_t *connected, *status; /* the worker's last of each */
    struct error why;           /* it is closing */
    struct lane *prev, *next;
};

extern struct lanes {
    const struct settings *settings;
    struct loop *loop;
    struct lane *list;
    struct lane_stats stats;
    bool stopping;
} lanes;

static inline bool lane_is_ours(const struct lane *lane)
{
    return lane->id & 1;
}

/* lanes.c */
/* Brings what other threads read up to date. */
void lanes_publish(void);
/* Tends the lanes at a pace that suits their number. Call when there is a new one. */
void lanes_pace(void);

/* lane.c */
struct lane *lane_new(uint64_t id, const char *peer, int rail, struct error *err);
/* A lane that is not closing. `peer` may be NULL. */
struct lane *lane_find(uint64_t id, const char *peer);
/* The lane that this node would send on, opening or open. */
struct lane *lane_to(const char *peer, int rail);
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

/* room.c */
void room_start(void);
unsigned room_left(void);
/* Whether `count` more lanes fit. If not, fails with BUSY and starts to close an idle one. */
bool room_make(unsigned count, struct error *err);
/* Whether a place is about to become free. */
bool room_is_coming(void);
/* Closes lanes that have been idle too long, and opens those that lazy_conn = no asks for. */
void room_tend(void);

/* setup.c */
void setup_start(void);
/* Asks the peer for a lane. The streams that wait hear of the outcome. */
void setup_ask(const char *peer, int rail);
/* The worker's `checked`, `opened` and `connected`. */
void setup_heard(struct lane *lane, const char *op, json_t *message);

/* streams.c */
/* Places what can be placed, soon. */
void streams_schedule(void);
void streams_heard(struct lane *lane, const char *op, json_t *message);
/* Ends the lane's streams. */
void streams_lose(struct lane *lane, const struct error *why);
/* Tells the streams that wait for this lane that it could not be opened. */
void streams_refuse(const char *peer, int rail, const struct error *why);
/* Ends every stream, waiting or not. */
void streams_end_all(const struct error *why);

/* probes.c */
void probes_free(void);

/* drain.c */
/* At start, off the loop. */
bool drain_load(struct error *err);
void drain_stop(const struct error *why);

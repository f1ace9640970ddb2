/* What the parts of this folder share: the lanes. For the control loop. */
#pragma once

#include "base/net.h"
#include "server/jobs/jobs.h"
#include "server/lanes/agreement.h"
#include "server/lanes/lanes.h"
#include "server/lanes/streams.h"
#include "server/lanes/transports.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

/* For a worker that storage holds. libpsm2 waits over a second for its peer even in a forced close.
 */
#define STUCK_CLOSE_SECONDS 4.0

enum {
    TRIAL_RAIL = 255 /* see trials.c */
};

enum lane_state {
    LANE_ASKING,     /* the peer has not agreed yet; there is no worker */
    LANE_CHECKING,   /* the workers load, and try cross-memory access */
    LANE_OPENING,    /* they open their endpoints */
    LANE_CONNECTING, /* they have each other's address */
    LANE_CONNECTED,
    LANE_CLOSING, /* it counts against max_endpoints until the worker is gone */
};

/* From a worker's heartbeat. */
struct lane_status {
    int64_t bytes_sent, bytes_received, chunks_corrupt;
    bool stuck; /* storage holds one of its threads */
};

/* This node's end of a lane. */
struct lane {
    struct lanes *owner;
    uint64_t id; /* odd at the end that asked for the lane; the other end's is id ^ 1 */
    char peer[NAME_SIZE];
    int rail;
    enum lane_state state;
    struct agreement agreement;
    struct key_share share;    /* the asker's own */
    char secret[DERIVED_SIZE]; /* of an encrypted lane, until its worker has it */
    bool needed;               /* work waits for it, so an idle lane may be closed for its sake */
    struct actor asked_for;
    int unit, peer_unit;
    unsigned unit_choices; /* the units of the end that has more */
    cpu_set_t near;
    char host[HOST_SIZE];
    struct process *process;

    struct awaited reply;    /* to our call to the peer */
    struct callback pending; /* the peer's call, which waits for our worker */
    bool cross_memory;       /* what the other worker found */
    char address[TRANSPORT_ADDRESS_SIZE], peer_address[TRANSPORT_ADDRESS_SIZE];

    double deadline;   /* for the next step, heartbeat or exit */
    double entered_at; /* its state */
    double opened_at;  /* its endpoint; INFINITY until then */
    double idle_since;
    double tried_at; /* when it connected, or a better transport was last on trial */
    unsigned sending, receiving;
    bool used, congested;
    bool retiring, gives_way; /* the peer is asked to close it; and at once, for its context */
    int progress_thread;      /* 0 until it is connected */
    cpu_set_t cpus;           /* that thread's */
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
    int next_unit; /* in turn */
    struct released_context {
        int unit;
        double opened_at, closed_at;
    } released[64]; /* the last ones, which a unit's sample may still show as taken */
    size_t released_count;
    struct setback *setbacks;
    size_t keep_open_turn; /* for lazy_conn = no */
    double keep_open_at;

    struct stream *waiting; /* highest priority first */
    struct stream *placed;
    struct timer placing;

    struct drain *drains;
    struct jobs_listener jobs_listener;
    struct error stopping;  /* its code is set once the gateway stops */
    double hang_up_seconds; /* that the workers then have to close */
    atomic_uint untold;     /* peers that have yet to hear of that */

    /* What other threads read. */
    struct {
        pthread_mutex_t lock;
        json_t *endpoints, *transports;
        struct lane_stats stats;
        struct error unready;
        struct last_probes *probes;
        struct stalls stalls;
    } shown;
};

static inline bool lane_is_ours(const struct lane *lane)
{
    return lane->id & 1;
}

static inline bool lane_is_trial(const struct lane *lane)
{
    return lane->rail == TRIAL_RAIL;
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
/* Cuts short a graceful close that is under way. */
void lane_hurry(struct lane *lane);
void lane_tend(struct lane *lane);
unsigned lane_window(const struct lane *lane);
json_t *lane_describe(const struct lane *lane);
void lane_free(struct lane *lane);

/* capacity.c */
void capacity_start(struct lanes *lanes);
/* Whether `count` more lanes fit. If not, fails with BUSY, and closes an idle one if `needed`. */
bool capacity_make(struct lanes *lanes, unsigned count, bool needed, struct error *err);
/* The lane on that unit, or on any for NO_UNIT, that would be the first to give way; or NULL. */
struct lane *capacity_idlest(const struct lanes *lanes, int unit);
/* Has an idle lane give its context on that unit back, unless one is about to. */
void capacity_free_context(struct lanes *lanes, int unit);
/* Whether a lane is about to close, and so let another fit. */
bool capacity_is_coming(const struct lanes *lanes);
/* On a node that a job holds: has each idle lane close. Returns whether one is still to. */
bool capacity_vacate(struct lanes *lanes);
/* Closes lanes that have been idle too long, and opens those that lazy_conn = no asks for. */
void capacity_tend(struct lanes *lanes);

/* units.c */
struct unit_pair {
    struct offered_unit ours, theirs;
};
/* Adds our units to an offer for that peer. */
bool units_offer(const struct lanes *lanes, const char *peer, struct offer *offer,
                 struct error *err);
/* The best pair that can meet. If `theirs` is NULL or lists none, its side is NO_UNIT. */
struct unit_pair units_choose(const struct lanes *lanes, const char *peer, const struct offer *ours,
                              const struct offer *theirs);
/* Gives the lane that unit, if a context is free there. */
bool units_take(struct lane *lane, int unit, struct error *err);
/* Fails with BUSY and names the holders. If the lane is needed, an idle one gives way. */
bool units_fail_full(const struct lane *lane, int unit, struct error *err);
/* The lane's worker has given its context back. */
void units_release(const struct lane *lane);

/* setbacks.c */
/* The lane could not open or connect, for its `why`. Returns whether to ask again at once. */
bool setbacks_note(const struct lane *lane);
void setbacks_note_success(const struct lane *lane);
/* The next lane to the peer starts with the best transport again. */
void setbacks_forgive(struct lanes *lanes, const char *peer);
bool setbacks_suspect(const struct lanes *lanes, const char *peer, int unit);
/* Takes the transports that have failed on every unit out of an offer. */
void setbacks_withdraw(const struct lanes *lanes, const char *peer, struct offer *offer);
/* Why one is taken out, by preference a reason that may pass; or NULL. */
const struct error *setbacks_cause(const struct lanes *lanes, const char *peer);
/* Why that lane failed, if it was the last to; or NULL. */
const struct error *setbacks_of_lane(const struct lanes *lanes, const char *peer, uint64_t id);
void setbacks_expire(struct lanes *lanes, double now);

/* trials.c */
void trials_tend(struct lanes *lanes);
/* A connected lane to the peer that has fallen back; or NULL. */
const struct lane *trials_fallback_lane(const struct lanes *lanes, const char *peer);
/* Leaves in an offer only the transports that are better than that lane's. */
void trials_narrow(const struct lanes *lanes, const char *peer, struct offer *offer);
void trials_failed(const struct lane *trial);
void trials_passed(struct lane *trial);

/* setup.c */
void setup_start(struct lanes *lanes);
/* Asks the peer for a lane. The streams that wait hear of the outcome. */
void setup_ask(struct lanes *lanes, const char *peer, int rail, const struct actor *needed_by);
/* The worker's `checked`, `opened` and `connected`. */
void setup_heard(struct lane *lane, const char *op, json_t *message);

/* streams.c */
/* Places what can be placed, soon. */
void streams_schedule(struct lanes *lanes);
void streams_heard(struct lane *lane, const char *op, json_t *message);
/* Ends the lane's streams. */
void streams_lose(struct lane *lane, const struct error *why);
/* Tells the streams that wait for this lane that it could not be opened. With `again`, they stay.
 */
void streams_refuse(const struct lane *lane, const struct error *why, bool again);
/* Ends every stream, waiting or not. */
void streams_end_all(struct lanes *lanes, const struct error *why);

/* probes.c */
void probes_free(struct lanes *lanes);

/* drain.c */
/* At start, off the loop. */
bool drain_load(struct lanes *lanes, struct error *err);
void drain_start(struct lanes *lanes);
void drain_stop(struct lanes *lanes, const struct error *why);

/*
 * The node's RDMA devices, as last sampled. Any thread; nothing here waits for hardware.
 * Each unit has a thread that samples it, so a read that hangs makes that unit stale and no more.
 */
#pragma once

#include "base/settings.h"
#include "server/fabric/unit.h"

/* Returns once each unit has been read, or after two seconds. */
bool fabric_start(const struct settings *settings, struct error *err);
void fabric_stop(void);

enum {
    MOST_LOST_UNITS = 16
};

struct snapshot {
    bool simulated; /* sysfs_root is not /sys */
    size_t unit_count;
    const struct unit *units[MOST_UNITS]; /* by name, hfi1_2 before hfi1_10 */
    struct lost_unit {
        char name[NAME_SIZE]; /* "" in a free place */
        double at;            /* wall time */
    } lost[MOST_LOST_UNITS];  /* the last units to vanish and not return */
    atomic_int references;
};

/* Never NULL. It stays as it is until it is released. */
const struct snapshot *fabric_snapshot(void);
void snapshot_release(const struct snapshot *snapshot);
/* NULL if there is none. */
const struct unit *snapshot_unit(const struct snapshot *snapshot, const char *name);

/* Seconds since the sample. */
double unit_age(const struct unit *unit);
bool unit_is_stale(const struct unit *unit);
/* Whether the gateway could open the unit's device node, if it has one. */
bool unit_node_opens(const struct unit *unit, struct error *err);
/* Whether psm2/hfi lanes may use the unit; if not, why, and what to do. */
bool unit_is_used(const struct snapshot *snapshot, const struct unit *unit, struct error *why_not);
/* Fails if a link that matters to lanes has gone down, or if none of them is up. */
bool snapshot_links_up(const struct snapshot *snapshot, struct error *err);

enum link_change {
    LINK_UNIT_ADDED,
    LINK_UNIT_REMOVED,
    LINK_UP,
    LINK_DOWN,
    LINK_BOUNCE,  /* down and up again, or the reverse, between two samples */
    LINK_CHANGED, /* a new LID, LMC, subnet manager, rate, GID or pkey on a link that stays up */
};

struct link_event {
    enum link_change change;
    char unit[NAME_SIZE];
    int port; /* 0 for the whole unit */
    char detail[160];
    bool reregister; /* with LINK_CHANGED: the subnet manager has lost its subscriptions */
};

/*
 * Calls `fn` for each event, once fabric_snapshot shows it. `fn` runs on a sampling thread and must
 * not block. There is room for 8 listeners. After fabric_unlisten returns, `fn` is not running.
 */
typedef void link_fn(const struct link_event *event);
void fabric_listen(link_fn *fn);
void fabric_unlisten(link_fn *fn);

/* Is shown every sample, on the same terms as a listener. There is one; zeroed, none. */
struct observer {
    void (*sampled)(void *arg, const struct snapshot *snapshot, const struct unit *unit);
    void *arg;
};
void fabric_observe(struct observer wanted);

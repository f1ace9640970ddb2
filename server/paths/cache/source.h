/*
 * A local port as the source of paths: its client of the SA, its subscription to traps, and its
 * table. For the loop's thread.
 */
#pragma once

#include "server/paths/cache/services.h"
#include "server/paths/common/counters.h"
#include "server/paths/sa/client.h"

enum source_state {
    SOURCE_DOWN,     /* or its umad device cannot be used */
    SOURCE_STARTING, /* the SA has not answered yet */
    SOURCE_LIVE,
    SOURCE_STALE, /* the SA is silent */
};

/* What all sources share. */
struct source_owner {
    struct loop *loop;
    const struct settings *settings;
    struct services services;
    void (*changed)(void);     /* a table or a state */
    void (*full_rescan)(void); /* the subnet may have changed anywhere */
};

/* Called once, and never before the call that it was given to has returned. */
struct waiter {
    void (*done)(struct waiter *waiter, const struct error *err);
    struct waiter *next;
};

struct source {
    const struct source_owner *owner;
    struct port_facts port;
    enum source_state state;
    struct error trouble;     /* why it is down or stale, or why the last scan failed */
    struct sa_client *client; /* NULL while down */

    struct trap_query {
        struct sa_query query;
        struct source *source;
    } trap_queries[2];
    unsigned traps_pending;
    bool subscribed, trap_refused, leaving;

    double renewed_at; /* the subscription; 0 if that is due */

    struct fetch *fetches;
    uint64_t removals; /* by traps: a reply that was under way meanwhile may be out of date */

    uint64_t path_changes;  /* groups that came back different */
    unsigned sample_lid;    /* where the next routine scan's sample of paths begins */
    double routine_queries; /* what such a scan costs */

    struct scan *scan; /* while one runs */
    struct waiter *scan_waiters;
    struct timer scan_timer;
    bool scan_wanted, scan_failed;
    int64_t scans;
    double scan_ended_at, scanned_at_wall, scan_seconds;

    struct fabrics fabrics;
    struct table table;
};

struct source *source_new(const struct source_owner *owner, const struct port_facts *port);
/* Takes the port as it is now, and renews the subscription. */
void source_update(struct source *source, const struct port_facts *port);
/* Withdraws the subscription. The SA has confirmed that once `traps_pending` is 0. */
void source_leave(struct source *source);
void source_free(struct source *source);

/* Publishes a `subnet` event, with the members of `more` (taken; may be NULL). */
void source_announce(const struct source *source, const char *change, json_t *more);
/*
 * The seconds between two runs of a routine task, at which all the subnet's gateways together keep
 * it to half of `sa_load`. There are two such tasks: scans, and renewing the subscription.
 */
double source_pace(const struct source *source, double queries);
void waiters_finish(struct waiter **list, const struct error *err);

/*
 * A run: driving one transfer from its start, restart or retry until each destination has
 * succeeded or failed. For the control loop.
 */
#pragma once

#include "base/loop.h"
#include "base/settings.h"
#include "server/transfers/order.h"

#include <uthash.h>

struct counts {
    int64_t bytes, files, skipped, failed;
};

/* A destination that this run serves. */
struct target {
    json_t *record; /* its entry in the transfer's record */
    const char *node;
    size_t position; /* in the run's `order` */
    bool ended;
    bool direct;   /* no relay can give it everything */
    bool touched;  /* something may be staged there */
    uint64_t feed; /* the leg whose feed it can pass on, or 0 */
    bool feed_begun, via_relay;
    unsigned failures; /* since it last got further */
    double failing_since, moved_at;
    struct counts best; /* the furthest that it has come */
    char waiting[256];
};

/* What one leg after another works at: a target, or one stripe of it. */
struct part {
    struct run *run;
    struct target *target;
    uint64_t leg;       /* 0 between attempts */
    struct target *via; /* NULL for the source */
    uint64_t upstream;
    double due, accepted_at;
    unsigned waits;
    bool done;
    json_t *progress; /* the leg's last */
    UT_hash_handle hh;
};

struct run {
    const struct settings *settings;
    json_t *record; /* the transfer's; run_report brings it up to date */
    void (*changed)(void *owner, bool ended);
    void *owner;

    uint64_t id, legs;
    struct location from, to;
    struct timer timer, ticker;
    double failing_since; /* of the look at the source */
    unsigned failures;

    struct target *targets;
    size_t count, left;
    /* The first `sound` of `order` form the chain or tree. The others have let it down. */
    struct target **order;
    size_t sound;
    bool tree, relays;
    bool suspects_source;

    struct part *parts;
    size_t part_count;
    unsigned stripes; /* above 1 while they send ahead; then one leg finishes their work */
    unsigned striped; /* how many did */
    bool rechecks;    /* their work lay staged through an interruption, so it may be altered */
    uint32_t rails;   /* a bit for each that has been used */
    const struct target *reporter; /* of the source's special files */

    struct {
        double started_at, at, bytes, files;
    } sample;
    UT_hash_handle hh;
};

/* run.c */
/*
 * Takes `facts`, what "transfers.inspect" said of the source, or NULL. `changed` is called a few
 * times a second, and a last time when no target is left; never before this returns.
 */
struct run *run_start(const struct settings *settings, json_t *record, json_t *facts, bool resumes,
                      void (*changed)(void *owner, bool ended), void *owner);
/* Stops the legs that still run. */
void run_halt(struct run *run);
/* Has the destinations clear up after a transfer that has ended. `run` may be NULL. */
void run_release(const struct run *run, const json_t *record, bool sweep);
void run_free(struct run *run);
/* Starts and stops legs until they fit the shape, soon. */
void run_advance(struct run *run);
/* With NULL, by whether any of its files failed. */
void target_end(struct run *run, struct target *target, const struct error *err);
/* Asks a gateway about its end of the transfer. */
void ask_about(const struct location *location, const char *node, bool writing, bool measure,
               double timeout, struct callback callback);

/* attempts.c */
void attempt_start(struct part *part, struct target *via);
void attempt_halt(struct part *part);
/* Whether trying again may help. */
bool error_may_pass(const struct error *err);
/* The pause before the next try. */
double back_off(unsigned failures, double longest);
/* Fails once *since, which it sets at the first failure, is peer_timeout ago. */
bool within_patience(const struct run *run, double *since, struct error *err);

/* shape.c */
/* Chooses stripes, a chain or a tree. */
bool shape_choose(struct run *run, const json_t *facts);
/* The target that is to feed this one, or NULL for the source. */
struct target *shape_feeder(const struct run *run, const struct target *target);
/* Has another take its place, so that nobody depends on it. */
void shape_demote(struct run *run, struct target *target);
/* Demotes a relay that holds the others up. */
void shape_check_stalls(struct run *run);

/* report.c */
/* Takes in a leg's reply. */
void report_news(struct part *part, const json_t *news);
/* What the target's legs have done now. */
struct counts target_counts(const struct run *run, const struct target *target);
void target_report(const struct target *target, const struct counts *counts);
/* A whole copy tells what the source did not, if that froze before any report of it arrived. */
void run_report_whole(struct run *run, const struct target *target, const struct counts *counts);
/* Brings the record's sums up to date. */
void run_report(struct run *run);
/* And its rates, at a steady pace. */
void run_report_rates(struct run *run);

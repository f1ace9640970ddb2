/*
 * A run: driving one transfer from its start, restart or retry until each destination has
 * succeeded or failed. For the control loop.
 */
#pragma once

#include "base/settings.h"
#include "server/transfers/driver/locations.h"
#include "server/transfers/driver/look.h"

/* Tries that have failed in a row. */
struct failures {
    unsigned count;
    double since; /* the first, or 0 */
};

/* A destination that this run serves. */
struct target {
    struct run *run;
    struct result *result; /* in the transfer; RUNNING until the target ends */
    struct look look;      /* nothing is sent to it until this has facts */
    struct look source;    /* in a gather */
    unsigned passes;       /* that a mirror has made again */
    struct timer timer;    /* for the next look */
    struct target *writer; /* on the same storage, and written in its place; or NULL */
    size_t position;       /* in the run's `order` */
    bool direct;           /* no relay can give it everything */
    bool touched;          /* something may be staged there */
    uint64_t feed;         /* the attempt whose data it can pass on, or 0 */
    bool feed_begun, via_relay;
    struct failures failures; /* since it last got further */
    double moved_at;
    double fed_at;           /* when its feeder first moved after that */
    struct file_counts best; /* the furthest that it has come */
    char waiting[256];
};

/* The present attempt at a target, or at one stripe of it. Each next attempt uses it again. */
struct attempt {
    struct run *run;
    struct target *target;
    uint64_t id;        /* 0 between attempts */
    struct target *via; /* the relay that sends; NULL for the source */
    uint64_t upstream;
    double due, accepted_at;
    unsigned waits;
    size_t listed;         /* the paths of the list that its sender has been given */
    struct failures stall; /* of the storage at either end */
    bool stripe_done;
    struct progress progress; /* the sender's last */
    struct awaited reply;
};

/* Called a few times a second with RUNNING, and a last time with SUCCEEDED or FAILED. */
typedef void run_changed_fn(void *owner, enum state state);

struct run {
    const struct settings *settings;
    struct transfer *transfer; /* run_report brings it up to date */
    run_changed_fn *changed;
    void *owner;

    uint64_t id, attempts_made;
    struct locations locations;
    struct timer timer, ticker;
    struct look source;
    struct failures source_failures;
    struct timer roll_call; /* no attempt starts while this is set and a look is under way */
    size_t looks_under_way;
    bool vacated;         /* its job's nodes have been asked to give their contexts back */
    size_t vacating;      /* of those, the ones that have not yet answered */
    int64_t links_differ; /* targets that are a link to elsewhere than the source */

    struct target *targets;
    size_t count, left;
    /* order[0..relaying) form the chain or tree. The rest are leaves, which nobody depends on. */
    struct target **order;
    size_t relaying;
    bool suspects_source;
    unsigned stalls; /* relays that were routed around for one */

    struct attempt *attempts;
    size_t attempt_count;
    unsigned stripes; /* above 1 while they send ahead; then one attempt finishes their work */
    unsigned striped; /* how many did */
    bool rechecks;    /* their work lay staged through an interruption, so it may be altered */
    uint32_t rails;   /* a bit for each that has been used */
    const struct target *reporter; /* whose attempts list the source's special files */

    struct {
        double started_at, at, bytes, files;
        double bytes_found; /* at the destinations since the last sample, and so not sent */
    } sample;
};

/* run.c */
/* It takes the facts of `looks`, which may be NULL. `changed` is not called before return. */
struct run *run_start(const struct settings *settings, struct transfer *transfer,
                      struct first_looks *looks, bool resumes, run_changed_fn *changed, void *owner,
                      struct error *err);
/* Stops the attempts that still run. */
void run_halt(struct run *run);
void run_free(struct run *run);
/* Starts and stops attempts until they fit the topology, soon. */
void run_advance(struct run *run);
/* With NULL, it ends by whether any of its files failed. */
void target_end(struct run *run, struct target *target, const struct error *err);
void run_fail(struct run *run, const struct error *err);

/* The look at its source, which has no facts for a remove. */
const struct look *target_source(const struct target *target);
/* Its two ends. This can fail only before it has been looked at. */
bool target_locations(const struct target *target, struct locations *locations, struct error *err);
/* What its destination knows the transfer by. */
uint64_t spool_id(const struct transfer *transfer, const struct result *result, bool gathers);
/* Leaves it out if the transfer skips what is unavailable, and the error says that it is. */
bool target_skip(struct target *target, const struct error *err);

/* survey.c */
/* Looks at the source and then at each target, unless `looks` has done so. */
void survey_start(struct run *run, struct first_looks *looks);
/* Has another target on the same storage written in place of this one. False if there is none. */
bool survey_hand_over(struct target *target);

/* release.c */
/*
 * Has the destinations clear up after a transfer that has ended. `run` may be 0. With `sweep`,
 * partial files go too, from a node that is down when it returns; else they stay for a retry.
 */
void run_release(const struct settings *settings, const struct transfer *transfer, uint64_t run,
                 bool sweep);
/* Withdraws what run_release has not yet delivered, since the transfer runs again. */
void run_keep_staged(const struct transfer *transfer);

/* attempts.c */
void attempt_start(struct attempt *attempt, struct target *via);
void attempt_halt(struct attempt *attempt);
/* Whether trying again may help. */
bool error_may_pass(const struct error *err);
/* The pause before the next try. */
double back_off(unsigned failures, double longest);
/* Fails once the first of the failures is peer_timeout ago. */
bool within_patience(const struct run *run, struct failures *failures, struct error *err);

/* topology.c */
/* Chooses stripes, a chain or a tree. `source` is NULL for a gather or a remove. */
bool topology_choose(struct run *run, const struct facts *source);
/* The target that is to feed this one, or NULL for the source. */
struct target *topology_feeder(const struct run *run, const struct target *target);
/* Has another take its place, so that nobody depends on it. */
void topology_demote(struct run *run, struct target *target);
/* Demotes a relay that holds the others up. */
void topology_check_stalls(struct run *run);

/* report.c */
/* Takes in a sender's reply, and its progress out of it. */
void report_status(struct attempt *attempt, struct attempt_status *status);
/* What the target's present attempts have done. */
struct file_counts target_counts(const struct run *run, const struct target *target);
/* Brings the transfer's sums up to date; the second, at a steady pace, its rates too. */
void run_report(struct run *run);
void run_report_rates(struct run *run);

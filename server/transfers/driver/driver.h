/*
 * The driver's role: taking a user's request for a transfer, keeping it in the journal, and
 * deciding what follows each failure. Its state belongs to the control loop.
 */
#pragma once

#include "base/settings.h"
#include "server/jobs/jobs.h"
#include "server/transfers/driver/transfer.h"

#include <pthread.h>

/* Of the transfers that this gateway was asked for: now, and since the start. */
struct transfer_stats {
    unsigned queued, running;
    uint64_t succeeded, failed, cancelled;
    uint64_t files_done, bytes_done; /* of those that have ended */
};

struct driver {
    const struct settings *settings;
    enum {
        DRIVER_LOADING,
        DRIVER_RUNNING,
        DRIVER_STOPPED
    } phase;
    struct user_request *requests; /* that wait for the journal or a peer */
    size_t promised;               /* places in the queue that those have been given */
    struct entry *by_id, *active;
    struct owner *owners;
    uint64_t turns; /* transfers started */
    struct jobs_listener jobs_listener;
    struct transfer_stats stats;
    pthread_mutex_t lock; /* guards `shown` */
    struct transfer_stats shown;
};

struct transfer_filter {
    int64_t limit, before;
    unsigned states;            /* a bit for each */
    char *source, *destination; /* what they start with */
};

/* For the main thread: reads the unfinished transfers. */
bool driver_load(struct driver *driver, const struct settings *settings, struct error *err);
/* For the control loop. Stopping saves the running transfers as they stand. */
void driver_start(struct driver *driver);
void driver_stop(struct driver *driver);

/* Who asks, and how the answer comes back: when the transfer has ended, or after `wait` seconds. */
struct asking {
    struct actor actor; /* to an ordinary user, others' transfers do not exist */
    double wait;
    struct callback callback;
};

/*
 * The rest is for any thread. These give the transfer as the REST API shows it. `body` is taken.
 * `key` may be NULL.
 */
void driver_submit(struct driver *driver, json_t *body, const char *key, struct asking asking);
void driver_get(struct driver *driver, const char *id, struct asking asking);
void driver_cancel(struct driver *driver, const char *id, struct asking asking);
void driver_retry(struct driver *driver, const char *id, struct asking asking);
/* Gives {changes, next_cursor, cut}. */
void driver_changes(struct driver *driver, const char *id, int64_t cursor, int64_t limit,
                    struct asking asking);
/* Gives {transfers, next_cursor}. Takes the filter's texts. */
void driver_list(struct driver *driver, struct transfer_filter filter, struct asking asking);
struct transfer_stats driver_stats(struct driver *driver);

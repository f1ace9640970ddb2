/*
 * Transfers. Any thread.
 *
 * The gateway that is asked for a transfer keeps it in its journal and drives it. Each attempt to
 * bring the data to one destination is a leg, run by the sending gateway, which has the receiving
 * one set up an intake. The three may be the same gateway or not: they talk only by peer calls.
 */
#pragma once

#include "base/callback.h"
#include "base/settings.h"

#define TRANSFER_STATES "queued|running|succeeded|failed|cancelled"

bool transfers_start(const struct settings *settings, struct error *err);
void transfers_stop(void);

/*
 * Each of these answers with the transfer as the REST API shows it: when it has ended, or after
 * `wait` seconds. `request` is taken. `key` may be NULL.
 */
void transfers_submit(json_t *request, const char *key, double wait, struct callback callback);
void transfers_get(const char *id, double wait, struct callback callback);
void transfers_cancel(const char *id, struct callback callback);
void transfers_retry(const char *id, double wait, struct callback callback);
/* Takes {limit, before, states[], source, destination}; answers {transfers, next_cursor}. */
void transfers_list(json_t *filter, struct callback callback);
bool transfer_has_ended(const json_t *transfer);

/* Of the transfers that this gateway was asked for: now, and since the start. */
struct transfer_stats {
    unsigned queued, running;
    uint64_t succeeded, failed, cancelled;
    uint64_t files_done, bytes_done; /* of those that have ended */
};
struct transfer_stats transfers_stats(void);

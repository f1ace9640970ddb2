/* The transfers' table in the journal. Each callback gets what is described here. Any thread. */
#pragma once

#include "server/transfers/driver/driver.h"

/* At start: brings the table up to date, and hands over each unfinished transfer, oldest first. */
bool store_load(void (*take)(void *arg, struct transfer *transfer), void *arg, struct error *err);

/* The id of the transfer that has used the key, or null. KEY_REUSED if it had another `body`. */
void store_find_key(const char *key, const json_t *body, struct callback callback);
/* Null once it is added; or as store_find_key, if the key has just been used. `key` may be "". */
void store_add(const struct transfer *transfer, const char *key, const json_t *body, bool syncs,
               struct callback callback);
/* `shown` (taken), once the transfer, which was added without a sync, is on stable storage. */
void store_sync(uint64_t id, json_t *shown, struct callback callback);
/* One that has ended pushes the oldest out of the history. */
void store_save(const struct transfer *transfer, int64_t history_limit, struct callback callback);
/* The transfer, as the REST API shows it. `viewer` is the one user whose transfers count, or "". */
void store_get(const char *id, const char *viewer, struct callback callback);
/* Its row, queued again, for store_decode. CONFLICT unless it has failed or was cancelled. */
void store_reopen(const char *id, const char *viewer, struct callback callback);
bool store_decode(const json_t *row, struct transfer *transfer, struct error *err);
/* {transfers, next_cursor}. Takes `running`, the ids of those that are. */
void store_list(const struct transfer_filter *filter, const char *viewer, json_t *running,
                struct callback callback);

/*
 * The state folder's SQLite database. One thread owns it and runs jobs in order of arrival. Jobs
 * that arrive together share one transaction and one sync; each takes effect whole or not at all.
 */
#pragma once

#include "base/callback.h"
#include "base/settings.h"

/*
 * Also makes the state folder, and locks it against a second gateway. A journal that is damaged is
 * set aside, and an empty one is begun.
 */
bool journal_start(const struct settings *settings, struct error *err);
/* Finishes the jobs that were given. */
void journal_stop(void);

/* Any thread. False, with the reason, from a refused write until a trial write succeeds. */
bool journal_is_well(struct error *err);
/* Any thread. Whether the state folder still holds a journal that was set aside, and why it was. */
bool journal_was_set_aside(struct error *why);

/* Runs on the journal's thread. Returns the result, or NULL with `err` to undo its changes. */
typedef json_t *journal_fn(json_t *args, struct error *err);

/* Any thread. Takes `args`. The callback runs when the job's changes are on stable storage. */
void journal_call(journal_fn *fn, json_t *args, struct callback callback);
/*
 * The same, but the callback may run before the sync. The changes outlast the process at once, and
 * a power cut from the end of the next job that is not of this kind.
 */
void journal_call_unsynced(journal_fn *fn, json_t *args, struct callback callback);
/* As journal_call, waiting for the result: for start-up and for threads that may block. */
json_t *journal_run(journal_fn *fn, json_t *args, struct error *err);

/*
 * Brings a subject's tables up to date, at start. steps[n] takes them from version n to n + 1,
 * and never changes once released. Tables from a later version are refused.
 */
bool journal_migrate(const char *subject, const char *const steps[], size_t count,
                     struct error *err);

/*
 * Inside a job: runs one statement, which must be a constant, with the members of the array
 * `params` (taken; NULL for none) bound to its '?'s. Objects and arrays are bound as JSON text.
 * Returns the rows as objects, or NULL. A column named x_json is parsed and returned as x.
 */
json_t *journal_query(const char *sql, json_t *params, struct error *err);
/* The same, for a statement whose rows are of no interest. */
bool journal_execute(const char *sql, json_t *params, struct error *err);

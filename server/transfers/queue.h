/* The transfers that have not ended: their turn, their waiters and their end. For the control loop.
 */
#pragma once

#include "base/callback.h"
#include "base/settings.h"

void queue_start(const struct settings *loaded);
/* Saves the running ones as they stand. */
void queue_stop(void);

/* Fails with LIMIT if `more` further transfers would be too many. */
bool queue_has_room(size_t more, struct error *err);
/* Copies a record that is in the journal. `facts` are as for run_start, but borrowed. */
void queue_add(const json_t *record, const json_t *facts, bool resumes);
/* Answers with the transfer, from here or from the journal. */
void queue_await(const char *id, double wait, struct callback callback);
void queue_cancel(const char *id, struct callback callback);

json_t *queue_running_ids(void);
/* Brings a page of brief records from the journal up to date. */
void queue_refresh(json_t *page);

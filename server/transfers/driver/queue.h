/* The transfers that have not ended: their turn, their waiters, their end. For the control loop. */
#pragma once

#include "server/transfers/driver/driver.h"
#include "server/transfers/driver/look.h"

/* Fails with LIMIT if one more transfer would be too many. */
bool queue_has_room(const struct driver *driver, const struct actor *actor, struct error *err);
enum arrival {
    NEW,
    NEW_UNSYNCED,
    RESUMED
};
/* Takes what a transfer that is in the journal holds. `looks` may be NULL. */
void queue_add(struct driver *driver, struct transfer *transfer, struct first_looks *looks,
               enum arrival arrival);
/* Each gives the transfer, from here or from the journal. `viewer` is as in store_get. */
void queue_await(struct driver *driver, const char *id, const char *viewer, double wait,
                 struct callback callback);
void queue_cancel(struct driver *driver, const char *id, const char *viewer,
                  struct callback callback);
void queue_stop(struct driver *driver);

json_t *queue_running_ids(const struct driver *driver);
/* Brings a page of transfers from the journal up to date. */
void queue_refresh(const struct driver *driver, json_t *page);

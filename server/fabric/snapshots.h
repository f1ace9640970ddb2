/* Publishes each sample in a new snapshot of all units. Private to fabric/. Any thread. */
#pragma once

#include "server/fabric/reading.h"

void snapshots_start(const struct settings *loaded);
void snapshots_stop(void);
const struct settings *fabric_settings(void);

/*
 * Only one thread publishes at a time, so that events come in order. A thread that may have been
 * given up for hung must check, with this lock held, that it was not.
 */
void snapshots_lock(void);
void snapshots_unlock(void);

/* These need the lock. */
void snapshots_put_unit(const struct unit *unit);
void snapshots_remove_unit(const char *name);
/* Tells the listeners, the event stream, the journal and the log. */
void link_announce(const struct link_event *event);

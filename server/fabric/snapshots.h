/* Publishes each sample in a new snapshot of all units. Private to fabric/. Any thread. */
#pragma once

#include "server/fabric/reading.h"

void snapshots_start(const struct settings *loaded);
void snapshots_stop(void);
const struct settings *fabric_settings(void);
/* rails.c. Whether the node's readiness rests on the port; and whether any such has been up. */
bool port_is_needed(const struct snapshot *snapshot, const struct unit *unit,
                    const struct port *port);
bool snapshot_had_link(const struct snapshot *snapshot);

/*
 * Only one thread publishes at a time, so that events come in order. A thread that may have been
 * given up for hung must check, with this lock held, that it was not.
 */
void snapshots_lock(void);
void snapshots_unlock(void);

/* These need the lock. */
void snapshots_put_unit(const struct unit *unit);
/* The same for a new sample, which the observer is then shown. */
void snapshots_put_sample(const struct unit *unit);
void snapshots_remove_unit(const char *name);
/* Tells the listeners, the event stream, the journal and the log. */
void link_announce(const struct link_event *event);

/* Where samples are published. Private to fabric/. Any thread. */
#pragma once

#include "server/fabric/reading.h"

void board_open(const struct settings *loaded);
void board_close(void);
const struct settings *board_settings(void);

/*
 * Only one thread publishes at a time, so that events come in order. A thread that may have been
 * given up for hung must check, with this lock held, that it was not.
 */
void board_lock(void);
void board_unlock(void);

/* These need the lock. */
void board_put(const struct unit *unit);
void board_remove(const char *name);
/* Tells the listeners, the event stream, the journal and the log. */
void board_announce(const struct link_event *event);

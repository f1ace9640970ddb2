/*
 * The recent changes of this gateway, for GET /v1/events. Any thread.
 * Publishers never wait for readers: a reader that falls behind the ring is told so.
 */
#pragma once

#include "base/settings.h"
#include "base/text.h"

bool events_start(const struct settings *settings, struct error *err);
void events_stop(void);

/* Takes `data`. `type` is a constant, such as "transfer". */
void events_publish(const char *type, json_t *data);
/* The same for an event that only administrators and `user`, which may be "", are to see. */
void events_publish_private(const char *type, const char *user, json_t *data);

/* Ids rise by one, and start above those of earlier runs. */
uint64_t events_last_id(void);
/*
 * The event after *id as a block of a text/event-stream, or NULL if there is none yet; the caller
 * frees it. Moves *id on. If that event is no longer held, the block is a "reset" event. Private
 * events are left out unless they are `viewer`'s. That is "" to see all of them, or NULL for none.
 */
char *events_next(uint64_t *id, const char *viewer);
/* `listener` is called after each event, on the publisher's thread. NULL ends that. */
void events_listen(void (*listener)(void));

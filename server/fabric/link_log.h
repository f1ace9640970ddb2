/* The link events that the journal keeps. Any thread. */
#pragma once

#include "base/callback.h"
#include "server/fabric/fabric.h"

bool link_log_start(struct error *err);
/* Also puts the event in the log and in the event stream. */
void link_log_add(const struct link_event *event, bool simulated);
/*
 * Gives {link_events, next_cursor}, newest first: at most `limit` events older than the one with
 * the id `cursor`. `unit` may be NULL.
 */
void link_log_page(const char *unit, int64_t cursor, int64_t limit, struct callback callback);

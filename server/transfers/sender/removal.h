/*
 * An attempt at a remove. It needs no lane: the node's own server does it, on the export's threads.
 * For the control loop.
 */
#pragma once

#include "server/transfers/calls/calls.h"

struct removal;

/* `ended` gets null, or why it could not be done at all. NULL if memory is short. */
struct removal *removal_start(const struct attempt_spec *spec, const char *driver,
                              struct callback ended);
/* Moves what has happened since the last time into `status`. */
void removal_report(struct removal *removal, struct attempt_status *status);
/* Stops it if it still runs, and lets go of it. */
void removal_stop(struct removal *removal);

/* Removing what a transfer left here: its staged files and its spool. For the control loop. */
#pragma once

#include "server/transfers/calls/calls.h"
#include "server/transfers/destination/destination.h"

/* Fails with BUSY while a worker holds the spool, and as the export does. Nothing is lost then. */
void cleanup_release(const struct destination *destination, const struct release_call *call,
                     struct callback callback);
/* Releases the spools that nobody has used for staging_timeout, now and then. */
void cleanup_schedule(struct destination *destination);

/*
 * The control loop: the one thread that owns workers, lanes and transfers, so that they need no
 * locks. It starts before those subjects and stops after them.
 */
#pragma once

#include "base/loop.h"
#include "base/settings.h"

bool control_start(const struct settings *settings, struct error *err);
/* Runs what was posted, and ends the thread. Later calls are refused with STOPPING. */
void control_stop(void);
/* Call once no other thread can post to the loop: after the journal and the peers have stopped. */
void control_free(void);

/* Any thread. */
struct loop *control_loop(void);

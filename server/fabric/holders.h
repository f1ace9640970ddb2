/* Who holds each unit. /proc is searched only on demand, on a thread that may be given up. */
#pragma once

#include "base/loop.h"

void holders_start(struct loop *loop);
/* On the loop. Waits for a search under way until the monotonic `deadline`. */
void holders_stop(double deadline);

/* Any thread. Starts a search, for later calls of fabric_holders_text. */
void holders_refresh(void);
/* Any thread. Gives the unit's contexts and holders: from a new search, or after 3 s the last. */
void holders_describe(const char *unit, struct callback callback);
/* Any thread. Tells each holder's Slurm job, by the last search. Returns when that began, or 0. */
double holders_jobs(void (*found)(void *arg, int64_t job), void *arg);

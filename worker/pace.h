/* The limits on sending: a transfer's, the node's, and the lane's under congestion. Progress
 * thread. */
#pragma once

#include "base/status.h"

struct bucket {
    double rate; /* bytes a second; 0 is no limit */
    double paid_until;
};

bool pace_start(struct error *err);
void pace_set_congested(bool congested);
/* Whether congestion is holding the lane back. */
bool pace_backing_off(void);
/* Books `bytes` with every limit, and returns the time at which they may go. */
double pace_book(struct bucket *own, size_t bytes);
/* The most to send at once, so that a slow transfer still moves several times a second. */
size_t pace_chunk(const struct bucket *own);

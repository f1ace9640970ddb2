/* The limits on sending: a transfer's, the node's, and the lane's under congestion. Progress
 * thread. */
#pragma once

#include "base/status.h"

struct bucket {
    double rate; /* bytes a second; 0 is no limit */
    double paid_until;
};

/* Under congestion the lane halves its rate at each step, and afterwards doubles it. */
struct pace {
    bool congested;
    double share, full_rate;
    double step_at, step_bytes;
    struct bucket lane;
    double node_rate;
    _Atomic double *node_paid_until; /* shared by the node's workers */
    size_t chunk_size;
};

bool pace_start(struct pace *pace, double node_rate, size_t chunk_size, struct error *err);
/* Whether congestion is holding the lane back. */
bool pace_backing_off(const struct pace *pace);
/* Books `bytes` with every limit, and returns the time at which they may go. */
double pace_book(struct pace *pace, struct bucket *own, size_t bytes, double now);
/* The most to send at once, so that a slow transfer still moves several times a second. */
size_t pace_chunk(const struct pace *pace, const struct bucket *own);

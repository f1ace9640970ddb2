/* Where bulk data was last seen stalled while pings passed, for the node's health. */
#pragma once

#include "base/text.h"

#include <jansson.h>

enum {
    MOST_STALLS = 32 /* the oldest makes way */
};

struct stall {
    char peer[NAME_SIZE];
    int unit; /* -1 if the lane had none */
    bool outgoing;
    double seen_at; /* wall time */
};

struct stalls {
    struct stall list[MOST_STALLS]; /* oldest first */
    size_t count;
};

/* Takes in a worker's `status`. A stall is forgotten when bulk data goes the same way again. */
void stalls_note(struct stalls *stalls, const char *peer, int unit, const json_t *status);

/*
 * The destination's role: admitting one attempt at a time for a path, and clearing up after a
 * transfer. For the control loop.
 */
#pragma once

#include "base/loop.h"
#include "base/settings.h"
#include "server/transfers/calls/passing.h"

struct destination {
    const struct settings *settings;
    struct incoming *attempts;
    struct deferred *deferred;
    uint64_t released_runs[256]; /* a late attempt of one of these would leave files behind */
    size_t released_count;
    struct pool *state_disk; /* NULL once it has stopped */
    struct timer expiry;
    /* Tells the sender's role that what an attempt writes here can now be passed on. */
    void (*feed_begins)(void *context, uint64_t attempt);
    void *feed_context;
};

/* For the main thread, before the start. */
bool destination_open(struct destination *destination, const struct settings *settings,
                      struct error *err);
void destination_start(struct destination *destination);
void destination_stop(struct destination *destination);
bool destination_is_feeding(const struct destination *destination, uint64_t attempt);
void destination_list(const struct destination *destination, struct passing *list);

/* Asking a gateway about its end of a transfer, and judging two ends. For the control loop. */
#pragma once

#include "base/loop.h"
#include "server/transfers/driver/locations.h"

/* The caller holds it, zeroed at first. */
struct look {
    char node[NAME_SIZE];
    struct facts *facts; /* NULL until there is a good reply */
    struct error err;
    const struct transfer *transfer;
    bool at_source;
    struct awaited reply;
    void (*done)(void *arg);
    void *arg;
};

/* What admission found, so that a run that starts at once need not ask again. */
struct first_looks {
    struct look source, destination;
};

enum look_for {
    LOOK_SOURCE,
    LOOK_DESTINATION,
    LOOK_NEW_DESTINATION /* for admission, which also refuses what cannot be removed */
};

/* `locations` are one node's. A gateway that lacks one of the options is UNSUPPORTED. */
void look_start(struct look *look, const struct transfer *transfer,
                const struct locations *locations, enum look_for end, double timeout,
                void (*done)(void *arg), void *arg);
/* Withdraws the question, and frees the facts. */
void look_clear(struct look *look);
/*
 * Fails if the copy would write to its own source. In a broadcast, a destination that is the source
 * is no failure, and sets *same.
 */
bool ends_apart(const struct look *source, const struct look *destination, bool broadcast,
                bool *same, struct error *err);

/* Finds the paths to a destination in a source's table, or has them fetched. For the loop's thread.
 */
#pragma once

#include "server/paths/cache/source.h"

/* The caller holds it until `done` is called, which may be at once. */
struct lookup {
    struct waiter waiter; /* private */
    struct source *source;
    struct destination destination;
    struct group_key key;
    bool fresh; /* ask the SA even for what is cached */
    bool hurry; /* on a miss, fail at once while the fetch goes on */
    /* With the node and at least one path, which last until it returns, or with an error. */
    void (*done)(struct lookup *lookup, const struct error *err);

    const struct node *node;
    const struct group *group;
    bool asked_node, asked_paths, awaited_scan;
};

void lookup_start(struct lookup *lookup);

/*
 * Paths from this node to others: as PSM2 derives them, or from a cache of the subnet administrator
 * (SA). Any thread; nothing here waits.
 */
#pragma once

#include "base/answer.h"
#include "base/settings.h"

bool paths_start(const struct settings *settings, struct error *err);
void paths_stop(void);

/* Adds {name: integer} members for the metrics. The names of counters end in _total. */
void paths_counts(json_t *counts);
/* Adds `lid` (a number) and `gid` (text) of this node or a peer, each null while unknown. */
void paths_add_node_address(const char *node, json_t *object);

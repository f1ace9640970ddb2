/*
 * Paths from this node to others: as PSM2 derives them, or from a cache of the subnet administrator
 * (SA). Any thread; nothing here waits.
 */
#pragma once

#include "base/callback.h"
#include "base/settings.h"

/* What a query may hold. All from `path_resolution` on override the setting of that name. */
#define PATH_OVERRIDES                                                                             \
    "path_resolution|path_selection|path_no_lmc_range|errchk_timeout|hfi_sl|pkey|service_id|"      \
    "disable_cca"
#define PATH_PARAMETERS                                                                            \
    "dest|unit|port|src_context|dest_context|size|dest_rate_gbps|" PATH_OVERRIDES

bool paths_start(const struct settings *settings, struct error *err);
void paths_stop(void);

/* The path group to a destination. Takes `query`, whose members are texts made by json_bytes. */
void paths_find(json_t *query, struct callback callback);
/* The state of the cache; the subnet's ports, as an array; the virtual fabrics, as an array. */
void paths_subnet(struct callback callback);
void paths_nodes(struct callback callback);
void paths_virtual_fabrics(struct callback callback);
/* Asks for a scan from one unit, or with NULL from all, and gives the state of the cache. */
void paths_rescan(const char *unit, struct callback callback);

/* Adds {name: integer} members for the metrics. The names of counters end in _total. */
void paths_counts(json_t *counts);
/* Adds `lid` (a number) and `gid` (text) of this node or a peer, each null while unknown. */
void paths_add_node_address(const char *node, json_t *object);

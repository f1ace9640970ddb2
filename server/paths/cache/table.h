/*
 * What one local port knows of its subnet: the ports there, and the path records to each. It is
 * changed entry by entry, so it is never empty during a scan. For one thread.
 */
#pragma once

#include "base/hash.h"
#include "server/paths/common/destination.h"
#include "server/paths/common/rules.h"
#include "server/paths/sa/mad.h"

enum {
    MOST_SERVICES = 32,
    /* Beyond the scanned ones, for look-ups by other service ids, pkeys and LIDs. */
    MOST_NODE_GROUPS = MOST_SERVICES + 16,
    HOST_BUCKETS = 4096,
};

/* What was asked. A service id or partition of 0 is left open. */
struct group_key {
    uint64_t service_id;
    uint16_t partition;
    /* Both 0 for the paths that PSM2 uses; else for the one path between these two LIDs. */
    uint8_t slid_offset, dlid_offset;
};

struct group {
    struct group *next;
    struct group_key key;
    double fetched_at;
    size_t count; /* 0 if the SA has no path */
    struct ibv_path_record records[];
};

struct node {
    struct node_record record;
    double seen_at;
    struct group *groups; /* oldest first */
    struct node *same_bucket;
    UT_hash_handle hh;
};

/* Zeroed at first, but for `lmc`. */
struct table {
    unsigned lmc;
    size_t path_count;
    struct node *nodes; /* by GUID */
    struct node *by_host[HOST_BUCKETS];
    struct node *by_lid[LAST_UNICAST_LID + 1]; /* at the base LID only */
};

/* Replaces whatever had that GUID or LID, keeping the paths if both are as before. */
struct node *table_put_node(struct table *table, const struct node_record *record, double now);
void table_remove(struct table *table, struct node *node);
void table_clear(struct table *table);
size_t table_node_count(const struct table *table);

struct node *table_by_guid(const struct table *table, uint64_t guid);
/* By any LID of its LMC group. */
struct node *table_by_lid(const struct table *table, unsigned lid);
/* Fails with NOT_FOUND, or with CONFLICT for a description that several ports have. */
struct node *table_find(const struct table *table, const struct destination *destination,
                        struct error *err);

const struct group *node_group(const struct node *node, struct group_key key);
size_t node_path_count(const struct node *node);
bool table_put_group(struct table *table, struct node *node, struct group_key key,
                     const struct ibv_path_record *records, size_t count, double now);

static inline bool same_key(struct group_key key, struct group_key other)
{
    return key.service_id == other.service_id && key.partition == other.partition &&
           key.slid_offset == other.slid_offset && key.dlid_offset == other.dlid_offset;
}

#include "server/paths/cache/table.h"

#include <ctype.h>
#include <strings.h>
#include <utlist.h>

static size_t host_bucket(const char *description)
{
    size_t hash = 0;
    for (size_t i = 0, length = host_length(description); i < length; i++)
        hash = hash * 31 + (size_t)tolower((unsigned char)description[i]);
    return hash % HOST_BUCKETS;
}

static void remove_group(struct table *table, struct node *node, struct group *group)
{
    table->path_count -= group->count;
    struct group **link = &node->groups;
    while (*link != group)
        link = &(*link)->next;
    *link = group->next;
    free(group);
}

static void unlist_host(struct table *table, struct node *node)
{
    LL_DELETE2(table->by_host[host_bucket(node->record.description)], node, same_bucket);
}

void table_remove(struct table *table, struct node *node)
{
    while (node->groups)
        remove_group(table, node, node->groups);
    unlist_host(table, node);
    table->by_lid[node->record.lid] = NULL;
    HASH_DEL(table->nodes, node);
    free(node);
}

void table_clear(struct table *table)
{
    for (unsigned lid = 1; table->nodes && lid <= LAST_UNICAST_LID; lid++)
        if (table->by_lid[lid])
            table_remove(table, table->by_lid[lid]);
}

size_t table_node_count(const struct table *table)
{
    return HASH_COUNT(table->nodes);
}

static struct node *add_node(struct table *table, const struct node_record *record)
{
    struct node *moved = table_by_guid(table, record->guid);
    if (moved)
        table_remove(table, moved);
    if (table->by_lid[record->lid])
        table_remove(table, table->by_lid[record->lid]);
    struct node *node = calloc(1, sizeof *node);
    if (!node)
        return NULL;
    node->record = *record;
    HASH_ADD(hh, table->nodes, record.guid, sizeof record->guid, node);
    if (!hash_added(node->hh)) {
        free(node);
        return NULL;
    }
    return table->by_lid[record->lid] = node;
}

struct node *table_put_node(struct table *table, const struct node_record *record, double now)
{
    struct node *node = table->by_lid[record->lid];
    if (node && node->record.guid == record->guid)
        unlist_host(table, node);
    else
        node = add_node(table, record);
    if (!node)
        return NULL;
    node->record = *record;
    node->seen_at = now;
    LL_PREPEND2(table->by_host[host_bucket(record->description)], node, same_bucket);
    return node;
}

struct node *table_by_guid(const struct table *table, uint64_t guid)
{
    struct node *node;
    HASH_FIND(hh, table->nodes, &guid, sizeof guid, node);
    return node;
}

struct node *table_by_lid(const struct table *table, unsigned lid)
{
    if (lid > LAST_UNICAST_LID)
        return NULL;
    if (table->by_lid[lid])
        return table->by_lid[lid];
    /* A switch has one LID, whatever the subnet's LMC. */
    struct node *base = table->by_lid[lid >> table->lmc << table->lmc];
    return base && base->record.type != NODE_SWITCH ? base : NULL;
}

/* A whole description beats a host's name, and a host's first unit its others. */
static int compare_matches(const struct node *node, const struct node *other, const char *name)
{
    const char *one = node->record.description, *two = other->record.description;
    int order = !strcasecmp(two, name) - !strcasecmp(one, name);
    return order ? order : strcmp(one, two);
}

static struct node *by_name(const struct table *table, const char *name, bool *ambiguous)
{
    struct node *best = NULL, *node;
    LL_FOREACH2(table->by_host[host_bucket(name)], node, same_bucket)
    {
        if (!description_matches(node->record.description, name))
            continue;
        int order = best ? compare_matches(node, best, name) : -1;
        /* The ports of one adapter share its description. */
        bool twins = !order && node->record.node_guid == best->record.node_guid;
        if (order < 0)
            *ambiguous = false;
        else if (!order && !twins)
            *ambiguous = true;
        if (order < 0 || (twins && node->record.port_number < best->record.port_number))
            best = node;
    }
    return best;
}

struct node *table_find(const struct table *table, const struct destination *destination,
                        struct error *err)
{
    bool ambiguous = false;
    struct node *node = destination->lid        ? table_by_lid(table, destination->lid)
                        : destination->gid.guid ? table_by_guid(table, destination->gid.guid)
                                                : by_name(table, destination->name, &ambiguous);
    char text[100];
    if (ambiguous)
        error_set(err, STATUS_CONFLICT,
                  "several adapters have the description '%s': give a LID or "
                  "a GUID",
                  node->record.description);
    else if (!node)
        error_set(err, STATUS_NOT_FOUND, "the SA knows no port with %s",
                  destination_text(destination, text, sizeof text));
    return ambiguous ? NULL : node;
}

static struct group *find_group(const struct node *node, struct group_key key)
{
    struct group *group = node->groups;
    while (group && !same_key(group->key, key))
        group = group->next;
    return group;
}

const struct group *node_group(const struct node *node, struct group_key key)
{
    return find_group(node, key);
}

size_t node_path_count(const struct node *node)
{
    size_t count = 0;
    for (const struct group *group = node->groups; group; group = group->next)
        count += group->count;
    return count;
}

bool table_put_group(struct table *table, struct node *node, struct group_key key,
                     const struct ibv_path_record *records, size_t count, double now)
{
    struct group *group = malloc(sizeof *group + count * sizeof *records), *old;
    if (!group)
        return false;
    *group = (struct group){.key = key, .fetched_at = now, .count = count};
    memcpy(group->records, records, count * sizeof *records);

    size_t held;
    LL_COUNT(node->groups, old, held);
    old = find_group(node, key);
    if (old || held == MOST_NODE_GROUPS)
        remove_group(table, node, old ? old : node->groups);
    LL_APPEND(node->groups, group);
    table->path_count += count;
    return true;
}

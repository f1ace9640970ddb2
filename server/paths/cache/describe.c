#include "server/paths/cache/describe.h"

#include "base/clock.h"
#include "base/text.h"
#include "server/paths/cache/cache.h"
#include "server/paths/cache/fetch.h"

#include <inttypes.h>

static json_t *json_lid(unsigned lid)
{
    return lid && lid <= LAST_UNICAST_LID ? json_integer(lid) : json_null();
}

static json_t *describe_source(const struct source *source)
{
    static const char *const states[] = {"down", "starting", "live", "stale"};
    const struct port_facts *port = &source->port;
    return json_pack(
        "{so si ss so so so sb sb sI so so sI sI so}", "unit", json_bytes(port->unit), "port",
        port->number, "state", states[source->state], "lid", json_lid(port->lid), "gid",
        json_gid(port->gid), "sm_lid", json_lid(port->sm_lid), "subscribed", source->subscribed,
        "scanning", source->scan != NULL, "scans", (json_int_t)source->scans, "scanned_at",
        json_time(source->scans ? source->scanned_at_wall : 0), "scan_seconds",
        source->scans ? json_real(source->scan_seconds) : json_null(), "nodes",
        (json_int_t)table_node_count(&source->table), "paths", (json_int_t)source->table.path_count,
        "error", source->trouble.code ? error_to_json(&source->trouble) : json_null());
}

json_t *describe_cache(const struct settings *settings)
{
    static const char *const resolutions[] = {"auto", "sa", "derived"};
    json_t *ports = json_array(), *counters = json_object();
    for (size_t i = 0; cache_source(i); i++)
        json_array_append_new(ports, describe_source(cache_source(i)));
    counters_describe(counters);
    return json_pack("{ss sb so so}", "resolution", resolutions[settings->path_resolution],
                     "published", settings->publish, "ports", ports, "counters", counters);
}

static json_t *describe_node(const struct source *source, const struct node *node)
{
    static const char *const types[] = {
        [NODE_ADAPTER] = "adapter", [NODE_SWITCH] = "switch", [NODE_ROUTER] = "router"};
    const struct node_record *record = &node->record;
    return json_pack(
        "{so so ss si so so so si sI}", "unit", json_bytes(source->port.unit), "description",
        json_bytes(record->description), "type", types[record->type], "lid", record->lid, "gid",
        json_gid((struct gid){source->port.gid.prefix, record->guid}), "guid",
        json_hex(record->guid), "node_guid", json_hex(record->node_guid), "port_number",
        record->port_number, "paths", (json_int_t)node_path_count(node));
}

json_t *describe_nodes(void)
{
    json_t *nodes = json_array();
    const struct source *source;
    for (size_t i = 0; (source = cache_source(i)); i++)
        for (unsigned lid = 1; lid <= LAST_UNICAST_LID; lid++)
            if (source->table.by_lid[lid])
                json_array_append_new(nodes, describe_node(source, source->table.by_lid[lid]));
    return nodes;
}

const char *fabric_name(const struct source *source, uint64_t service_id, unsigned pkey)
{
    const struct fabric_record *fabric = fabric_of_service(source, service_id);
    if (fabric && same_partition(fabric->pkey, pkey))
        return fabric->name;
    for (size_t i = 0; i < source->fabrics.count; i++)
        if (same_partition(source->fabrics.records[i].pkey, pkey))
            return source->fabrics.records[i].name;
    return NULL;
}

/* Without virtual fabrics, the path from the port to itself shows where the SA puts a service. */
static bool serves(const struct source *source, const struct fabric_record *fabric,
                   uint64_t service_id)
{
    if (source->fabrics.count)
        return fabric_of_service(source, service_id) == fabric;
    const struct node *self = table_by_guid(&source->table, source->port.gid.guid);
    const struct group *group =
        self ? node_group(self, (struct group_key){.service_id = service_id}) : NULL;
    return group && group->count && same_partition(be16toh(group->records->pkey), fabric->pkey);
}

static json_t *describe_fabric(const struct source *source, const struct fabric_record *fabric)
{
    const struct services *services = cache_services();
    json_t *ids = json_array();
    for (size_t i = 0; i < services->count; i++) {
        struct service range = services->ranges[i];
        if (!serves(source, fabric, range.low))
            continue;
        json_array_append_new(
            ids, range.low == range.high
                     ? json_hex(range.low)
                     : json_sprintf("0x%" PRIx64 "-0x%" PRIx64, range.low, range.high));
    }
    return json_pack("{so ss so si so so sb so}", "unit", json_bytes(source->port.unit), "source",
                     source->fabrics.count ? "sa" : "partition", "name", json_bytes(fabric->name),
                     "index", fabric->index, "pkey", json_hex(fabric->pkey), "sl",
                     fabric->sl < 0 ? json_null() : json_integer(fabric->sl), "default",
                     same_partition(fabric->pkey, DEFAULT_PARTITION), "service_ids", ids);
}

static void add_partitions(json_t *list, const struct source *source)
{
    for (size_t i = 0; i < source->port.pkey_count; i++) {
        struct fabric_record partition = {(uint16_t)i, source->port.pkeys[i], .sl = -1};
        snprintf(partition.name, sizeof partition.name, "partition 0x%04x",
                 partition.pkey & PARTITION_MASK);
        json_array_append_new(list, describe_fabric(source, &partition));
    }
}

json_t *describe_fabrics(void)
{
    json_t *list = json_array();
    const struct source *source;
    for (size_t i = 0; (source = cache_source(i)); i++) {
        for (size_t j = 0; j < source->fabrics.count; j++)
            json_array_append_new(list, describe_fabric(source, &source->fabrics.records[j]));
        if (source->client && !source->fabrics.count)
            add_partitions(list, source);
    }
    return list;
}

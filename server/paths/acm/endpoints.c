#include "server/paths/acm/endpoints.h"

#include "server/paths/cache/cache.h"
#include "server/peers/peers.h"

#include <strings.h>

static uint64_t counters[MOST_SOURCES][MOST_PKEYS][ACM_MAX_COUNTER];

/* As in ibacm, the default is the first key in the port's table. -1 for one that it lacks. */
static int pkey_slot(const struct source *source, unsigned pkey)
{
    return pkey ? port_pkey_index(&source->port, pkey) : 0;
}

/* Moves to the first usable source at or after `source_index`. */
static bool next_usable(struct acm_endpoint *endpoint)
{
    endpoint->source = cache_source(endpoint->source_index);
    while (endpoint->source && !endpoint->source->client)
        endpoint->source = cache_source(++endpoint->source_index);
    return endpoint->source;
}

#define FOR_EACH_PORT(endpoint)                                                                    \
    for (*(endpoint) = (struct acm_endpoint){0}; next_usable(endpoint); (endpoint)->source_index++)

bool endpoint_at(size_t n, int port, struct acm_endpoint *endpoint)
{
    FOR_EACH_PORT(endpoint)
    {
        const struct port_facts *facts = &endpoint->source->port;
        if (port && port != facts->number)
            continue;
        if (n < facts->pkey_count) {
            endpoint->pkey = n ? facts->pkeys[n] : 0;
            return true;
        }
        n -= facts->pkey_count;
    }
    return false;
}

static bool is_on(const struct own_address *own, const struct source *source)
{
    return own->port == source->port.number && !strcmp(own->unit, source->port.unit) &&
           pkey_slot(source, own->pkey) >= 0;
}

bool endpoint_with_address(const char *address, struct acm_endpoint *endpoint)
{
    struct own_address own;
    struct gid gid = {0};
    FOR_EACH_PORT(endpoint)
    {
        for (size_t i = 0; hosts_own_address(i, &own); i++) {
            endpoint->pkey = own.pkey;
            if (!strcmp(own.address, address) && is_on(&own, endpoint->source))
                return true;
        }
    }
    bool listed = hosts_find(address, &gid);
    FOR_EACH_PORT(endpoint)
    {
        if (listed ? gid.guid == endpoint->source->port.gid.guid
                   : !strcasecmp(address, peers_self()))
            return true;
    }
    return false;
}

bool endpoint_for_path(const struct ibv_path_record *path, struct gid destination,
                       struct acm_endpoint *endpoint)
{
    uint64_t guid = gid_from_bytes(path->sgid.raw).guid;
    unsigned lid = be16toh(path->slid);
    FOR_EACH_PORT(endpoint)
    {
        const struct port_facts *port = &endpoint->source->port;
        if (guid  ? guid == port->gid.guid
            : lid ? lid - port->lid < 1U << port->lmc
                  : gid_on_subnet(destination, port->gid.prefix))
            return true;
    }
    return false;
}

static void list_address(struct acm_endpoint_info *info, const char *address)
{
    for (size_t i = 0; i < info->address_count; i++)
        if (!strcasecmp(info->addresses[i], address))
            return;
    if (info->address_count < MOST_LISTED_ADDRESSES)
        info->addresses[info->address_count++] = address;
}

void endpoint_describe(struct acm_endpoint endpoint, struct acm_endpoint_info *info)
{
    const struct port_facts *port = &endpoint.source->port;
    int slot = pkey_slot(endpoint.source, endpoint.pkey);
    *info = (struct acm_endpoint_info){port->node_guid, port->number, port->unit_ports,
                                       .pkey = slot < 0 ? 0 : port->pkeys[slot]};
    struct own_address own;
    for (size_t i = 0; hosts_own_address(i, &own); i++)
        if (is_on(&own, endpoint.source) && pkey_slot(endpoint.source, own.pkey) == slot)
            list_address(info, own.address);
    if (slot)
        return;
    const char *address;
    for (size_t i = 0; (address = hosts_address_of(port->gid.guid, i)); i++)
        list_address(info, address);
    struct acm_endpoint named;
    if (endpoint_with_address(peers_self(), &named) && named.source == endpoint.source &&
        !named.pkey)
        list_address(info, peers_self());
}

uint64_t *endpoint_counters(struct acm_endpoint endpoint)
{
    int slot = pkey_slot(endpoint.source, endpoint.pkey);
    return counters[endpoint.source_index][slot < 0 ? 0 : slot];
}

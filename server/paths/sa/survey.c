#include "server/paths/sa/survey.h"

#include "base/text.h"

#include <string.h>

enum {
    PORT_ACTIVE = 4
};

int port_pkey_index(const struct port_facts *port, unsigned pkey)
{
    for (size_t i = 0; i < port->pkey_count; i++)
        if (same_partition(port->pkeys[i], pkey))
            return (int)i;
    return -1;
}

/* Where a port has both memberships of a partition, the full one counts. */
static void read_pkeys(const umad_port_t *port, struct port_facts *facts)
{
    uint16_t management = 0;
    for (unsigned i = 0; i < port->pkeys_size; i++) {
        uint16_t pkey = port->pkeys[i];
        if (same_partition(pkey, DEFAULT_PARTITION) && pkey > management) {
            management = pkey;
            facts->management_index = (uint16_t)i;
        }
        int held = port_pkey_index(facts, pkey);
        if (held >= 0)
            facts->pkeys[held] |= pkey;
        else if (pkey & PARTITION_MASK && facts->pkey_count < MOST_PKEYS)
            facts->pkeys[facts->pkey_count++] = pkey;
    }
}

static void read_port(const umad_ca_t *unit, const umad_port_t *port, struct port_facts *facts)
{
    *facts = (struct port_facts){
        .number = port->portnum,
        .unit_ports = unit->numports,
        .active = port->state == PORT_ACTIVE && port->base_lid && port->sm_lid &&
                  port->base_lid <= LAST_UNICAST_LID,
        /* The link layer reads InfiniBand there too. udev may rename hfi1_N to opa... */
        .omni_path = text_starts(unit->ca_name, "hfi") || text_starts(unit->ca_name, "opa"),
        .lid = (uint16_t)port->base_lid,
        .sm_lid = (uint16_t)port->sm_lid,
        .lmc = port->lmc & 7,
        .sm_sl = (uint8_t)port->sm_sl,
        .rate_gbps = (int)port->rate,
        .node_guid = be64toh(unit->node_guid),
        .gid = {be64toh(port->gid_prefix), be64toh(port->port_guid)},
    };
    COPY_TEXT(facts->unit, unit->ca_name);
    read_pkeys(port, facts);
}

size_t survey_ports(struct port_facts ports[MOST_SOURCES])
{
    size_t count = 0;
    struct umad_device_node *units = umad_get_ca_device_list();
    if (units)
        umad_sort_ca_device_list(&units, 0);
    for (const struct umad_device_node *name = units; name; name = name->next) {
        umad_ca_t unit;
        if (umad_get_ca(name->ca_name, &unit) < 0)
            continue;
        for (size_t i = 0; i < UMAD_CA_MAX_PORTS && count < MOST_SOURCES; i++)
            if (unit.ports[i] && strcmp(unit.ports[i]->link_layer, "Ethernet"))
                read_port(&unit, unit.ports[i], &ports[count++]);
        umad_release_ca(&unit);
    }
    umad_free_ca_device_list(units);
    return count;
}

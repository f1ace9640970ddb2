/* The local ports through which an SA can be asked, as libibumad sees them. */
#pragma once

#include "server/paths/common/gid.h"

#include <infiniband/umad.h>

enum {
    MOST_SOURCES = 16,
    MOST_PKEYS = 32,
};

struct port_facts {
    char unit[UMAD_CA_NAME_LEN];
    int number, unit_ports;
    bool active, omni_path;
    uint16_t lid, sm_lid;
    uint8_t lmc, sm_sl;
    int rate_gbps;
    uint64_t node_guid;
    struct gid gid;
    uint16_t management_index; /* of the default partition's key, which SA packets need */
    size_t pkey_count;
    uint16_t pkeys[MOST_PKEYS]; /* one for each partition; the rest are 0 */
};

/* Reads sysfs, so it is for a thread that may block. In order of unit and port. */
size_t survey_ports(struct port_facts ports[MOST_SOURCES]);
/* The index of the port's key for that partition, or -1. Any thread. */
int port_pkey_index(const struct port_facts *port, unsigned pkey);

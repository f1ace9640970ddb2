/*
 * The writer of libopasadb, which keeps path records in shared memory for libpsm2. The library
 * exports it but installs no header for it, so its version 3 is declared here. For one thread.
 */
#pragma once

#include "base/status.h"

#include <infiniband/sa.h>

/* Prefixes, GUIDs, service ids, pkeys and SLs are in network order. */
struct opasadb_port {
    char unit[64];
    uint16_t number, subnet, lid, lmc;
    uint64_t prefix, guid;
    uint16_t pkeys[32];
};

enum {
    OPASADB_NAME_SIZE = 32
};

/* Each takes `writer` first, and returns 0 or an errno. */
struct opasadb {
    void *writer;
    int (*initialize_subnets)(void *, unsigned subnets, unsigned service_ranges);
    int (*initialize_ports)(void *, unsigned count);
    int (*initialize_vfabrics)(void *, unsigned count);
    int (*initialize_paths)(void *, unsigned count);
    int (*add_subnet)(void *, uint64_t prefix);
    int (*add_port)(void *, struct opasadb_port port);
    int (*add_vfab)(void *, const char *name, uint64_t prefix, uint16_t pkey, uint16_t sl);
    int (*add_sid)(void *, uint64_t prefix, uint64_t low, uint64_t high, const char *fabric);
    int (*add_path)(void *, const struct ibv_path_record *record);
    void (*publish)(void *);
};

/* Loads the library and takes the table. NULL if it is absent, or if the table has a writer. */
const struct opasadb *opasadb_open(struct error *err);
/* Withdraws the table. */
void opasadb_close(void);

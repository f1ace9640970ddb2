/*
 * One sample of an RDMA device. It never changes once published, so any thread may read it.
 * What is unknown is UNKNOWN in an integer, NAN in a double and "" in a text.
 */
#pragma once

#include "base/text.h"
#include "server/fabric/cca.h"
#include "server/fabric/counters.h"

#include <sched.h>
#include <stdatomic.h>

enum {
    UNKNOWN = -1,
    MOST_UNITS = 256,
    MOST_UNIT_PORTS = 16,
    MOST_PORT_GIDS = 16,
    MOST_PORT_PKEYS = 128,
    SC_COUNT = 32,
    VL_COUNT = 16,
    PORT_STATE_ACTIVE = 4,
    PHYS_STATE_LINK_UP = 5,
    WINDOW_SLOTS = 10,
};

/* Each is a second's worth. */
enum port_rate {
    RATE_TRANSMIT_BYTES,
    RATE_RECEIVE_BYTES,
    RATE_TRANSMIT_PACKETS,
    RATE_RECEIVE_PACKETS,
    RATE_ERRORS,
    RATE_WAIT,
    RATE_FECN,
    RATE_BECN,
    RATE_COUNT
};
extern const char *const port_rate_names[RATE_COUNT];

/* The files in counters/ that count faults. */
enum {
    ERROR_COUNTER_COUNT = 9
};
extern const char *const error_counter_names[ERROR_COUNTER_COUNT];

/* What went wrong in a span of time. */
struct troubles {
    uint64_t downs;
    uint64_t errors[ERROR_COUNTER_COUNT];
};

struct port {
    int number;
    bool active;  /* ACTIVE; on an hfi1 also LinkUp, and its LID is not 0 */
    bool ignored; /* by ignore_ports */
    int state, phys_state;
    char state_name[24], phys_state_name[32], link_layer[16];
    int lid, lmc, sm_lid, sm_sl;
    double rate_gbps;
    int width; /* 4 for 4X */

    /* The entries that are not empty, in the table's order and in host byte order. */
    size_t gid_count, pkey_count;
    struct port_gid {
        uint64_t prefix, guid;
    } gids[MOST_PORT_GIDS];
    uint16_t pkeys[MOST_PORT_PKEYS];
    int sl2sc[SL_COUNT], sc2vl[SC_COUNT], vl2mtu[VL_COUNT];
    struct cca cca;

    struct counters counters, counters_ext, hw_counters;
    double rates[RATE_COUNT];
    bool congested;

    /* What the samples before this one have shown. */
    bool was_active, down_uncounted;
    double best_rate_gbps;
    struct troubles latest; /* since the sample before */
    unsigned errors_over;   /* a bit for each counter whose `recent` is over its limit */
    struct troubles recent; /* within health_window: the sum of the slots */
    struct troubles slots[WINDOW_SLOTS + 1];
    int64_t last_slot;
};

struct pci_link {
    double speed_gts;
    int width;
};

struct unit {
    char name[NAME_SIZE];
    bool hfi;    /* driven by hfi1 */
    int number;  /* libpsm2's: N of hfi1_N. UNKNOWN under any other name */
    bool active; /* one of its ports is */
    char driver[32], hca_type[64], board_id[128], board_version[128], serial[64];
    char hardware_revision[32], firmware[64], description[80];
    uint64_t guid; /* 0 if unknown */
    struct {
        double current, low, high, critical;
    } celsius;

    char pci_address[32];
    int numa_node;
    cpu_set_t cpus;
    struct pci_link pci, pci_max;
    struct {
        double gbps; /* of data */
        struct pci_link link;
    } pci_way; /* the narrowest link between the unit and the processor */

    int contexts, free_contexts;
    char device_node[320]; /* what a process opens to use it */
    int device_error;      /* the errno value that opening it would give, or 0 */

    size_t port_count;
    struct port *ports; /* by number */
    struct counters hw_counters;

    double sampled_at;   /* wall time; 0 until the first read has ended */
    double sampled_mono; /* the same by clock_now; until then, when the unit was found */
    uint64_t read_errors;
    char read_error[192]; /* the last */
    atomic_int references;
};

/* NULL if there is none. Port 0 means the first active port, else the first. */
const struct port *unit_port(const struct unit *unit, int number);
/* The bytes that one count of port_xmit_data or port_rcv_data stands for. */
unsigned unit_data_bytes(const struct unit *unit);
/* The 64-bit twin in counters_ext/ of a file in counters/, if it counts; else NULL. */
const struct counter *port_wide_counter(const struct port *port, const char *name);
/* Follows the maps, and gives UNKNOWN where they end. */
int port_sl_to_vl(const struct port *port, unsigned sl);
/* The pkey as the port holds it, with or without full membership; UNKNOWN if it does not. */
int port_find_pkey(const struct port *port, unsigned pkey);

/* hfi1's counters of congestion. */
enum vl_counter {
    VL_FECN_RECEIVED,
    VL_BECN_RECEIVED,
    VL_FECN_MARKED,
    VL_WAIT,
    VL_BUBBLES,
    VL_FLITS_SENT,
    VL_COUNTER_COUNT,
    ALL_VLS = -1,
};
extern const char *const vl_counter_names[VL_COUNTER_COUNT];
/* NULL if unknown. */
const struct counter *port_vl_counter(const struct unit *unit, const struct port *port,
                                      enum vl_counter which, int vl);
/* Each VL's number as text, since a scrape would format hundreds. */
extern const char *const vl_names[VL_COUNT];

/*
 * A subnet administrator on a thread of the test, for what opensm on ibsim cannot do: long tables,
 * virtual fabrics, several local ports, and faults. It shares no code with the gateway's parser.
 *
 * Adapter n is "n<n> hfi1_0". The gateway's own port is adapter 1; LID 1 is a switch, with the SA.
 */
#pragma once

#include "tests/harness/harness.h"
#include "tests/paths/mock_wire.h"

#include <stdatomic.h>

#define PSM2_SERVICE UINT64_C(0x1000117500000000)
#define SWITCH_GUID UINT64_C(0x0011750200000001)

enum {
    MOST_MOCK_NODES = 3000,
    MOCK_LMC = 2,
    MOCK_SWITCH = 0,
};

enum mock_fault {
    FAULT_NONE,
    FAULT_SILENT,
    FAULT_HOLD, /* replies wait for mock_release */
    FAULT_BUSY, /* the next `busy_replies` */
    /* The rest spoil replies about paths. */
    FAULT_SHORT,
    FAULT_WRONG_LID,
    FAULT_ZERO_MTU,
    FAULT_WRONG_SENDER,
    FAULT_DUPLICATE, /* a true reply, then the same with SL 9 */
    FAULT_REFUSE,
};

struct mock_fabric {
    const char *name;
    uint16_t pkey;
    uint8_t sl;
    uint64_t low, high;   /* its service ids */
    unsigned last_member; /* 0: every adapter is one */
};

/* What is not atomic is set before the gateway starts. */
struct mock {
    struct mock_port ports[MOST_MOCK_PORTS];
    struct mock_fabric fabrics[8]; /* in order of index; with none, their queries are dropped */
    unsigned node_count;
    bool cut_tables;
    atomic_bool absent[MOST_MOCK_NODES + 1];
    atomic_uint moved_node, moved_lid, corrupt_node, twin_node, extra_sl;
    atomic_int fault, busy_replies;

    atomic_int packets, node_tables, node_gets, path_gets, subscribes, unsubscribes, receipts, held;
    atomic_uint last_lid;
};

/* Starts the SA with `node_count` adapters. It ends with the test. */
struct mock *mock_start(unsigned node_count);
/* A gateway on it, with no transport and no pause between scans; not started yet. */
struct gateway *mock_gateway(const char *name);
/* Makes changes to `ports` visible. */
void mock_save_ports(void);
void mock_trap(uint16_t trap, unsigned node);
/* Sends the held replies, and ends the fault. */
void mock_release(void);

static inline unsigned mock_lid(unsigned node)
{
    return node << MOCK_LMC;
}

static inline uint64_t mock_guid(unsigned node)
{
    return node == MOCK_SWITCH ? SWITCH_GUID : UINT64_C(0x0011750100000001) + 16 * node;
}

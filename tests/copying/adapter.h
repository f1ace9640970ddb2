/*
 * Gateways on the software adapter, where the real libpsm2 runs psm2/hfi lanes.
 * tests/adapter/make-host lists its switches and counters. For the test's main thread.
 */
#pragma once

#include "tests/copying/copying.h"

enum {
    EVERY_UNIT = -1
};

/* For the switch "stall". Small packets, and so pings, pass in each case. */
enum {
    STALL_NONE,
    STALL_HOLD, /* SDMA requests stay queued */
    STALL_LOSE, /* they complete, but their packets are lost */
};

/*
 * Gives a gateway that is not started yet that many units, each with 16 contexts and on the same
 * subnet. It then uses psm2/hfi alone (set `transports` to "psm2" for psm2/shm as a fallback), and
 * samples its units every 0.1 s. Under ThreadSanitizer the test is skipped.
 */
void gateway_on_adapter(struct gateway *gateway, int units);
/* cluster_new, with that for each gateway. */
struct cluster cluster_on_adapter(const char *hostlist, int units);

/* These may be called at any time. An open context notices within 10 ms or so. */
void adapter_link(const struct gateway *gateway, int unit, bool up);
/* `name` is loss, stall, fecn, rate, capture, taken, snatch or credits. */
void adapter_switch(const struct gateway *gateway, int unit, const char *name, int value);

/* These are for before the gateway starts. Subnet 0 is the usual one. */
void adapter_contexts(const struct gateway *gateway, int unit, int count);
void adapter_subnet(const struct gateway *gateway, int unit, int subnet);
void adapter_mtu(const struct gateway *gateway, int unit, int bytes);

/*
 * A counter, summed for EVERY_UNIT: one in counts/, such as sdma_requests, tid_updates,
 * pio_packets, expected_bytes, eager_bytes or lost_packets, or one of the hardware's, such as
 * DcRcvBcn or port_xmit_data. It lags the traffic by 10 ms or so.
 */
int64_t adapter_count(const struct gateway *gateway, int unit, const char *name);
/* The path of a file in a unit's sysfs folder. */
char *adapter_file(const struct gateway *gateway, int unit, const char *name);

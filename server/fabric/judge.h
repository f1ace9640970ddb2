/* What is expected of a port, for findings and for the stored history alike. Any thread. */
#pragma once

#include "server/fabric/fabric.h"

/* The most errors that each counter may count in health_window. */
struct error_limits {
    uint64_t most[ERROR_COUNTER_COUNT]; /* UINT64_MAX if it is off */
};
/* The defaults, changed by the setting `error_limits`. */
bool error_limits_parse(const char *text, struct error_limits *limits, struct error *err);
/* What to do about the counters of that set, which has a bit for each and is not empty. */
const char *errors_remedy(unsigned counters);

/* Whether a glob of the comma list matches "unit/port", or the unit's name alone. */
bool port_is_listed(const char *globs, const char *unit, int port);
/* Whether the port is the fabric's: not ignored, and no Ethernet port beside a fabric or unused. */
bool port_is_fabric(const struct snapshot *snapshot, const struct port *port);
/* The same, and it is no spare without a cable. Only such a port has findings and a history. */
bool port_counts(const struct snapshot *snapshot, const struct unit *unit, const struct port *port);
/* Whether one of its ports counts, or none has been read. */
bool unit_counts(const struct snapshot *snapshot, const struct unit *unit);

struct rate_verdict {
    bool slow, narrow;
    double expected_gbps;
};
struct rate_verdict judge_rate(const struct snapshot *snapshot, const struct unit *unit,
                               const struct port *port);
/* The Gb/s of data that the unit's fastest link needs, if its way to the processor carries less. */
bool pci_is_short(const struct snapshot *snapshot, const struct unit *unit, double *needed_gbps);
bool unit_is_full(const struct unit *unit);
bool unit_is_hot(const struct unit *unit);

/* Whether a counter that matters stands at its ceiling, and no wider one gives the same figure. */
bool counter_is_blind(const struct port *port, const struct counter *counter);

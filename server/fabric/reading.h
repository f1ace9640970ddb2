/* Making the samples of a unit. Private to fabric/. */
#pragma once

#include "server/fabric/judge.h"
#include "server/fabric/sysfs.h"

#include <limits.h>

/* What sampling needs of the settings: a copy, since a thread that hangs outlives them. */
struct sampling {
    char class_path[PATH_MAX], dev_root[256];
    double interval, health_window, becn_threshold, wait_threshold;
    bool verbs_events;
    char ignore_ports[4096];
    struct error_limits error_limits;
    struct cca_options cca;
};

/* read_unit.c. Each returns a unit with one reference, or NULL if memory is short. */
struct unit *unit_unread(const char *name);
/* For sampling threads. Also NULL if the unit is gone. Unless `full`, keeps what seldom changes. */
struct unit *unit_read(const struct unit *before, const struct sampling *sampling, bool full);
const struct unit *unit_ref(const struct unit *unit);
void unit_unref(const struct unit *unit);

/* read_port.c: brings a port up to date. */
void port_read(const struct sysfs *folder, struct port *port, struct sweep sweep,
               struct cca_options cca);
/* Which of hfi1's hundreds of hardware counters are read at every sample. */
bool hfi_counter_watched(const char *name);

/* activity.c: works out the rates, congestion and recent troubles, and finds the link's events. */
struct link_events {
    size_t count;
    struct link_event items[2 * MOST_UNIT_PORTS + 1];
};
void unit_compare(struct unit *unit, const struct unit *before, const struct sampling *sampling,
                  struct link_events *events);

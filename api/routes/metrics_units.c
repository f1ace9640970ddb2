/* The metrics of units and ports. Where node_exporter has a series, ours has its name and labels.
 */
#include "api/routes/metrics.h"

#include "server/fabric/fabric.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A unit, or one of its ports, with its labels. */
struct source {
    const struct unit *unit;
    const struct port *port;
    struct labels labels;
};

struct sources {
    size_t count;
    struct source *items;
};

enum counter_kind {
    PLAIN,
    DATA,
    EXTENDED, /* in counters_ext/ */
    EXTENDED_DATA,
};

static const struct port_counter {
    const char *name, *file;
    enum counter_kind kind;
    const char *help;
} port_counters[] = {
    {"port_data_transmitted_bytes_total", "port_xmit_data", DATA, "Bytes sent."},
    {"port_data_received_bytes_total", "port_rcv_data", DATA, "Bytes received."},
    {"port_packets_transmitted_total", "port_xmit_packets", PLAIN, "Packets sent."},
    {"port_packets_received_total", "port_rcv_packets", PLAIN, "Packets received."},
    {"unicast_packets_transmitted_total", "unicast_xmit_packets", PLAIN, "Unicast packets sent."},
    {"unicast_packets_received_total", "unicast_rcv_packets", PLAIN, "Unicast packets received."},
    {"multicast_packets_transmitted_total", "multicast_xmit_packets", PLAIN,
     "Multicast packets sent."},
    {"multicast_packets_received_total", "multicast_rcv_packets", PLAIN,
     "Multicast packets received."},
    {"port_errors_received_total", "port_rcv_errors", PLAIN, "Packets that arrived damaged."},
    {"port_discards_transmitted_total", "port_xmit_discards", PLAIN, "Outgoing packets dropped."},
    {"port_discards_received_total", "port_rcv_discards", PLAIN, "Incoming packets dropped."},
    {"port_constraint_errors_transmitted_total", "port_xmit_constraint_errors", PLAIN,
     "Outgoing packets stopped by a partition or another filter."},
    {"port_constraint_errors_received_total", "port_rcv_constraint_errors", PLAIN,
     "Incoming packets stopped by a partition or another filter."},
    {"port_receive_remote_physical_errors_total", "port_rcv_remote_physical_errors", PLAIN,
     "Packets that an earlier hop had marked as bad."},
    {"port_receive_switch_relay_errors_total", "port_rcv_switch_relay_errors", PLAIN,
     "Packets that could not be forwarded."},
    {"link_downed_total", "link_downed", PLAIN, "Times that the link went down."},
    {"link_error_recovery_total", "link_error_recovery", PLAIN, "Times that the link retrained."},
    {"local_link_integrity_errors_total", "local_link_integrity_errors", PLAIN,
     "Times that physical errors passed their threshold."},
    {"excessive_buffer_overrun_errors_total", "excessive_buffer_overrun_errors", PLAIN,
     "Times that the receive buffer kept overrunning."},
    {"symbol_error_total", "symbol_error", PLAIN, "Symbol errors on the link's lanes."},
    {"vl15_dropped_total", "VL15_dropped", PLAIN, "Management packets dropped."},
    {"legacy_data_transmitted_bytes_total", "port_xmit_data_64", EXTENDED_DATA,
     "Bytes sent, by counters_ext."},
    {"legacy_data_received_bytes_total", "port_rcv_data_64", EXTENDED_DATA,
     "Bytes received, by counters_ext."},
    {"legacy_packets_transmitted_total", "port_xmit_packets_64", EXTENDED,
     "Packets sent, by counters_ext."},
    {"legacy_packets_received_total", "port_rcv_packets_64", EXTENDED,
     "Packets received, by counters_ext."},
    {"legacy_unicast_packets_transmitted_total", "port_unicast_xmit_packets", EXTENDED,
     "Unicast packets sent, by counters_ext."},
    {"legacy_unicast_packets_received_total", "port_unicast_rcv_packets", EXTENDED,
     "Unicast packets received, by counters_ext."},
    {"legacy_multicast_packets_transmitted_total", "port_multicast_xmit_packets", EXTENDED,
     "Multicast packets sent, by counters_ext."},
    {"legacy_multicast_packets_received_total", "port_multicast_rcv_packets", EXTENDED,
     "Multicast packets received, by counters_ext."},
};

static const struct {
    const char *port_name, *vl_name, *help;
} vl_counters[VL_COUNTER_COUNT] = {
    [VL_FECN_RECEIVED] = {"port_fecn_received_total", "vl_fecn_received_total",
                          "Packets that arrived marked by a congested switch."},
    [VL_BECN_RECEIVED] = {"port_becn_received_total", "vl_becn_received_total",
                          "Requests from receivers to slow down."},
    [VL_FECN_MARKED] = {"port_fecn_marked_total", "vl_fecn_marked_total",
                        "Packets that this port marked."},
    [VL_WAIT] = {"port_transmit_wait_total", "vl_transmit_wait_total",
                 "Ticks with data to send and no credit to send it."},
    [VL_BUBBLES] = {"port_bubbles_received_total", "vl_bubbles_received_total",
                    "Idle flits that arrived inside packets."},
    [VL_FLITS_SENT] = {"port_flits_transmitted_total", "vl_flits_transmitted_total", "Flits sent."},
};

static double value_of(const struct counter *counter)
{
    return counter ? (double)counter->value : NAN;
}

static double known(int value)
{
    return value == UNKNOWN ? NAN : (double)value;
}

/* Name, help, and the value for a source's `unit` and `port`. */
#define UNIT_SERIES(X)                                                                             \
    X("unit_active", "1 if one of the unit's ports is active.", unit->active)                      \
    X("unit_contexts", "User contexts of the unit.", known(unit->contexts))                        \
    X("unit_contexts_free", "User contexts that nobody holds.", known(unit->free_contexts))        \
    X("unit_temperature_celsius", "The chip's temperature.", unit->celsius.current)                \
    X("unit_temperature_high_celsius", "The chip's high limit.", unit->celsius.high)               \
    X("unit_pcie_transfers_per_second", "The PCIe link's speed.", 1e9 * unit->pci.speed_gts)       \
    X("unit_pcie_max_transfers_per_second", "The unit's top PCIe speed.",                          \
      1e9 * unit->pci_max.speed_gts)                                                               \
    X("unit_pcie_lanes", "The PCIe link's width.", known(unit->pci.width))                         \
    X("unit_pcie_max_lanes", "The unit's full PCIe width.", known(unit->pci_max.width))            \
    X("unit_sample_age_seconds", "The age of the unit's figures.", unit_age(unit))                 \
    X("unit_read_errors_total", "Reads of sysfs that failed.", (double)unit->read_errors)

#define PORT_SERIES(X)                                                                             \
    X("state_id", "The port's state: 1 down, 2 init, 3 armed, 4 active.", known(port->state))      \
    X("physical_state_id", "The link's state: 2 polling, 3 disabled, 5 up.",                       \
      known(port->phys_state))                                                                     \
    X("rate_bytes_per_second", "The link's rate.", port->rate_gbps * 125e6)                        \
    X("port_active", "1 if the port can carry traffic.", port->active)                             \
    X("port_lid", "The port's base LID.", known(port->lid))                                        \
    X("port_congested", "1 while the port is over a congestion threshold.", port->congested)       \
    X("cca_table_entries", "Entries of the fabric manager's congestion control table.",            \
      unit->hfi ? (double)port->cca.table.count : NAN)

#define NAME_AND_HELP(name, help, value) {name, help},
#define VALUE(name, help, value) value,

struct series {
    const char *name, *help;
};
static const struct series unit_series[] = {UNIT_SERIES(NAME_AND_HELP)};
static const struct series port_series[] = {PORT_SERIES(NAME_AND_HELP)};

static double series_value(const struct source *source, size_t index)
{
    const struct unit *unit = source->unit;
    const struct port *port = source->port;
    return port ? (double[]){PORT_SERIES(VALUE)}[index] : (double[]){UNIT_SERIES(VALUE)}[index];
}

static void write_series(struct exposition *text, struct sources sources,
                         const struct series *series, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        metric_family(text, series[i].name, series[i].help);
        for (size_t j = 0; j < sources.count; j++)
            metric_sample(text, sources.items[j].labels.text, series_value(&sources.items[j], i));
    }
}

static void write_info(struct exposition *text, struct sources units)
{
    metric_family(text, "info", "What the unit is. Always 1.");
    for (size_t i = 0; i < units.count; i++) {
        const struct unit *unit = units.items[i].unit;
        struct labels labels = {""};
        label_add(&labels, "board_id", unit->board_id);
        label_add(&labels, "device", unit->name);
        label_add(&labels, "firmware_version", unit->firmware);
        label_add(&labels, "hca_type", unit->hca_type);
        metric_sample(text, labels.text, 1);
    }
}

static void write_counter(struct exposition *text, struct sources ports,
                          const struct port_counter *row)
{
    bool extended = row->kind == EXTENDED || row->kind == EXTENDED_DATA;
    bool data = row->kind == DATA || row->kind == EXTENDED_DATA;
    metric_family(text, row->name, row->help);
    for (const struct source *each = ports.items; each < ports.items + ports.count; each++) {
        const struct counters *folder =
            extended ? &each->port->counters_ext : &each->port->counters;
        metric_sample(text, each->labels.text,
                      value_of(counter_find(folder, row->file)) *
                          (data ? unit_data_bytes(each->unit) : 1));
    }
}

/* hfi1 never fills port_xmit_wait, and counts its waits elsewhere. */
static void write_congestion(struct exposition *text, struct sources ports, enum vl_counter which)
{
    const struct source *end = ports.items + ports.count;
    metric_family(text, vl_counters[which].port_name, vl_counters[which].help);
    for (const struct source *each = ports.items; each < end; each++)
        metric_sample(text, each->labels.text,
                      value_of(which == VL_WAIT && !each->unit->hfi
                                   ? counter_find(&each->port->counters, "port_xmit_wait")
                                   : port_vl_counter(each->unit, each->port, which, ALL_VLS)));
    metric_family(text, vl_counters[which].vl_name, vl_counters[which].help);
    for (const struct source *each = ports.items; each < end; each++) {
        for (int vl = 0; each->unit->hfi && vl < VL_COUNT; vl++) {
            const struct counter *counter = port_vl_counter(each->unit, each->port, which, vl);
            char labels[sizeof each->labels.text + 16];
            if (!counter)
                continue;
            stpcpy(stpcpy(stpcpy(stpcpy(labels, each->labels.text), ",vl=\""), vl_names[vl]), "\"");
            metric_sample(text, labels, value_of(counter));
        }
    }
}

static void write_cca_mode(struct exposition *text, struct sources ports)
{
    metric_family(text, "cca_mode", "1 for the congestion control that libpsm2 will use.");
    for (const struct source *each = ports.items; each < ports.items + ports.count; each++) {
        for (enum cca_mode mode = 0; each->unit->hfi && mode <= CCA_DISABLED; mode++) {
            struct labels labels = each->labels;
            label_add(&labels, "mode", cca_mode_name(mode));
            metric_sample(text, labels.text, each->port->cca.mode == mode);
        }
    }
}

static void add_source(struct sources *sources, const struct unit *unit, const struct port *port)
{
    struct source *source = &sources->items[sources->count++];
    *source = (struct source){.unit = unit, .port = port};
    label_add(&source->labels, "device", unit->name);
    if (port) {
        char number[12];
        snprintf(number, sizeof number, "%d", port->number);
        label_add(&source->labels, "port", number);
    }
}

static void write_all_units(struct exposition *text, const struct snapshot *snapshot,
                            struct source *room)
{
    struct sources units = {0, room}, ports = {0, room + snapshot->unit_count};
    for (size_t i = 0; i < snapshot->unit_count; i++) {
        const struct unit *unit = snapshot->units[i];
        add_source(&units, unit, NULL);
        for (size_t j = 0; j < unit->port_count; j++)
            add_source(&ports, unit, &unit->ports[j]);
    }
    write_info(text, units);
    write_series(text, units, unit_series, COUNT_OF(unit_series));
    write_series(text, ports, port_series, COUNT_OF(port_series));
    for (size_t i = 0; i < COUNT_OF(port_counters); i++)
        write_counter(text, ports, &port_counters[i]);
    for (enum vl_counter which = 0; which < VL_COUNTER_COUNT; which++)
        write_congestion(text, ports, which);
    write_cca_mode(text, ports);
}

void metrics_of_units(struct exposition *text)
{
    const struct snapshot *snapshot = fabric_snapshot();
    size_t count = snapshot->unit_count;
    metric_family(text, "units", "RDMA devices on the node.");
    metric_sample(text, "", (double)count);
    for (size_t i = 0; i < snapshot->unit_count; i++)
        count += snapshot->units[i]->port_count;
    struct source *room = count ? malloc(count * sizeof *room) : NULL;
    if (room)
        write_all_units(text, snapshot, room);
    free(room);
    snapshot_release(snapshot);
}

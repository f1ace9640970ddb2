#include "server/fabric/judge.h"

#include "base/fields.h"
#include "server/fabric/neighbors.h"
#include "server/fabric/snapshots.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

enum {
    HFI_GBPS = 100,
    HFI_WIDTH = 4,
};

#define OFF UINT64_MAX
#define CABLE "These errors point to the cable: reseat or replace it, and try another switch port."
#define PKEY                                                                                       \
    "Constraint errors point to a wrong pkey, not to the cable: compare the job's with the "       \
    "port's partitions."

/* In the order of error_counter_names. The limits are those of opamon.conf, which lacks symbols. */
static const struct {
    uint64_t most;
    const char *remedy;
} errors[ERROR_COUNTER_COUNT] = {
    {1, CABLE},
    {1, CABLE},
    {OFF, CABLE},
    {OFF, CABLE},
    {1, "Overruns point to the link's flow control: bounce the port, and check that both ends "
        "agree on the MTU and the VLs."},
    {OFF, "These packets were damaged on another link: look for errors along the path."},
    {OFF, "Discards point to a blocked link, or to packets for a node that is down."},
    {10, PKEY},
    {10, PKEY},
};

/* Copies the next item of a comma list, trimmed. NULL at the list's end. */
static char *next_item(const char **list, char *item, size_t size)
{
    *list += strspn(*list, ", \t");
    int length = (int)strcspn(*list, ",");
    snprintf(item, size, "%.*s", length, *list);
    *list += length;
    return length ? text_trim(item) : NULL;
}

static bool set_limit(char *item, struct error_limits *limits, struct error *err)
{
    char names[512] = "", *value = item;
    const char *name = text_trim(strsep(&value, "="));
    for (size_t i = 0; i < ERROR_COUNTER_COUNT; i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s", i ? "|" : "",
                 error_counter_names[i]);
    int index = choice_index(names, name);
    if (index < 0)
        return choice_known(names, name, "counter", err);
    uint64_t *most = &limits->most[index];
    *most = OFF;
    value = value ? text_trim(value) : NULL;
    return (value && (!strcasecmp(value, "off") || parse_u64(value, most))) ||
           fail(err, STATUS_INVALID, "give a count or 'off', as in %s=10", name);
}

bool error_limits_parse(const char *text, struct error_limits *limits, struct error *err)
{
    for (size_t i = 0; i < ERROR_COUNTER_COUNT; i++)
        limits->most[i] = errors[i].most;
    for (char buffer[128], *item; (item = next_item(&text, buffer, sizeof buffer));)
        if (!set_limit(item, limits, err))
            return fail_within(err, "error_limits");
    return true;
}

const char *errors_remedy(unsigned counters)
{
    size_t first = 0;
    while (first < ERROR_COUNTER_COUNT - 1 && !(counters >> first & 1))
        first++;
    return errors[first].remedy;
}

bool port_is_listed(const char *globs, const char *unit, int port)
{
    char name[NAME_SIZE + 16];
    snprintf(name, sizeof name, "%s/%d", unit, port);
    for (char buffer[256], *glob; (glob = next_item(&globs, buffer, sizeof buffer));)
        if (!fnmatch(glob, name, 0) || !fnmatch(glob, unit, 0))
            return true;
    return false;
}

static bool is_ethernet(const struct port *port)
{
    return !strcasecmp(port->link_layer, "Ethernet");
}

bool port_is_fabric(const struct snapshot *snapshot, const struct port *port)
{
    if (port->ignored || !is_ethernet(port))
        return !port->ignored;
    for (size_t i = 0; i < snapshot->unit_count; i++) {
        const struct unit *unit = snapshot->units[i];
        for (const struct port *other = unit->ports; other < unit->ports + unit->port_count;
             other++)
            if (!other->ignored && !is_ethernet(other) && (unit->hfi || other->was_active))
                return false;
    }
    return port->was_active;
}

bool port_counts(const struct snapshot *snapshot, const struct unit *unit, const struct port *port)
{
    struct neighbor neighbor;
    return port_is_fabric(snapshot, port) &&
           (port->was_active || port->phys_state == PHYS_STATE_LINK_UP ||
            neighbor_of(unit->name, port->number, &neighbor) ||
            (port_is_needed(snapshot, unit, port) && !snapshot_had_link(snapshot)));
}

bool unit_counts(const struct snapshot *snapshot, const struct unit *unit)
{
    for (size_t i = 0; i < unit->port_count; i++)
        if (port_counts(snapshot, unit, &unit->ports[i]))
            return true;
    return !unit->port_count && !port_is_listed(fabric_settings()->ignore_ports, unit->name, 1);
}

static bool same_model(const struct unit *unit, const struct unit *other)
{
    return !strcmp(unit->driver, other->driver) && !strcmp(unit->board_id, other->board_id) &&
           !strcmp(unit->hca_type, other->hca_type);
}

/* Only widths are compared: two switches may well differ in the speed of a lane. */
static int twin_width(const struct snapshot *snapshot, const struct unit *own)
{
    int widest = own->hfi ? HFI_WIDTH : UNKNOWN;
    for (size_t i = 0; i < snapshot->unit_count; i++) {
        const struct unit *unit = snapshot->units[i];
        for (const struct port *port = unit->ports; port < unit->ports + unit->port_count; port++)
            if (port->active && !is_ethernet(port) && same_model(unit, own) && port->width > widest)
                widest = port->width;
    }
    return widest;
}

/* sysfs gives no port's top rate, so the site's word stands, or else what can be inferred. */
struct rate_verdict judge_rate(const struct snapshot *snapshot, const struct unit *unit,
                               const struct port *port)
{
    double stated = fabric_settings()->min_rate_gbps;
    int width = twin_width(snapshot, unit);
    bool narrow = !is_ethernet(port) && port->width != UNKNOWN && port->width < width;
    double inferred = unit->hfi ? HFI_GBPS : narrow ? port->rate_gbps / port->width * width : 0;
    double expected = fmax(port->best_rate_gbps, stated > 0 ? stated : inferred);
    return (struct rate_verdict){
        port->active && (port->rate_gbps < expected || (narrow && stated == 0)), narrow, expected};
}

bool pci_is_short(const struct snapshot *snapshot, const struct unit *unit, double *needed_gbps)
{
    *needed_gbps = 0;
    for (const struct port *port = unit->ports; port < unit->ports + unit->port_count; port++) {
        /* Up to QDR, the rate counts ten bits for each byte. */
        bool coded = !is_ethernet(port) && port->rate_gbps <= 10 * port->width;
        if (port_counts(snapshot, unit, port))
            *needed_gbps = fmax(*needed_gbps, port->best_rate_gbps * (coded ? 0.8 : 1));
    }
    return unit->pci_way.gbps < *needed_gbps;
}

bool unit_is_full(const struct unit *unit)
{
    return unit->free_contexts == 0 && unit->contexts != 0;
}

bool unit_is_hot(const struct unit *unit)
{
    return unit->celsius.current >= fmin(unit->celsius.high, unit->celsius.critical);
}

bool counter_is_blind(const struct port *port, const struct counter *counter)
{
    bool judged = strcmp(counter->name, "VL15_dropped") &&
                  strcmp(counter->name, "port_rcv_switch_relay_errors");
    return counter->known && counter->saturated && judged &&
           !port_wide_counter(port, counter->name);
}

#include "server/fabric/describe.h"

#include "base/clock.h"
#include "base/cpuset.h"
#include "server/fabric/judge.h"
#include "server/fabric/neighbors.h"

#include <arpa/inet.h>
#include <endian.h>
#include <math.h>

json_t *json_known_int(int value)
{
    return value == UNKNOWN ? json_null() : json_integer(value);
}

json_t *json_known_text(const char *text)
{
    return json_bytes(*text ? text : NULL);
}

json_t *json_measure(double value)
{
    if (!isfinite(value))
        return json_null();
    double rounded = round(value * 1000) / 1000;
    return rounded == floor(rounded) && fabs(rounded) < 0x1p53 ? json_integer((json_int_t)rounded)
                                                               : json_real(rounded);
}

json_t *json_count(uint64_t value)
{
    return value > INT64_MAX ? json_real((double)value) : json_integer((json_int_t)value);
}

void set_per_second(json_t *object, const char *name, json_t *value)
{
    char key[64];
    snprintf(key, sizeof key, "%s_per_second", name);
    json_object_set_new(object, key, value);
}

/* Adds the raw values as `key`, and the rates of the same counters to `rates`. */
static void add_counters(json_t *object, const char *key, const struct counters *counters,
                         json_t *rates)
{
    json_t *values = json_object();
    for (size_t i = 0; i < counters->count; i++) {
        const struct counter *counter = &counters->items[i];
        if (!counter->known)
            continue;
        json_object_set_new(values, counter->name, json_count(counter->value));
        json_object_set_new(rates, counter->name, json_measure(counter->rate));
    }
    json_object_set_new(object, key, values);
}

static json_t *describe_gids(const struct port *port)
{
    json_t *gids = json_array();
    for (size_t i = 0; i < port->gid_count; i++) {
        char text[INET6_ADDRSTRLEN];
        uint64_t halves[] = {htobe64(port->gids[i].prefix), htobe64(port->gids[i].guid)};
        json_array_append_new(gids, json_string(inet_ntop(AF_INET6, halves, text, sizeof text)));
    }
    return gids;
}

static json_t *describe_pkeys(const struct port *port)
{
    json_t *pkeys = json_array();
    for (size_t i = 0; i < port->pkey_count; i++)
        json_array_append_new(pkeys, json_hex(port->pkeys[i]));
    return pkeys;
}

static json_t *describe_map(const int *map, size_t count)
{
    json_t *values = json_array();
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        any |= map[i] != UNKNOWN;
        json_array_append_new(values, json_known_int(map[i]));
    }
    if (any)
        return values;
    json_decref(values);
    return json_null();
}

static json_t *describe_port(const struct snapshot *snapshot, const struct unit *unit,
                             const struct port *port)
{
    json_t *rates = json_object(), *counter_rates = json_object();
    for (size_t i = 0; i < RATE_COUNT; i++)
        set_per_second(rates, port_rate_names[i], json_measure(port->rates[i]));
    json_t *json = json_pack(
        "{si sb so so so so so so so so so so so so so so ss? sb so}", "number", port->number,
        "active", port->active, "state", json_known_text(port->state_name), "physical_state",
        json_known_text(port->phys_state_name), "link_layer", json_known_text(port->link_layer),
        "lid", json_known_int(port->lid), "lmc", json_known_int(port->lmc), "sm_lid",
        json_known_int(port->sm_lid), "sm_sl", json_known_int(port->sm_sl), "rate_gbps",
        json_measure(port->rate_gbps), "width", json_known_int(port->width), "gids",
        describe_gids(port), "pkeys", describe_pkeys(port), "sl_to_sc",
        describe_map(port->sl2sc, SL_COUNT), "sc_to_vl", describe_map(port->sc2vl, SC_COUNT),
        "vl_to_mtu", describe_map(port->vl2mtu, VL_COUNT), "cca_mode",
        unit->hfi ? cca_mode_name(port->cca.mode) : NULL, "congested", port->congested, "rates",
        rates);
    struct neighbor neighbor;
    neighbor_of(unit->name, port->number, &neighbor);
    json_object_set_new(json, "neighbor", neighbor_describe(&neighbor));
    json_object_set_new(json, "counts", json_boolean(port_counts(snapshot, unit, port)));
    add_counters(json, "counters", &port->counters, counter_rates);
    add_counters(json, "counters_ext", &port->counters_ext, counter_rates);
    add_counters(json, "hw_counters", &port->hw_counters, counter_rates);
    json_object_set_new(json, "counter_rates", counter_rates);
    return json;
}

json_t *describe_contexts(const struct unit *unit)
{
    return json_pack("{so so}", "total", json_known_int(unit->contexts), "free",
                     json_known_int(unit->free_contexts));
}

static json_t *describe_pci(const struct unit *unit)
{
    return json_pack("{so so so so so}", "address", json_known_text(unit->pci_address), "speed_gts",
                     json_measure(unit->pci.speed_gts), "width", json_known_int(unit->pci.width),
                     "max_speed_gts", json_measure(unit->pci_max.speed_gts), "max_width",
                     json_known_int(unit->pci_max.width));
}

static json_t *describe_identity(const struct unit *unit)
{
    return json_pack(
        "{so so so so so so so so so s{so so so so} so so so}", "driver",
        json_known_text(unit->driver), "guid", unit->guid ? json_hex(unit->guid) : json_null(),
        "description", json_known_text(unit->description), "hca_type",
        json_known_text(unit->hca_type), "board_id", json_known_text(unit->board_id),
        "board_version", json_known_text(unit->board_version), "serial",
        json_known_text(unit->serial), "hardware_revision",
        json_known_text(unit->hardware_revision), "firmware", json_known_text(unit->firmware),
        "temperature", "celsius", json_measure(unit->celsius.current), "low",
        json_measure(unit->celsius.low), "high", json_measure(unit->celsius.high), "critical",
        json_measure(unit->celsius.critical), "pci", describe_pci(unit), "numa_node",
        json_known_int(unit->numa_node), "cpus",
        CPU_COUNT(&unit->cpus) ? cpuset_to_json(&unit->cpus) : json_null());
}

json_t *describe_unit(const struct snapshot *snapshot, const struct unit *unit)
{
    struct error why_not;
    bool used = unit_is_used(snapshot, unit, &why_not);
    json_t *json = json_pack(
        "{so sb so sb sb so so so sb so so sb so so}", "name", json_bytes(unit->name), "hfi",
        unit->hfi, "number", json_known_int(unit->number), "active", unit->active, "used", used,
        "unused_reason", json_bytes(used ? NULL : why_not.detail), "contexts",
        describe_contexts(unit), "device_node", json_known_text(unit->device_node), "simulated",
        snapshot->simulated, "sampled_at", json_time(unit->sampled_at), "age_seconds",
        json_measure(unit->sampled_at != 0 ? unit_age(unit) : NAN), "stale", unit_is_stale(unit),
        "read_errors", json_count(unit->read_errors), "last_read_error",
        json_known_text(unit->read_error));
    json_object_update_new(json, describe_identity(unit));
    json_t *ports = json_array(), *counter_rates = json_object();
    for (size_t i = 0; i < unit->port_count; i++)
        json_array_append_new(ports, describe_port(snapshot, unit, &unit->ports[i]));
    json_object_set_new(json, "ports", ports);
    add_counters(json, "hw_counters", &unit->hw_counters, counter_rates);
    json_object_set_new(json, "counter_rates", counter_rates);
    return json;
}

static void add_contexts(double *sum, const struct unit *unit, int count)
{
    if (count != UNKNOWN)
        *sum = (isnan(*sum) ? 0 : *sum) + (unit->active ? count : 0);
}

json_t *describe_totals(const struct snapshot *snapshot)
{
    int active = 0;
    double contexts = NAN, free_contexts = NAN;
    for (size_t i = 0; i < snapshot->unit_count; i++) {
        const struct unit *unit = snapshot->units[i];
        active += unit->active;
        add_contexts(&contexts, unit, unit->contexts);
        add_contexts(&free_contexts, unit, unit->free_contexts);
    }
    return json_pack("{si si s{so so}}", "total", (int)snapshot->unit_count, "active", active,
                     "contexts", "total", json_measure(contexts), "free",
                     json_measure(free_contexts));
}

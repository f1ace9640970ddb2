/* A port's congestion control as the API shows it. */
#include "server/fabric/describe.h"

#include "base/clock.h"

#include <math.h>

static json_t *describe_entry(size_t index, uint16_t entry)
{
    return json_pack("{si si si sf}", "index", (int)index, "ipd", cca_ipd(entry), "divisor",
                     cca_divisor(entry), "rate_share",
                     cca_rate_share(cca_ipd(entry), cca_divisor(entry)));
}

static json_t *describe_levels(const struct port *port)
{
    const struct cca *cca = &port->cca;
    json_t *levels = json_array();
    for (unsigned sl = 0; cca->has_settings && sl < SL_COUNT; sl++) {
        const struct cca_level *level = &cca->settings.levels[sl];
        json_array_append_new(levels,
                              json_pack("{si sb si si si si so}", "sl", sl, "controlled",
                                        cca->settings.control_map >> sl & 1, "increase",
                                        level->increase, "timer_us", level->timer_us, "threshold",
                                        level->threshold, "min_index", level->min_index, "vl",
                                        json_known_int(port_sl_to_vl(port, sl))));
    }
    return levels;
}

/* Adds the counts and the rates of one VL, or of all. Returns whether any is known. */
static bool add_counters(json_t *json, const struct unit *unit, const struct port *port, int vl)
{
    bool any = false;
    for (enum vl_counter which = 0; which < VL_COUNTER_COUNT; which++) {
        const struct counter *counter = port_vl_counter(unit, port, which, vl);
        json_object_set_new(json, vl_counter_names[which],
                            counter ? json_count(counter->value) : json_null());
        set_per_second(json, vl_counter_names[which], json_measure(counter ? counter->rate : NAN));
        any |= counter != NULL;
    }
    return any;
}

static json_t *describe_lanes(const struct unit *unit, const struct port *port)
{
    json_t *lanes = json_array();
    for (int vl = 0; vl < VL_COUNT; vl++) {
        json_t *lane = json_pack("{si}", "vl", vl);
        if (add_counters(lane, unit, port, vl))
            json_array_append(lanes, lane);
        json_decref(lane);
    }
    return lanes;
}

json_t *describe_cca(const struct snapshot *snapshot, const struct unit *unit,
                     const struct port *port)
{
    const struct cca *cca = &port->cca;
    json_t *table = json_array(), *builtin = json_array(), *totals = json_object();
    for (size_t i = 0; i < cca->table.count; i++)
        json_array_append_new(table, describe_entry(i, cca->table.entries[i]));
    for (unsigned i = 0; i < CCA_BUILTIN_ENTRIES; i++)
        json_array_append_new(builtin, describe_entry(i, cca_builtin_entry(i)));
    add_counters(totals, unit, port, ALL_VLS);
    return json_pack(
        "{so si sb so sb ss ss sb so so so sb so so so so so}", "unit", json_bytes(unit->name),
        "port", port->number, "simulated", snapshot->simulated, "sampled_at",
        json_time(unit->sampled_at), "stale", unit_is_stale(unit), "mode", cca_mode_name(cca->mode),
        "reason", cca->reason, "prescan", false, "driver_prescan",
        cca->driver_prescan == UNKNOWN ? json_null() : json_boolean(cca->driver_prescan),
        "control_map", cca->has_settings ? json_hex(cca->settings.control_map) : json_null(),
        "port_control", cca->has_settings ? json_hex(cca->settings.port_control) : json_null(),
        "congested", port->congested, "totals", totals, "virtual_lanes", describe_lanes(unit, port),
        "service_levels", describe_levels(port), "table", table, "builtin_table", builtin);
}

/* Which units lanes may use, and why not the others. */
#include "server/fabric/rails.h"

#include "server/fabric/snapshots.h"

#include <errno.h>
#include <string.h>

static bool is_chosen(const struct unit *unit)
{
    int64_t wanted = fabric_settings()->hfi_unit;
    return wanted < 0 || unit->number == wanted;
}

static const struct port *lane_port(const struct unit *unit)
{
    return unit_port(unit, (int)fabric_settings()->hfi_port);
}

static bool link_is_up(const struct unit *unit, const struct port *port, struct error *err)
{
    if (port->active)
        return true;
    const char *remedy = port->phys_state != PHYS_STATE_LINK_UP
                             ? "check the cable and the switch port"
                             : "check that a subnet manager runs";
    return fail(err, STATUS_UNAVAILABLE, "the link of %s port %d is down (%s, %s%s): %s",
                unit->name, port->number, *port->state_name ? port->state_name : "state unknown",
                *port->phys_state_name ? port->phys_state_name : "physical state unknown",
                unit->hfi && port->lid == 0 ? ", no LID" : "", remedy);
}

bool unit_node_opens(const struct unit *unit, struct error *err)
{
    if (unit->device_error == ENOENT)
        return fail(err, STATUS_NO_TRANSPORT,
                    "%s is in sysfs but %s is absent: in a container, map it with --device %s",
                    unit->name, unit->device_node, unit->device_node);
    return !unit->device_error ||
           fail(err, STATUS_PERMISSION,
                "%s cannot be opened (%s): let the gateway's user read and write it, with a udev "
                "rule that sets MODE=\"0666\"",
                unit->device_node, strerror(unit->device_error));
}

static bool can_be_used(const struct unit *unit, struct error *err)
{
    const struct settings *settings = fabric_settings();
    if (!unit->hfi)
        return fail(err, STATUS_NO_TRANSPORT,
                    "%s is not an hfi1 unit, so only the ofi transport can use it", unit->name);
    if (unit->number == UNKNOWN)
        return fail(err, STATUS_NO_TRANSPORT,
                    "udev has renamed %s, and libpsm2 finds only units named hfi1_N: set "
                    "NAME_KERNEL in 60-rdma-persistent-naming.rules",
                    unit->name);
    if (!is_chosen(unit))
        return fail(err, STATUS_NO_TRANSPORT, "hfi_unit is %d, which leaves out %s",
                    (int)settings->hfi_unit, unit->name);
    if (unit->sampled_at == 0)
        return fail(err, STATUS_UNAVAILABLE, "%s has not answered a read yet", unit->name);
    const struct port *port = lane_port(unit);
    if (!port)
        return fail(err, STATUS_NO_TRANSPORT, "%s has no port %d: check hfi_port", unit->name,
                    settings->hfi_port ? (int)settings->hfi_port : 1);
    if (!link_is_up(unit, port, err) || !unit_node_opens(unit, err))
        return false;
    return port->lid != UNKNOWN ||
           fail(err, STATUS_NO_TRANSPORT, "the LID of %s cannot be read, and libpsm2 needs it",
                unit->name);
}

static bool is_rail(const struct snapshot *snapshot, const struct unit *unit, struct error *err)
{
    if (!can_be_used(unit, err))
        return false;
    struct error ignored;
    for (size_t i = 0; fabric_settings()->multirail && snapshot->units[i] != unit; i++)
        if (can_be_used(snapshot->units[i], &ignored))
            return fail(err, STATUS_NO_TRANSPORT,
                        "with multirail, lanes open on %s and libpsm2 stripes over %s by itself",
                        snapshot->units[i]->name, unit->name);
    return true;
}

/* libibverbs cannot open the units of a simulated tree. */
bool fabric_has_verbs(struct error *why_not)
{
    const struct snapshot *snapshot = fabric_snapshot();
    bool found = false;
    error_set(why_not, STATUS_NOT_FOUND, "no RDMA device is active");
    for (size_t i = 0; !snapshot->simulated && i < snapshot->unit_count; i++) {
        const struct unit *unit = snapshot->units[i];
        found |= unit->active;
        for (size_t k = 0; k < unit->port_count; k++)
            if (unit->ports[k].was_active)
                link_is_up(unit, &unit->ports[k], why_not);
    }
    snapshot_release(snapshot);
    return found;
}

static bool verbs_is_allowed(void)
{
    const struct settings *settings = fabric_settings();
    if (!*settings->ofi_provider)
        return filter_passes(settings->transports, "ofi/verbs");
    return text_starts(settings->ofi_provider, "verbs") &&
           filter_passes(settings->transports, "ofi");
}

bool unit_is_used(const struct snapshot *snapshot, const struct unit *unit, struct error *why_not)
{
    const char *transports = fabric_settings()->transports;
    if (!unit->hfi && unit->active && !snapshot->simulated && verbs_is_allowed())
        return unit_node_opens(unit, why_not);
    return is_rail(snapshot, unit, why_not) &&
           (filter_passes(transports, "psm2/hfi") ||
            fail(why_not, STATUS_NO_TRANSPORT, "transports is '%s', which leaves out psm2/hfi",
                 transports));
}

static bool has_hfi(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->unit_count; i++)
        if (snapshot->units[i]->hfi)
            return true;
    return false;
}

static struct rail rail_of(const struct unit *unit)
{
    const struct port *port = lane_port(unit);
    return (struct rail){.unit = unit->number,
                         .subnet = port->gid_count ? port->gids[0].prefix : 0,
                         .contexts = unit->contexts,
                         .free_contexts = unit->free_contexts,
                         .sampled_at = unit->sampled_mono,
                         .cpus = unit->cpus};
}

size_t fabric_rails(struct rail rails[MOST_RAILS], struct error *why_not_more)
{
    const struct settings *settings = fabric_settings();
    const struct snapshot *snapshot = fabric_snapshot();
    size_t count = 0;
    bool explained = false;
    if (has_hfi(snapshot))
        error_set(why_not_more, STATUS_NO_TRANSPORT, "hfi_unit is %d, and there is no hfi1_%d",
                  (int)settings->hfi_unit, (int)settings->hfi_unit);
    else
        error_set(why_not_more, STATUS_NOT_FOUND, "there is no hfi1 unit in %s/class/infiniband",
                  settings->sysfs_root);
    for (size_t i = 0; i < snapshot->unit_count && count < MOST_RAILS; i++) {
        const struct unit *unit = snapshot->units[i];
        struct error err;
        if (is_rail(snapshot, unit, &err)) {
            rails[count++] = rail_of(unit);
        } else if (unit->hfi && is_chosen(unit) && why_not_more->code != STATUS_UNAVAILABLE &&
                   (!explained || err.code == STATUS_UNAVAILABLE)) {
            error_set(why_not_more, err.code == STATUS_UNAVAILABLE ? err.code : STATUS_NO_TRANSPORT,
                      "%s", err.detail);
            explained = true;
        }
    }
    snapshot_release(snapshot);
    return count;
}

bool fabric_link_holds(int number, struct error *err)
{
    const struct snapshot *snapshot = fabric_snapshot();
    bool holds = true;
    for (size_t i = 0; i < snapshot->unit_count; i++) {
        const struct unit *unit = snapshot->units[i];
        const struct port *port = unit->number == number ? lane_port(unit) : NULL;
        if (port && port->state != UNKNOWN)
            holds = link_is_up(unit, port, err);
    }
    snapshot_release(snapshot);
    return holds;
}

bool fabric_congested(int number)
{
    const struct settings *settings = fabric_settings();
    if (!settings->congestion_backoff ||
        (number < 0 && settings->origins[SETTING_congestion_backoff] == ORIGIN_DEFAULT))
        return false;
    const struct snapshot *snapshot = fabric_snapshot();
    bool congested = false;
    for (size_t i = 0; i < snapshot->unit_count; i++) {
        const struct unit *unit = snapshot->units[i];
        if ((number >= 0 && unit->number != number) || unit_is_stale(unit))
            continue;
        for (size_t j = 0; j < unit->port_count; j++)
            congested |= unit->ports[j].congested;
    }
    snapshot_release(snapshot);
    return congested;
}

bool port_is_needed(const struct snapshot *snapshot, const struct unit *unit,
                    const struct port *port)
{
    return port_is_fabric(snapshot, port) && (!has_hfi(snapshot) || (unit->hfi && is_chosen(unit)));
}

bool snapshot_had_link(const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->unit_count; i++) {
        const struct unit *unit = snapshot->units[i];
        for (const struct port *port = unit->ports; port < unit->ports + unit->port_count; port++)
            if (port->was_active && port_is_needed(snapshot, unit, port))
                return true;
    }
    return false;
}

/* A port that has never been up, beside one that has, is taken for a spare without a cable. */
bool snapshot_links_up(const struct snapshot *snapshot, struct error *err)
{
    bool had_link = snapshot_had_link(snapshot);
    for (size_t i = 0; i < snapshot->unit_count; i++) {
        const struct unit *unit = snapshot->units[i];
        for (const struct port *port = unit->ports; port < unit->ports + unit->port_count; port++)
            if ((port->was_active || !had_link) && port_is_needed(snapshot, unit, port) &&
                !link_is_up(unit, port, err))
                return false;
    }
    return true;
}

#include "server/names/source.h"

#include "base/fields.h"
#include "server/fabric/fabric.h"
#include "server/names/names.h"
#include "server/names/service.h"
#include "server/peers/peers.h"

#include <string.h>

enum {
    ANY_UNIT = -1,
    ANY_PORT = 0
};

static bool port_is_usable(const struct unit *unit, int number, struct error *err)
{
    const struct port *port = unit_port(unit, number);
    if (!port)
        return fail(err, STATUS_NOT_FOUND, "%s on %s has no port %d", unit->name, peers_self(),
                    number);
    return port->active ||
           fail(err, STATUS_UNAVAILABLE, "port %d of %s on %s is not active: see psmgate units %s",
                port->number, unit->name, peers_self(), unit->name);
}

static const struct unit *choose_unit(const struct snapshot *snapshot, int number, int port,
                                      struct error *err)
{
    if (number == ANY_UNIT)
        fail(err, STATUS_NOT_FOUND, "%s has no hfi1 unit", peers_self());
    else
        fail(err, STATUS_NOT_FOUND, "%s has no unit hfi1_%d: see psmgate units", peers_self(),
             number);
    for (size_t i = 0; i < snapshot->unit_count; i++) {
        const struct unit *unit = snapshot->units[i];
        if (unit->number != UNKNOWN && (number == ANY_UNIT || number == unit->number) &&
            port_is_usable(unit, port, err))
            return unit;
    }
    return NULL;
}

static json_t *describe(const struct unit *unit, int port, int32_t service, bool simulated)
{
    char address[ADDRESS_SIZE];
    psm_address_format(
        psm_address_source(unit ? unit->number : ANY_UNIT, (unsigned)port, (uint32_t)service),
        address);
    int lid = unit ? unit_port(unit, port)->lid : UNKNOWN;
    return json_pack("{ss so ss ss so ss? so so ss? sb}", "address", address, "service",
                     service ? json_integer(service) : json_null(), "node", peers_self(), "type",
                     "source", "unit", unit ? json_integer(unit->number) : json_null(), "unit_name",
                     unit ? unit->name : NULL, "port", port ? json_integer(port) : json_null(),
                     "lid", lid == UNKNOWN ? json_null() : json_integer(lid), "pci_address",
                     unit && *unit->pci_address ? unit->pci_address : NULL, "simulated", simulated);
}

void source_check(json_t *args, struct callback callback)
{
    int number = (int)int_at(args, "unit"), port = (int)int_at(args, "port");
    struct error err;
    const struct snapshot *snapshot = fabric_snapshot();
    const struct unit *unit = choose_unit(snapshot, number, port, &err);
    if (unit)
        callback_ok(callback, describe(number == ANY_UNIT ? NULL : unit, port,
                                       (int32_t)int_at(args, "service"), snapshot->simulated));
    else
        callback_error(callback, &err);
    snapshot_release(snapshot);
}

static bool take_number(char **rest, int64_t min, int64_t max, int64_t *value)
{
    const char *text = strsep(rest, ":");
    return !text || !*text || (parse_int(text, value) && *value >= min && *value <= max);
}

void names_resolve_source(const char *source, int32_t service, struct callback callback)
{
    char copy[2 * NAME_SIZE];
    bool fits = (size_t)COPY_TEXT(copy, source) < sizeof copy;
    char *rest = text_trim(copy);
    const char *node = strsep(&rest, ":");
    int64_t unit = ANY_UNIT, port = ANY_PORT;
    struct error err;
    if (!*node || !strcmp(node, "localhost") || !strcmp(node, "127.0.0.1"))
        node = peers_self();
    if (!fits || !take_number(&rest, ANY_UNIT, INT8_MAX, &unit) ||
        !take_number(&rest, ANY_PORT, UINT8_MAX, &port) || rest)
        callback_fail(callback, STATUS_INVALID,
                      "'%.100s' is not a source address: write host:unit:port, with a unit from 0 "
                      "(-1 for any) and a port from 1 (0 for any)",
                      source);
    else if (!peers_check(node, &err))
        callback_error(callback, &err);
    else
        peers_call(
            node, "names.source",
            json_pack("{si si si}", "unit", (int)unit, "port", (int)port, "service", service),
            ASK_TIMEOUT, callback);
}

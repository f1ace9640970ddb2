/* Routes about the node's units and their health. */
#include "api/routes/metrics.h"
#include "api/routes/routes.h"
#include "base/fields.h"
#include "server/doctor/doctor.h"
#include "server/fabric/describe.h"
#include "server/fabric/holders.h"
#include "server/fabric/link_log.h"
#include "server/fabric/rings.h"
#include "server/history/history.h"

#define HISTORY_SPANS "hour|day|week" /* those of the rings, then the stored one */

enum {
    DEFAULT_EVENTS = 100,
    LARGEST_PAGE = 1000
};

/* These two reply with the error themselves. */
static const struct unit *find_unit(struct request *request, const struct snapshot *snapshot)
{
    const char *name = request_param(request, 0);
    const struct unit *unit = snapshot_unit(snapshot, name);
    if (!unit)
        reply_fail(request, STATUS_NOT_FOUND, "there is no unit '%s': GET /v1/units lists them",
                   name);
    return unit;
}

static const struct port *find_port(struct request *request, const struct unit *unit)
{
    const char *text = request_param(request, 1);
    int64_t number;
    const struct port *port = parse_int(text, &number) && number > 0 && number <= UINT8_MAX
                                  ? unit_port(unit, (int)number)
                                  : NULL;
    if (!port)
        reply_fail(request, STATUS_NOT_FOUND, "%s has no port '%s': it has %zu, numbered from 1",
                   unit->name, text, unit->port_count);
    return port;
}

static void list_units(struct request *request)
{
    int64_t limit = MOST_UNITS, first = 0;
    if (!query_int(request, "limit", 1, LARGEST_PAGE, &limit) ||
        !query_int(request, "cursor", 0, INT32_MAX, &first))
        return;
    const struct snapshot *snapshot = fabric_snapshot();
    size_t end = (size_t)(first + limit);
    json_t *units = json_array();
    for (size_t i = (size_t)first; i < end && i < snapshot->unit_count; i++)
        json_array_append_new(units, describe_unit(snapshot, snapshot->units[i]));
    reply_json(request, MHD_HTTP_OK,
               json_pack("{sb so so so}", "simulated", snapshot->simulated, "totals",
                         describe_totals(snapshot), "units", units, "next_cursor",
                         end < snapshot->unit_count ? json_sprintf("%zu", end) : json_null()));
    snapshot_release(snapshot);
}

static void get_unit(struct request *request)
{
    const struct snapshot *snapshot = fabric_snapshot();
    const struct unit *unit = find_unit(request, snapshot);
    if (unit)
        reply_json(request, MHD_HTTP_OK, describe_unit(snapshot, unit));
    snapshot_release(snapshot);
}

static void get_contexts(struct request *request)
{
    const struct snapshot *snapshot = fabric_snapshot();
    const struct unit *unit = find_unit(request, snapshot);
    if (unit)
        holders_describe(unit->name, reply_callback(request));
    snapshot_release(snapshot);
}

static void get_cca(struct request *request)
{
    const struct snapshot *snapshot = fabric_snapshot();
    const struct unit *unit = find_unit(request, snapshot);
    const struct port *port = unit ? find_port(request, unit) : NULL;
    if (port && unit->hfi)
        reply_json(request, MHD_HTTP_OK, describe_cca(snapshot, unit, port));
    else if (port)
        reply_fail(request, STATUS_NOT_FOUND,
                   "%s is not an hfi1 unit, and only those have PSM2's congestion control",
                   unit->name);
    snapshot_release(snapshot);
}

static void get_history(struct request *request)
{
    const char *span = request_query(request, "span");
    struct error err;
    if (span && !choice_known(HISTORY_SPANS, span, "span", &err)) {
        reply_error(request, &err);
        return;
    }
    const struct snapshot *snapshot = fabric_snapshot();
    const struct unit *unit = find_unit(request, snapshot);
    const struct port *port = unit ? find_port(request, unit) : NULL;
    if (port && span && choice_index(HISTORY_SPANS, span) == SPAN_COUNT) {
        history_week(unit->name, port->number, reply_callback(request));
    } else if (port) {
        json_t *body = json_pack("{so si sb}", "unit", json_bytes(unit->name), "port", port->number,
                                 "simulated", snapshot->simulated);
        json_object_update_new(body,
                               rings_describe(unit->name, port->number,
                                              span ? choice_index(HISTORY_SPANS, span) : SPAN_HOUR,
                                              api_settings()->history_step));
        reply_json(request, MHD_HTTP_OK, body);
    }
    snapshot_release(snapshot);
}

static void list_link_events(struct request *request)
{
    int64_t limit = DEFAULT_EVENTS, cursor = INT64_MAX;
    if (query_int(request, "limit", 1, LARGEST_PAGE, &limit) &&
        query_int(request, "cursor", 0, INT64_MAX, &cursor))
        link_log_page(request_query(request, "unit"), cursor, limit, reply_callback(request));
}

static void get_findings(struct request *request)
{
    reply_json(request, MHD_HTTP_OK, doctor_health());
}

static void get_doctor(struct request *request)
{
    doctor_examine(request_query(request, "peer"), request_may(request, ACCESS_READ),
                   reply_callback(request));
}

const struct route fabric_routes[] = {
    {"GET", "/v1/units", ACCESS_STATUS, .handle = list_units, .query = "limit|cursor"},
    {"GET", "/v1/units/{name}", ACCESS_STATUS, .handle = get_unit},
    {"GET", "/v1/units/{name}/contexts", ACCESS_READ, .handle = get_contexts},
    {"GET", "/v1/units/{name}/ports/{n}/cca", ACCESS_STATUS, .handle = get_cca},
    {"GET", "/v1/units/{name}/ports/{n}/history", ACCESS_STATUS, .handle = get_history,
     .query = "span"},
    {"GET", "/v1/link-events", ACCESS_STATUS, .handle = list_link_events,
     .query = "unit|limit|cursor"},
    {"GET", "/v1/health", ACCESS_STATUS, .handle = get_findings},
    {"GET", "/v1/doctor", ACCESS_STATUS, .handle = get_doctor, .query = "peer"},
    {"GET", "/metrics", ACCESS_STATUS, .handle = get_metrics},
    {0},
};

void describe_fabric(json_t *node)
{
    const struct snapshot *snapshot = fabric_snapshot();
    json_object_set_new(node, "units", describe_totals(snapshot));
    snapshot_release(snapshot);
}

bool fabric_is_ready(struct error *err)
{
    const struct snapshot *snapshot = fabric_snapshot();
    bool ready = snapshot_links_up(snapshot, err);
    snapshot_release(snapshot);
    return ready;
}

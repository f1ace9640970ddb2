#include "server/paths/finder.h"

#include "server/fabric/fabric.h"
#include "server/paths/cache/cache.h"
#include "server/paths/cache/describe.h"
#include "server/paths/cache/lookup.h"
#include "server/paths/common/hosts.h"
#include "server/paths/paths.h"
#include "server/paths/report.h"
#include "server/peers/peers.h"

/* A derived path rests on the peer's LID, which can change; the SA's only on its GID. */
static const double lid_max_age = 1;

struct finder {
    struct lookup lookup;
    struct path_query query;
    struct callback callback;
    json_t *warnings;
    bool to_peer;                   /* `dest` is this node's name or a peer's */
    struct destination destination; /* otherwise */
    struct error sa_failure;        /* why the paths are derived after all */
    bool canvassed;
};

static void derive(struct finder *finder);

static void finish(struct finder *finder, json_t *result, const struct error *err)
{
    struct callback callback = finder->callback;
    query_free(&finder->query);
    json_decref(finder->warnings);
    free(finder);
    if (err)
        callback_error(callback, err);
    else
        callback_ok(callback, result);
}

/* ---- The source port ---- */

/* The query's `unit`, else the setting `hfi_unit`, else "". */
static const char *named_unit(const struct path_query *query, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "hfi1_%d", (int)query->settings.hfi_unit);
    return *query->unit || query->settings.hfi_unit < 0 ? query->unit : name;
}

static bool has_lid(const struct port *port)
{
    return port && port->active && port->lid > 0 && port->lid <= LAST_UNICAST_LID;
}

static const struct port *port_of(const struct unit *unit, const struct path_query *query)
{
    return unit_port(unit, query->port < 0 ? (int)query->settings.hfi_port : (int)query->port);
}

static const struct unit *first_active_unit(const struct snapshot *snapshot,
                                            const struct path_query *query)
{
    const struct unit *best = NULL;
    for (size_t i = 0; i < snapshot->unit_count; i++) {
        const struct unit *unit = snapshot->units[i];
        if (has_lid(port_of(unit, query)) && (!best || (unit->hfi && !best->hfi)))
            best = unit;
    }
    return best;
}

static const struct unit *sampled_unit(const struct snapshot *snapshot,
                                       const struct path_query *query, struct error *err)
{
    char buffer[NAME_SIZE];
    const char *name = named_unit(query, buffer);
    const struct unit *unit =
        *name ? snapshot_unit(snapshot, name) : first_active_unit(snapshot, query);
    const struct port *port = unit ? port_of(unit, query) : NULL;
    if (has_lid(port))
        return unit;
    if (port)
        error_set(
            err, STATUS_UNAVAILABLE,
            "%s port %d is not active, so no path starts there: check its link and the subnet "
            "manager",
            name, port->number);
    else if (unit)
        error_set(err, STATUS_NOT_FOUND, "%s has no such port", name);
    else if (*name)
        error_set(err, STATUS_NOT_FOUND, "this node has no unit '%s'", name);
    else if (query->port > 0)
        error_set(err, STATUS_NOT_FOUND, "no unit has an active port %d", (int)query->port);
    else
        error_set(err, STATUS_UNAVAILABLE,
                  "this node has no active Omni-Path or InfiniBand port with a LID, so no path "
                  "starts here");
    return NULL;
}

/* PSM2's own fabric comes before another, even if its SA cannot be asked. */
static int source_rank(const struct source *source, const struct finder *finder)
{
    const struct port_facts *port = &source->port;
    return 8 * port->active + 4 * gid_on_subnet(finder->destination.gid, port->gid.prefix) +
           2 * port->omni_path + (source->client != NULL);
}

static struct source *choose_source(const struct finder *finder, struct error *err)
{
    char buffer[NAME_SIZE];
    const char *name = named_unit(&finder->query, buffer);
    struct source *best = NULL, *source;
    for (size_t i = 0; (source = cache_source(i)); i++)
        if ((!*name || !strcmp(name, source->port.unit)) &&
            (finder->query.port < 0 || finder->query.port == source->port.number) &&
            (!best || source_rank(source, finder) > source_rank(best, finder)))
            best = source;
    if (best && best->client)
        return best;
    if (best)
        *err = best->trouble;
    else if (cache_usable(err))
        error_set(err, STATUS_NOT_FOUND, "this node has no such unit and port");
    return NULL;
}

static struct address_entry entry_of_source(const struct source *source)
{
    struct address_entry entry = {
        .lid = source->port.lid, .lmc = source->port.lmc, .gid = source->port.gid};
    COPY_TEXT(entry.unit, source->port.unit);
    return entry;
}

static struct address_entry entry_of_node(const struct source *source, const struct node *node)
{
    struct address_entry entry = {.lid = node->record.lid,
                                  .gid = {source->port.gid.prefix, node->record.guid}};
    COPY_TEXT(entry.description, node->record.description);
    return entry;
}

/* ---- From the SA ---- */

static void name_peer(const struct finder *finder, struct address_entry *to)
{
    struct address_entry known;
    struct error err;
    char host[DESCRIPTION_SIZE];
    snprintf(host, sizeof host, "%.*s", (int)host_length(to->description), to->description);
    if (finder->to_peer)
        COPY_TEXT(to->node, finder->query.dest);
    else if (addresses_match(&(struct destination){.gid = to->gid}, to->gid.prefix, &known))
        COPY_TEXT(to->node, known.node);
    else if (peers_check(host, &err))
        COPY_TEXT(to->node, host);
}

static json_t *report_records(const struct finder *finder)
{
    const struct lookup *lookup = &finder->lookup;
    const struct source *source = lookup->source;
    const struct snapshot *snapshot = fabric_snapshot();
    const struct unit *unit = snapshot_unit(snapshot, source->port.unit);
    struct report report = {
        .query = &finder->query,
        .warnings = finder->warnings,
        .simulated = snapshot->simulated || text_starts(source->port.unit, "ibsim"),
        .from = entry_of_source(source),
        .to = entry_of_node(source, lookup->node),
        .port_number = source->port.number,
        .rate_gbps = source->port.rate_gbps,
        .port = unit ? unit_port(unit, source->port.number) : NULL,
        .group = lookup->group,
        .virtual_fabric =
            fabric_name(source, lookup->key.service_id, be16toh(lookup->group->records->pkey)),
        .stale = source->state == SOURCE_STALE,
    };
    name_peer(finder, &report.to);
    if (report.stale)
        report_warn(finder->warnings, "%s", source->trouble.detail);
    json_t *json = report_json(&report);
    snapshot_release(snapshot);
    counter_add(COUNTER_ANSWERS_SA, 1);
    return json;
}

static void sa_failed(struct finder *finder, const struct error *err)
{
    bool is_verdict = err->code == STATUS_NOT_FOUND || err->code == STATUS_CONFLICT ||
                      err->code == STATUS_STOPPING;
    if (is_verdict || finder->query.settings.path_resolution == RESOLUTION_SA) {
        finish(finder, NULL, err);
        return;
    }
    finder->sa_failure = *err;
    report_warn(finder->warnings, "derived, since %s", err->detail);
    derive(finder);
}

static void looked_up(struct lookup *lookup, const struct error *err)
{
    struct finder *finder = (struct finder *)lookup;
    if (err)
        sa_failed(finder, err);
    else
        finish(finder, report_records(finder), NULL);
}

/* A peer that cannot be asked may still be on the subnet, under its name. */
static struct destination destination_of_peer(const struct finder *finder)
{
    struct address_entry from = entry_of_source(finder->lookup.source), to;
    struct destination destination = {0};
    struct error err;
    if (!addresses_of_node(finder->query.dest, &from, &to, &err))
        COPY_TEXT(destination.name, finder->query.dest);
    else if (to.gid.guid)
        destination.gid = to.gid;
    else
        destination.lid = to.lid;
    return destination;
}

static void look_up(void *arg, json_t *result, const struct error *err)
{
    (void)result;
    struct finder *finder = arg;
    if (err) {
        finish(finder, NULL, err);
        return;
    }
    struct lookup *lookup = &finder->lookup;
    const struct settings *settings = &finder->query.settings;
    lookup->destination = finder->to_peer ? destination_of_peer(finder) : finder->destination;
    lookup->key = services_key_of(cache_services(), settings);
    lookup->hurry =
        settings->path_resolution == RESOLUTION_AUTO && lookup->source->state == SOURCE_STALE;
    lookup->done = looked_up;
    lookup_start(lookup);
}

/* ---- Derived ---- */

static bool cached_address(const struct finder *finder, const struct report *report,
                           struct address_entry *to)
{
    struct destination wanted = finder->destination;
    struct error err;
    if (finder->to_peer)
        COPY_TEXT(wanted.name, finder->query.dest);
    const struct source *source;
    for (size_t i = 0; (source = cache_source(i)); i++) {
        if (strcmp(source->port.unit, report->from.unit) ||
            source->port.number != report->port_number ||
            !gid_on_subnet(wanted.gid, source->port.gid.prefix))
            continue;
        const struct node *node = table_find(&source->table, &wanted, &err);
        if (node) {
            *to = entry_of_node(source, node);
            name_peer(finder, to);
            return true;
        }
    }
    return false;
}

static void warn_if_away(const struct finder *finder, const char *node)
{
    struct error err;
    if (!addresses_are_current(node, &err))
        report_warn(finder->warnings, "the LID of %s is the last that was heard, since %s", node,
                    err.detail);
}

static bool peer_address(const struct finder *finder, struct report *report, struct error *err)
{
    if (!addresses_of_node(finder->query.dest, &report->from, &report->to, err))
        return false;
    warn_if_away(finder, finder->query.dest);
    return true;
}

static bool derived_address(const struct finder *finder, struct report *report, struct error *err)
{
    const struct destination *wanted = &finder->destination;
    if (finder->to_peer)
        return peer_address(finder, report, err) || cached_address(finder, report, &report->to);
    if (cached_address(finder, report, &report->to))
        return true;
    if (addresses_match(wanted, report->from.gid.prefix, &report->to)) {
        warn_if_away(finder, report->to.node);
        return true;
    }
    if (wanted->lid) {
        report->to.lid = (uint16_t)(wanted->lid >> report->from.lmc << report->from.lmc);
        if (!report->to.lid)
            report->to.lid = wanted->lid;
        if (report->to.lid != wanted->lid)
            report_warn(finder->warnings, "with LMC %u, LID %u belongs to the port at base LID %u",
                        report->from.lmc, wanted->lid, report->to.lid);
        return true;
    }
    char text[100];
    *err = finder->sa_failure;
    return !err->code &&
           fail(err, STATUS_NOT_FOUND,
                "no peer has %s, and no SA is there to ask: give a peer's name or a LID",
                destination_text(wanted, text, sizeof text));
}

static bool set_source(struct report *report, const struct snapshot *snapshot, struct error *err)
{
    const struct unit *unit = sampled_unit(snapshot, report->query, err);
    if (!unit)
        return false;
    const struct port *port = report->port = port_of(unit, report->query);
    report->port_number = port->number;
    report->rate_gbps = port->rate_gbps;
    report->from.lid = (uint16_t)port->lid;
    report->from.lmc = port->lmc > 0 ? port->lmc & 7 : 0;
    report->from.gid.prefix = port->gid_count ? port->gids[0].prefix : 0;
    COPY_TEXT(report->from.unit, unit->name);
    if (!unit->hfi)
        report_warn(report->warnings, "%s is not an Omni-Path unit: PSM2 does not run on it",
                    unit->name);
    if (unit_is_stale(unit))
        report_warn(report->warnings, "the last sample of %s is stale", unit->name);
    return true;
}

static void derive_now(void *arg, json_t *result, const struct error *stopped)
{
    (void)result;
    struct finder *finder = arg;
    if (stopped) {
        finish(finder, NULL, stopped);
        return;
    }
    const struct snapshot *snapshot = fabric_snapshot();
    struct report report = {&finder->query, finder->warnings, .simulated = snapshot->simulated};
    struct error err;
    bool has_source = set_source(&report, snapshot, &err);
    bool found = has_source && derived_address(finder, &report, &err);
    bool known = found && (*report.to.node || report.to.gid.guid);
    bool asks_peers = has_source && !known && !finder->to_peer && !finder->canvassed;
    json_t *json = found && !asks_peers ? report_json(&report) : NULL;
    snapshot_release(snapshot);
    if (asks_peers) {
        /* Without an SA, only the peers can say whose LID, GID or description that is. */
        finder->canvassed = true;
        addresses_refresh(NULL, finder->query.settings.sa_check_interval,
                          (struct callback){derive_now, finder});
        return;
    }
    counter_add(COUNTER_ANSWERS_DERIVED, found);
    if (!has_source && finder->sa_failure.code)
        err = finder->sa_failure;
    finish(finder, json, found ? NULL : &err);
}

static void derive(struct finder *finder)
{
    struct address_entry known;
    if (finder->to_peer)
        addresses_refresh(finder->query.dest, lid_max_age, (struct callback){derive_now, finder});
    else if (addresses_match(&finder->destination, 0, &known))
        addresses_refresh(known.node, lid_max_age, (struct callback){derive_now, finder});
    else
        derive_now(finder, NULL, NULL);
}

/* ---- The request ---- */

static bool read_destination(struct finder *finder, struct error *err)
{
    const char *dest = finder->query.dest;
    char address[ADDRESS_SIZE];
    address_normalise(dest, address);
    finder->to_peer = peers_check(dest, err);
    return finder->to_peer ||
           (strlen(dest) < ADDRESS_SIZE && hosts_find(address, &finder->destination.gid)) ||
           destination_parse(dest, &finder->destination, err);
}

void finder_run(const struct settings *settings, const json_t *parameters, struct callback callback)
{
    struct finder *finder = calloc(1, sizeof *finder);
    if (!finder) {
        callback_ok(callback, NULL);
        return;
    }
    finder->callback = callback;
    finder->warnings = json_array();
    struct error err;
    if (!query_parse(&finder->query, settings, parameters, &err) ||
        !read_destination(finder, &err)) {
        finish(finder, NULL, &err);
        return;
    }
    enum path_resolution resolution = finder->query.settings.path_resolution;
    finder->lookup.source = resolution == RESOLUTION_DERIVED ? NULL : choose_source(finder, &err);
    if (finder->lookup.source && finder->to_peer)
        addresses_refresh(finder->query.dest, settings->sa_check_interval,
                          (struct callback){look_up, finder});
    else if (finder->lookup.source)
        look_up(finder, NULL, NULL);
    else if (resolution == RESOLUTION_SA)
        finish(finder, NULL, &err);
    else
        derive(finder);
}

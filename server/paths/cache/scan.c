#include "server/paths/cache/scan.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "server/fabric/neighbors.h"
#include "server/paths/cache/fetch.h"

#include <math.h>
#include <sys/param.h>

enum {
    /* Until a switch has given the highest LID, a walk ends after this many unused ones. */
    WALK_GAP = 64,
    /* The adapters whose paths a routine scan asks for again. If one differs, all are. */
    SAMPLED_NODES = 2,
};

/* In order. Each is done before the next begins; the three of the walk only after a cut table. */
enum phase {
    PHASE_NODE_TABLE,
    PHASE_WALK_BASE_LIDS,
    PHASE_WALK_OTHER_LIDS,
    PHASE_TOP_LID,
    PHASE_MISSING_NODES,
    PHASE_NEIGHBOR,
    PHASE_FABRICS,
    PHASE_SERVICES,
    PHASE_SAMPLE,
    PHASE_PATHS,
    PHASE_END,
};

struct scan {
    struct sa_query query; /* of the phases that send one at a time */
    struct source *source;
    enum phase phase;
    unsigned cursor; /* a LID, or the index of a service */
    int64_t pending;
    double started_at;
    uint64_t removals, path_changes;
    bool routine;     /* nothing asked for it but the time */
    unsigned queries; /* but for those about paths */
    struct error err; /* the first */

    unsigned walk_from, walk_to, top_lid;
    uint16_t switch_lid;
    struct fabrics fabrics;
};

struct ticket {
    struct waiter waiter;
    struct scan *scan;
    unsigned lid;
};

static void advance(struct scan *scan);

static void settle(struct scan *scan, const struct error *err)
{
    if (err && !scan->err.code)
        scan->err = *err;
    scan->pending--;
    advance(scan);
}

static bool send_query(struct scan *scan, bool optional,
                       void (*done)(struct sa_query *, const struct sa_packet *,
                                    const struct error *))
{
    scan->query = (struct sa_query){.request = scan->query.request, done, optional};
    scan->pending++;
    scan->queries++;
    scan->cursor++;
    sa_client_send(scan->source->client, &scan->query);
    return true;
}

static void note_node(struct scan *scan, const struct node_record *record)
{
    if (record->type == NODE_SWITCH)
        scan->switch_lid = record->lid;
    if (!scan->top_lid)
        scan->walk_to = MAX(scan->walk_to, MIN(record->lid + WALK_GAP, LAST_UNICAST_LID) + 0U);
}

static void ticket_done(struct waiter *waiter, const struct error *err)
{
    struct ticket ticket = *(struct ticket *)waiter;
    free(waiter);
    const struct node *node = table_by_lid(&ticket.scan->source->table, ticket.lid);
    if (node)
        note_node(ticket.scan, &node->record);
    settle(ticket.scan, err);
}

/* Fetches the paths to `node` if there is a key, else the node record of `destination`. */
static void fetch(struct scan *scan, struct destination destination, const struct node *node,
                  const struct group_key *key)
{
    struct ticket *ticket = malloc(sizeof *ticket);
    if (ticket) {
        *ticket = (struct ticket){{.done = ticket_done}, scan, destination.lid};
        if (key ? fetch_group(scan->source, node, *key, &ticket->waiter)
                : fetch_node(scan->source, &destination, &ticket->waiter)) {
            scan->pending++;
            scan->queries += !key;
            return;
        }
    }
    free(ticket);
    fetch_refusal(scan->source, &scan->err);
}

/* ---- Nodes ---- */

static void take_nodes(struct scan *scan, const struct sa_packet *reply)
{
    struct source *source = scan->source;
    double now = clock_now();
    /* A port that a trap removed meanwhile may be in this table, and so back in ours. */
    source->scan_wanted |= scan->removals != source->removals;
    for (size_t i = 0; i < reply->count; i++) {
        struct node_record record;
        if (!mad_node(reply, i, &record))
            counter_add(COUNTER_BAD_PACKETS, 1);
        else if (!table_put_node(&source->table, &record, now))
            fail_memory(&scan->err);
    }
}

static void nodes_answered(struct sa_query *query, const struct sa_packet *reply,
                           const struct error *err)
{
    struct scan *scan = (struct scan *)query;
    const struct port_facts *port = &scan->source->port;
    if (reply && reply->count) {
        take_nodes(scan, reply);
        scan->phase = PHASE_MISSING_NODES;
        scan->cursor = 0;
    } else if (reply) {
        counter_add(COUNTER_CUT_TABLES, 1);
        scan->walk_from = 1;
        scan->walk_to = MIN(MAX(port->lid, port->sm_lid) + WALK_GAP, LAST_UNICAST_LID);
    }
    settle(scan, err);
}

static bool ask_node_table(struct scan *scan)
{
    if (scan->cursor)
        return false;
    mad_ask_nodes(&scan->query.request);
    return send_query(scan, false, nodes_answered);
}

static bool seen(const struct scan *scan, const struct node *node)
{
    return node && node->seen_at >= scan->started_at;
}

/* Base LIDs go first, because an adapter found there accounts for its whole LMC group. */
static bool walk(struct scan *scan)
{
    const struct table *table = &scan->source->table;
    for (scan->cursor = MAX(scan->cursor, scan->walk_from);
         scan->cursor && scan->cursor <= scan->walk_to;) {
        unsigned lid = scan->cursor++;
        bool is_base = !(lid & ((1U << table->lmc) - 1));
        if (is_base != (scan->phase == PHASE_WALK_BASE_LIDS))
            continue;
        const struct node *node = table_by_lid(table, lid);
        if (seen(scan, node)) {
            note_node(scan, &node->record);
            continue;
        }
        fetch(scan, (struct destination){.lid = (uint16_t)lid}, NULL, NULL);
        return true;
    }
    return false;
}

static void top_answered(struct sa_query *query, const struct sa_packet *reply,
                         const struct error *err)
{
    struct scan *scan = (struct scan *)query;
    uint16_t top;
    if (!err && mad_top_lid(reply, &top) && top > scan->walk_to) {
        scan->walk_from = scan->walk_to + 1;
        scan->walk_to = scan->top_lid = top;
        scan->phase = PHASE_WALK_BASE_LIDS;
    }
    settle(scan, NULL);
}

static bool ask_top_lid(struct scan *scan)
{
    if (scan->cursor || scan->top_lid || !scan->switch_lid)
        return false;
    mad_ask_switch(&scan->query.request, scan->switch_lid);
    return send_query(scan, true, top_answered);
}

static const struct node *next_node(struct scan *scan)
{
    const struct node *node = NULL;
    while (!node && scan->cursor <= LAST_UNICAST_LID)
        node = scan->source->table.by_lid[scan->cursor++];
    return node;
}

/* A node goes only when the SA says that it is not there, never because a table lacked it. */
static bool ask_missing_node(struct scan *scan)
{
    const struct node *node = next_node(scan);
    if (node && !seen(scan, node))
        fetch(scan, (struct destination){.gid.guid = node->record.guid}, NULL, NULL);
    return node;
}

/* ---- The other end of the cable ---- */

static void link_answered(struct sa_query *query, const struct sa_packet *reply,
                          const struct error *err)
{
    struct scan *scan = (struct scan *)query;
    const struct source *source = scan->source;
    struct link_record link;
    const struct node *node =
        !err && mad_link(reply, &link) ? table_by_lid(&source->table, link.lid) : NULL;
    if (node) {
        struct neighbor neighbor = {.guid = node->record.node_guid, .port = link.port_number};
        COPY_TEXT(neighbor.description, node->record.description);
        neighbor_set(source->port.unit, source->port.number, &neighbor);
    }
    settle(scan, NULL);
}

static bool ask_neighbor(struct scan *scan)
{
    const struct port_facts *port = &scan->source->port;
    if (scan->cursor)
        return false;
    mad_ask_link(&scan->query.request, port->lid, port->number, port->omni_path);
    return send_query(scan, true, link_answered);
}

/* ---- Virtual fabrics ---- */

static void fabrics_answered(struct sa_query *query, const struct sa_packet *reply,
                             const struct error *err)
{
    struct scan *scan = (struct scan *)query;
    struct fabrics *fabrics = &scan->fabrics;
    for (size_t i = 0; reply && i < reply->count && fabrics->count < MOST_FABRICS; i++) {
        struct fabric_record *record = &fabrics->records[fabrics->count];
        fabrics->count +=
            mad_fabric(reply, i, record) && port_pkey_index(&scan->source->port, record->pkey) >= 0;
    }
    /* An SA without virtual fabrics may not reply. That is an error only if it has had some. */
    settle(scan, scan->source->fabrics.count ? err : NULL);
}

static bool ask_fabrics(struct scan *scan)
{
    if (scan->cursor || !scan->source->port.omni_path)
        return false;
    mad_ask_fabrics(&scan->query.request, 0);
    return send_query(scan, true, fabrics_answered);
}

static int choose_fabric(const struct scan *scan, const struct sa_packet *reply)
{
    const struct fabrics *fabrics = &scan->fabrics;
    bool shun_default = scan->source->owner->settings->default_fabric == DEFAULT_FABRIC_NONE;
    int best = NO_FABRIC;
    for (size_t i = 0; i < reply->count; i++) {
        struct fabric_record match;
        if (!mad_fabric(reply, i, &match) ||
            (shun_default && same_partition(match.pkey, DEFAULT_PARTITION)))
            continue;
        for (size_t held = 0; held < fabrics->count; held++)
            if (fabrics->records[held].index == match.index &&
                (best == NO_FABRIC || fabric_precedes(&match, &fabrics->records[best])))
                best = (int)held;
    }
    return best;
}

static void service_answered(struct sa_query *query, const struct sa_packet *reply,
                             const struct error *err)
{
    struct scan *scan = (struct scan *)query;
    scan->fabrics.of_service[scan->cursor - 1] = reply ? choose_fabric(scan, reply) : NO_FABRIC;
    settle(scan, err);
}

static bool ask_service(struct scan *scan)
{
    const struct services *services = &scan->source->owner->services;
    if (scan->pending)
        return false;
    if (scan->fabrics.count && scan->cursor < services->count) {
        mad_ask_fabrics(&scan->query.request, services->ranges[scan->cursor].low);
        return send_query(scan, true, service_answered);
    }
    if (!scan->err.code || !scan->source->fabrics.count)
        scan->source->fabrics = scan->fabrics;
    return false;
}

/* ---- Paths ---- */

static void fetch_paths(struct scan *scan, const struct node *node, bool only_missing)
{
    struct group_key keys[MOST_REFRESHED_GROUPS];
    for (size_t i = 0, count = keys_to_refresh(scan->source, node, keys); i < count; i++)
        if (!only_missing || !node_group(node, keys[i]))
            fetch(scan, (struct destination){0}, node, &keys[i]);
}

/* The adapters take turns, from the port's own LID on, so that gateways sample different ones. */
static bool ask_sample(struct scan *scan)
{
    struct source *source = scan->source;
    if (!scan->routine || scan->cursor++ >= SAMPLED_NODES)
        return false;
    for (unsigned tried = 0; tried < LAST_UNICAST_LID; tried++) {
        const struct node *node =
            source->table
                .by_lid[(source->port.lid + ++source->sample_lid) % (LAST_UNICAST_LID + 1)];
        if (node && node->record.type == NODE_ADAPTER) {
            fetch_paths(scan, node, false);
            break;
        }
    }
    return true;
}

static bool ask_paths(struct scan *scan)
{
    const struct node *node = next_node(scan);
    scan->routine &= scan->path_changes == scan->source->path_changes;
    if (node)
        fetch_paths(scan, node, scan->routine);
    return node;
}

/* ---- The course of a scan ---- */

static void report(struct source *source, const struct scan *scan)
{
    if (scan->err.code) {
        counter_add(COUNTER_SCAN_FAILURES, 1);
        if (source->state == SOURCE_LIVE && !source->scan_failed)
            log_warn("paths", "a scan from %s failed: %s", source->port.unit, scan->err.detail);
        source_announce(source, "scan_failed",
                        json_pack("{so}", "error", error_to_json(&scan->err)));
        return;
    }
    counter_add(COUNTER_SCANS, 1);
    source->scans++;
    source->scanned_at_wall = clock_wall();
    source->scan_seconds = source->scan_ended_at - scan->started_at;
    source_announce(source, "scan",
                    json_pack("{sI sI sf}", "nodes", (json_int_t)table_node_count(&source->table),
                              "paths", (json_int_t)source->table.path_count, "seconds",
                              source->scan_seconds));
}

static void finish(struct scan *scan)
{
    struct source *source = scan->source;
    source->scan = NULL;
    source->scan_ended_at = clock_now();
    source->routine_queries = scan->queries + SAMPLED_NODES * (double)source->table.path_count /
                                                  fmax(1, (double)table_node_count(&source->table));
    if (source->client && !source->leaving) {
        report(source, scan);
        source->scan_failed = scan->err.code;
        if (source->state == SOURCE_LIVE)
            source->trouble = scan->err;
        scan_schedule(source);
    }
    waiters_finish(&source->scan_waiters, scan->err.code ? &scan->err : NULL);
    free(scan);
}

static bool cut_off(const struct scan *scan)
{
    const struct source *source = scan->source;
    return !source->client || source->leaving || (scan->err.code && source->state != SOURCE_LIVE);
}

/* Only so much is queued at a time, so that a look-up never waits behind a whole scan. */
static void advance(struct scan *scan)
{
    /* Each takes one step, or returns false if it has none to take now. */
    static bool (*const steps[PHASE_END])(struct scan *) = {
        ask_node_table, walk,        walk,        ask_top_lid, ask_missing_node,
        ask_neighbor,   ask_fabrics, ask_service, ask_sample,  ask_paths,
    };
    int64_t window = 2 * scan->source->owner->settings->sa_queries;
    while (scan->phase != PHASE_END && !cut_off(scan) && scan->pending < window) {
        if (steps[scan->phase](scan))
            continue;
        if (scan->pending)
            return;
        scan->phase++;
        scan->cursor = 0;
    }
    if (!scan->pending)
        finish(scan);
}

static void start(void *arg)
{
    struct source *source = arg;
    bool routine = !source->scan_wanted && !source->scan_failed;
    source->scan = calloc(1, sizeof *source->scan);
    source->scan_wanted = !source->scan;
    if (!source->scan) {
        source->scan_ended_at = clock_now();
        scan_schedule(source);
        return;
    }
    source->scan->source = source;
    source->scan->started_at = clock_now();
    source->scan->removals = source->removals;
    source->scan->path_changes = source->path_changes;
    source->scan->routine = routine;
    advance(source->scan);
}

void scan_schedule(struct source *source)
{
    const struct settings *settings = source->owner->settings;
    if (source->scan || !source->client || source->leaving)
        return;
    double interval = source->subscribed && !source->scan_failed
                          ? settings->scan_interval
                          : settings->scan_interval_unsubscribed;
    if (!source->scan_failed)
        interval = fmax(interval, source_pace(source, source->routine_queries));
    /* Up to a tenth sooner, by the port, so that gateways that started together drift apart. */
    interval *= 1 - (double)(source->port.lid % 101) / 1000;
    interval = fmax(source->scan_wanted ? 0 : interval, settings->scan_min_interval);
    double delay = source->scan_ended_at ? source->scan_ended_at + interval - clock_now() : 0;
    timer_set(source->owner->loop, &source->scan_timer, delay, start, source);
}

void scan_request(struct source *source)
{
    source->scan_wanted = true;
    scan_schedule(source);
}

void scan_port_again(struct source *source)
{
    counter_add(COUNTER_PORT_RESCAN, 1);
    source_announce(source, "port_rescan", NULL);
    scan_request(source);
}

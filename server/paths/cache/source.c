#include "server/paths/cache/source.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "server/events/events.h"
#include "server/paths/cache/fetch.h"
#include "server/paths/cache/scan.h"
#include "server/paths/common/rules.h"

#include <utlist.h>

void waiters_finish(struct waiter **list, const struct error *err)
{
    struct waiter *all = *list, *waiter, *next;
    *list = NULL;
    LL_FOREACH_SAFE(all, waiter, next) {
        waiter->done(waiter, err);
    }
}

void source_announce(const struct source *source, const char *change, json_t *more)
{
    json_t *data = json_pack("{ss so si}", "change", change, "unit", json_bytes(source->port.unit),
                             "port", source->port.number);
    if (more)
        json_object_update_new(data, more);
    events_publish("subnet", data);
    source->owner->changed();
}

double source_pace(const struct source *source, double queries)
{
    return queries * (double)table_node_count(&source->table) /
           (source->owner->settings->sa_load / 2);
}

/* ---- The subscription ---- */

static void set_subscribed(struct source *source, bool subscribed)
{
    if (source->subscribed == subscribed)
        return;
    source->subscribed = subscribed;
    source_announce(source, subscribed ? "subscribed" : "unsubscribed", NULL);
    scan_schedule(source);
}

static void trap_answered(struct sa_query *query, const struct sa_packet *reply,
                          const struct error *err)
{
    struct source *source = ((struct trap_query *)query)->source;
    source->trap_refused |= err || !reply->count;
    source->traps_pending--;
    if (source->traps_pending || source->leaving)
        return;
    counter_add(COUNTER_SUBSCRIPTIONS, !source->trap_refused);
    set_subscribed(source, !source->trap_refused);
}

/* An SA keeps one copy of equal subscriptions, and never says that it has lost one. */
static void ask_for_traps(struct source *source, bool subscribe)
{
    static const uint16_t traps[] = {TRAP_PORT_IN_SERVICE, TRAP_PORT_OUT_OF_SERVICE};
    if (source->traps_pending || !device_takes_reports(sa_client_device(source->client)))
        return;
    source->trap_refused = false;
    source->renewed_at = clock_now();
    source->traps_pending = COUNT_OF(traps);
    for (size_t i = 0; i < COUNT_OF(traps); i++) {
        struct trap_query *asking = &source->trap_queries[i];
        *asking = (struct trap_query){{.done = trap_answered}, source};
        mad_subscribe(&asking->query.request, traps[i], subscribe);
        sa_client_send(source->client, &asking->query);
    }
}

static bool renewal_is_due(const struct source *source)
{
    size_t queries = COUNT_OF(source->trap_queries);
    double pace = source_pace(source, (double)queries);
    return source->renewed_at == 0 || source->state != SOURCE_LIVE ||
           pace <= source->owner->settings->sa_check_interval ||
           clock_now() - source->renewed_at >= pace;
}

/* ---- What the SA reports ---- */

static void announce_destination(const struct source *source, const char *change,
                                 const struct node_record *record)
{
    source_announce(source, change,
                    json_pack("{so si so}", "guid", json_hex(record->guid), "lid", record->lid,
                              "description", json_bytes(record->description)));
}

struct newcomer {
    struct waiter waiter;
    struct source *source;
    uint64_t guid;
};

static void newcomer_known(struct waiter *waiter, const struct error *err)
{
    struct newcomer *newcomer = (struct newcomer *)waiter;
    struct source *source = newcomer->source;
    const struct node *node = err ? NULL : table_by_guid(&source->table, newcomer->guid);
    free(newcomer);
    if (!node) {
        scan_request(source);
        return;
    }
    announce_destination(source, "destination_up", &node->record);
    if (node->record.type == NODE_SWITCH) {
        source->owner->full_rescan();
        return;
    }
    struct group_key keys[MOST_REFRESHED_GROUPS];
    for (size_t i = 0, count = keys_to_refresh(source, node, keys); i < count; i++)
        fetch_group(source, node, keys[i], NULL);
}

static void destination_up(struct source *source, uint64_t guid)
{
    counter_add(COUNTER_DESTINATION_UP, 1);
    struct newcomer *newcomer = malloc(sizeof *newcomer);
    if (newcomer) {
        *newcomer = (struct newcomer){{.done = newcomer_known}, source, guid};
        if (fetch_node(source, &(struct destination){.gid.guid = guid}, &newcomer->waiter))
            return;
    }
    free(newcomer);
    source->owner->full_rescan();
}

static void destination_down(struct source *source, uint64_t guid)
{
    counter_add(COUNTER_DESTINATION_DOWN, 1);
    source->removals++;
    struct node *node = table_by_guid(&source->table, guid);
    if (!node)
        return;
    struct node_record record = node->record;
    table_remove(&source->table, node);
    announce_destination(source, "destination_down", &record);
    if (record.type == NODE_SWITCH)
        source->owner->full_rescan();
}

static void take_trap(void *arg, uint16_t trap, struct gid gid)
{
    struct source *source = arg;
    counter_add(COUNTER_TRAPS, 1);
    if (source->leaving)
        return;
    if (trap == TRAP_PORT_IN_SERVICE)
        destination_up(source, gid.guid);
    else
        destination_down(source, gid.guid);
}

static void take_overflow(void *arg)
{
    const struct source *source = arg;
    source->owner->full_rescan();
}

static void take_presence(void *arg, const struct error *silence)
{
    struct source *source = arg;
    enum source_state was = source->state;
    source->state = silence ? SOURCE_STALE : SOURCE_LIVE;
    if (source->state == was || source->leaving)
        return;
    if (silence) {
        source->trouble = *silence;
        log_warn("paths", "%s", silence->detail);
        source_announce(source, "sa_away", json_pack("{so}", "error", error_to_json(silence)));
        set_subscribed(source, false);
        return;
    }
    source->trouble.code = STATUS_OK;
    log_trace("paths", "the SA answers on %s port %d", source->port.unit, source->port.number);
    source_announce(source, "sa_present", NULL);
    if (was == SOURCE_STALE) {
        ask_for_traps(source, true);
        if (!source->scan)
            scan_request(source);
    }
}

/* ---- The port ---- */

static void shut(struct source *source)
{
    struct sa_client *client = source->client;
    if (!client)
        return;
    source->state = SOURCE_DOWN;
    source->client = NULL;
    source->subscribed = false;
    sa_client_abort(client, &source->trouble);
    sa_client_close(client);
    timer_cancel(source->owner->loop, &source->scan_timer);
    waiters_finish(&source->scan_waiters, &source->trouble);
    table_clear(&source->table);
    source->fabrics.count = 0;
    source->scans = 0;
}

static void go_down(struct source *source)
{
    error_set(&source->trouble, STATUS_UNAVAILABLE,
              "%s port %d is not active: check its link, and that a subnet manager runs",
              source->port.unit, source->port.number);
    if (!source->client)
        return;
    shut(source);
    counter_add(COUNTER_SOURCE_DOWN, 1);
    source_announce(source, "source_port_down", NULL);
}

static void come_up(struct source *source)
{
    const struct source_owner *owner = source->owner;
    struct sa_hooks hooks = {take_trap, take_overflow, take_presence, source};
    struct error err;
    source->client = sa_client_open(owner->loop, owner->settings, &source->port, hooks, &err);
    if (!source->client) {
        /* Most users may not open the device, which `auto` is there to allow for. */
        bool needed = owner->settings->path_resolution == RESOLUTION_SA;
        if (strcmp(err.detail, source->trouble.detail))
            log_at(needed ? LEVEL_WARN : LEVEL_TRACE, "paths", NULL, "%s", err.detail);
        source->trouble = err;
        return;
    }
    source->state = SOURCE_STARTING;
    source->trouble = (struct error){0};
    source->table.lmc = source->port.lmc;
    source->scan_ended_at = 0;
    counter_add(COUNTER_SOURCE_UP, 1);
    source_announce(source, "source_port_up", NULL);
    ask_for_traps(source, true);
    scan_request(source);
}

static bool same_address(const struct port_facts *port, const struct port_facts *other)
{
    return port->lid == other->lid && port->lmc == other->lmc &&
           port->gid.prefix == other->gid.prefix && port->gid.guid == other->gid.guid;
}

void source_update(struct source *source, const struct port_facts *port)
{
    struct port_facts was = source->port;
    bool broken = source->client && device_broken(sa_client_device(source->client));
    if (!port->active || !same_address(port, &was) || broken)
        go_down(source);
    source->port = *port;
    if (!port->active)
        return;
    if (!source->client) {
        come_up(source);
    } else {
        if (port->sm_lid != was.sm_lid || renewal_is_due(source))
            ask_for_traps(source, true);
        if (port->sm_lid != was.sm_lid)
            source->owner->full_rescan();
        else if (memcmp(port->pkeys, was.pkeys, sizeof was.pkeys) ||
                 port->rate_gbps != was.rate_gbps)
            scan_port_again(source);
    }
}

struct source *source_new(const struct source_owner *owner, const struct port_facts *port)
{
    struct source *source = calloc(1, sizeof *source);
    if (source) {
        source->owner = owner;
        source->port = *port;
    }
    return source;
}

void source_leave(struct source *source)
{
    source->leaving = true;
    if (!source->client)
        return;
    error_set(&source->trouble, STATUS_STOPPING, "the gateway is stopping");
    sa_client_abort(source->client, &source->trouble);
    if (source->subscribed)
        ask_for_traps(source, false);
}

void source_free(struct source *source)
{
    shut(source);
    free(source);
}

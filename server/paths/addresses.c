#include "server/paths/addresses.h"

#include "base/clock.h"
#include "base/fields.h"
#include "server/fabric/fabric.h"
#include "server/paths/cache/cache.h"
#include "server/peers/peers.h"

#include <math.h>
#include <pthread.h>
#include <utlist.h>

enum {
    MOST_NODE_PORTS = 16
};

static const double call_seconds = 2, failure_pause_seconds = 5;

struct ports {
    size_t count;
    struct address_entry entries[MOST_NODE_PORTS];
};

/* A refresh, which ends when each peer that it waits for has answered. */
struct refresh {
    struct callback callback;
    size_t pending;
};

/* One of the refreshes that wait for a call to a peer. */
struct waiting {
    struct refresh *refresh;
    struct waiting *next;
};

struct peer {
    char name[NAME_SIZE];
    struct address_entry *entries; /* kept while the peer is away */
    size_t count;
    double asked_at;
    struct error failure;    /* of the last call */
    struct waiting *waiting; /* not NULL while a call is under way */
    UT_hash_handle hh;
};

static struct loop *loop;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct peer *peers;

/* ---- This node ---- */

static void add_own(struct ports *ports, const char *unit, const char *description,
                    struct address_entry entry)
{
    for (size_t i = 0; i < ports->count; i++)
        if (!strcmp(ports->entries[i].unit, unit) && ports->entries[i].lid == entry.lid)
            return;
    COPY_TEXT(entry.node, peers_self());
    COPY_TEXT(entry.unit, unit);
    COPY_TEXT(entry.description, description);
    if (ports->count < MOST_NODE_PORTS)
        ports->entries[ports->count++] = entry;
}

static void add_unit(struct ports *ports, const struct unit *unit)
{
    for (const struct port *port = unit->ports; port < unit->ports + unit->port_count; port++) {
        struct address_entry entry = {.lid = (uint16_t)port->lid,
                                      .lmc = port->lmc > 0 ? port->lmc & 7 : 0};
        if (port->gid_count)
            entry.gid = (struct gid){port->gids[0].prefix, port->gids[0].guid};
        if (port->active && port->lid > 0 && port->lid <= LAST_UNICAST_LID)
            add_own(ports, unit->name, unit->description, entry);
    }
}

/* Omni-Path's first. libibumad may see ports that the sampled sysfs lacks, as in a simulator. */
static void list_own(struct ports *ports)
{
    const struct snapshot *snapshot = fabric_snapshot();
    ports->count = 0;
    for (int hfi = 1; hfi >= 0; hfi--)
        for (size_t i = 0; i < snapshot->unit_count; i++)
            if (snapshot->units[i]->hfi == hfi)
                add_unit(ports, snapshot->units[i]);
    struct port_facts facts[MOST_SOURCES];
    for (size_t i = 0, count = cache_ports(facts); i < count; i++)
        if (facts[i].active && !snapshot_unit(snapshot, facts[i].unit))
            add_own(ports, facts[i].unit, "",
                    (struct address_entry){
                        .lid = facts[i].lid, .lmc = facts[i].lmc, .gid = facts[i].gid});
    snapshot_release(snapshot);
}

static void tell_ports(json_t *args, struct callback callback)
{
    (void)args;
    struct ports own;
    list_own(&own);
    json_t *list = json_array();
    for (const struct address_entry *at = own.entries; at < own.entries + own.count; at++)
        json_array_append_new(list, json_pack("{so so si si so}", "unit", json_bytes(at->unit),
                                              "description", json_bytes(at->description), "lid",
                                              at->lid, "lmc", at->lmc, "gid", json_gid(at->gid)));
    callback_ok(callback, json_pack("{so}", "ports", list));
}

/* ---- Peers ---- */

static void store_ports(struct peer *peer, const json_t *list)
{
    size_t most = json_array_size(list) < MOST_NODE_PORTS ? json_array_size(list) : MOST_NODE_PORTS;
    free(peer->entries);
    peer->entries = calloc(most + 1, sizeof *peer->entries);
    peer->count = 0;
    for (size_t i = 0; peer->entries && i < most; i++) {
        const json_t *port = json_array_get(list, i);
        int64_t lid = int_at(port, "lid");
        if (lid < 1 || lid > LAST_UNICAST_LID)
            continue;
        struct address_entry *entry = &peer->entries[peer->count++];
        COPY_TEXT(entry->node, peer->name);
        bytes_at(port, "unit", entry->unit, sizeof entry->unit);
        bytes_at(port, "description", entry->description, sizeof entry->description);
        entry->lid = (uint16_t)lid;
        entry->lmc = int_at(port, "lmc") & 7;
        gid_parse(text_at(port, "gid"), &entry->gid);
    }
}

static void conclude(json_t *args, struct callback callback)
{
    (void)args;
    callback_ok(callback, json_null());
}

static void count_down(struct refresh *refresh)
{
    pthread_mutex_lock(&lock);
    bool last = !--refresh->pending;
    pthread_mutex_unlock(&lock);
    if (!last)
        return;
    if (refresh->callback.give)
        loop_call(loop, conclude, NULL, refresh->callback);
    free(refresh);
}

static void on_ports(void *arg, json_t *result, const struct error *err)
{
    struct peer *peer = arg;
    pthread_mutex_lock(&lock);
    if (result)
        store_ports(peer, json_object_get(result, "ports"));
    peer->failure = err ? *err : (struct error){0};
    peer->asked_at = clock_now();
    struct waiting *all = peer->waiting, *waiting, *next;
    peer->waiting = NULL;
    pthread_mutex_unlock(&lock);
    json_decref(result);
    LL_FOREACH_SAFE(all, waiting, next) {
        count_down(waiting->refresh);
        free(waiting);
    }
}

static struct peer *find_peer(const char *name)
{
    struct peer *peer;
    HASH_FIND_STR(peers, name, peer);
    return peer;
}

static struct peer *add_peer(const char *name)
{
    struct peer *peer = calloc(1, sizeof *peer);
    if (!peer)
        return NULL;
    COPY_TEXT(peer->name, name);
    HASH_ADD_STR(peers, name, peer);
    if (hash_added(peer->hh))
        return peer;
    free(peer);
    return NULL;
}

static bool is_due(const struct peer *peer, double max_age)
{
    double pause = peer->failure.code ? fmax(max_age, failure_pause_seconds) : max_age;
    return peer->asked_at == 0 || clock_now() - peer->asked_at >= pause;
}

static void join_call(struct refresh *refresh, const char *name, double max_age)
{
    pthread_mutex_lock(&lock);
    struct peer *peer = find_peer(name);
    if (!peer)
        peer = add_peer(name);
    struct waiting *waiting = peer && is_due(peer, max_age) ? malloc(sizeof *waiting) : NULL;
    bool first = waiting && !peer->waiting;
    if (waiting) {
        waiting->refresh = refresh;
        refresh->pending++;
        LL_PREPEND(peer->waiting, waiting);
    }
    pthread_mutex_unlock(&lock);
    if (first)
        peers_call(name, "fabric_ports", json_object(), call_seconds,
                   (struct callback){on_ports, peer});
}

void addresses_refresh(const char *node, double max_age, struct callback callback)
{
    struct refresh *refresh = malloc(sizeof *refresh);
    if (!refresh) {
        callback_ok(callback, NULL);
        return;
    }
    *refresh = (struct refresh){callback, 1};
    struct strings names = {0};
    struct error err;
    if (!node)
        peers_names(&names, &err);
    else if (strcmp(node, peers_self()) && peers_check(node, &err))
        join_call(refresh, node, max_age);
    for (size_t i = 0; i < names.count; i++)
        join_call(refresh, names.items[i], max_age);
    strings_free(&names);
    count_down(refresh);
}

/* ---- Look-ups ---- */

static bool on_subnet(const struct address_entry *entry, uint64_t prefix)
{
    return !prefix || !entry->gid.prefix || entry->gid.prefix == prefix;
}

static bool choose(const struct address_entry *entries, size_t count,
                   const struct address_entry *from, struct address_entry *entry)
{
    const struct address_entry *best = NULL;
    for (size_t i = 0; i < count; i++)
        if (on_subnet(&entries[i], from ? from->gid.prefix : 0) &&
            (!best || (from && !strcmp(entries[i].unit, from->unit))))
            best = &entries[i];
    if (best)
        *entry = *best;
    return best;
}

bool addresses_of_node(const char *node, const struct address_entry *from,
                       struct address_entry *entry, struct error *err)
{
    error_set(err, STATUS_NOT_FOUND, "%s has no active port on this subnet: check its link", node);
    if (!strcmp(node, peers_self())) {
        struct ports own;
        list_own(&own);
        return choose(own.entries, own.count, from, entry);
    }
    pthread_mutex_lock(&lock);
    const struct peer *peer = find_peer(node);
    bool found = peer && choose(peer->entries, peer->count, from, entry);
    if (peer && peer->failure.code)
        *err = peer->failure;
    pthread_mutex_unlock(&lock);
    return found;
}

bool addresses_are_current(const char *node, struct error *err)
{
    pthread_mutex_lock(&lock);
    const struct peer *peer = find_peer(node);
    bool current = !peer || !peer->failure.code;
    if (!current)
        *err = peer->failure;
    pthread_mutex_unlock(&lock);
    return current;
}

static bool pick_match(const struct address_entry *entries, size_t count,
                       const struct destination *wanted, uint64_t prefix,
                       struct address_entry *entry)
{
    for (size_t i = 0; i < count; i++) {
        const struct address_entry *at = &entries[i];
        bool fits = wanted->lid        ? (unsigned)(wanted->lid - at->lid) < 1U << at->lmc
                    : wanted->gid.guid ? wanted->gid.guid == at->gid.guid &&
                                             gid_on_subnet(wanted->gid, at->gid.prefix)
                                       : description_matches(at->description, wanted->name);
        if (fits && on_subnet(at, prefix)) {
            *entry = *at;
            return true;
        }
    }
    return false;
}

bool addresses_match(const struct destination *destination, uint64_t prefix,
                     struct address_entry *entry)
{
    struct ports own;
    struct error err;
    list_own(&own);
    bool found = pick_match(own.entries, own.count, destination, prefix, entry);
    if (found)
        return true;
    pthread_mutex_lock(&lock);
    for (const struct peer *peer = peers; peer && !found; peer = peer->hh.next)
        found = pick_match(peer->entries, peer->count, destination, prefix, entry);
    pthread_mutex_unlock(&lock);
    return found && peers_check(entry->node, &err);
}

void addresses_start(struct loop *owner)
{
    loop = owner;
    peers_serve("fabric_ports", NULL, tell_ports);
}

void addresses_stop(void)
{
    pthread_mutex_lock(&lock);
    struct peer *peer = peers;
    HASH_CLEAR(hh, peers);
    for (struct peer *next; peer; peer = next) {
        next = peer->hh.next;
        free(peer->entries);
        free(peer);
    }
    pthread_mutex_unlock(&lock);
}

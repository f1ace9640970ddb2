#include "server/names/changes.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/hash.h"
#include "base/log.h"
#include "server/events/events.h"
#include "server/names/cache.h"
#include "server/names/index_nodes.h"
#include "server/names/registry.h"
#include "server/names/resolver.h"
#include "server/names/service.h"
#include "server/names/store.h"
#include "server/peers/peers.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define PROCESS_CHECK_INTERVAL 0.5

struct change {
    uint64_t id;
    const char *name;
    json_t *args;
    struct callback callback;
    json_t *record; /* what is being stored; NULL for a delete */
    double since;
    bool creates;
    struct change *prev, *next; /* the changes of a name; the first is being stored */
    UT_hash_handle by_name, by_id;
};

static struct change *changes_by_name, *changes_by_id;
static uint64_t last_id;
static int64_t generation;
static size_t creating; /* new names on their way to the journal */

/* ---- What follows from a change ---- */

static void publish(const struct entry *entry, const char *what)
{
    json_t *event = entry_describe(entry);
    json_object_set_new(event, "change", json_string(what));
    events_publish("name", event);
    log_debug("names", "%s: %s, %s", entry->name, what, entry->address);
}

static void key_changed(const char *key, struct held_reply *held)
{
    name_cache_forget(key);
    index_nodes_announce(key, held);
    resolver_wake(key);
}

static bool process_exists(int pid)
{
    return pid > 0 && (!kill(pid, 0) || errno == EPERM);
}

static void watch_process(struct entry *entry)
{
    if (entry->pid)
        registry_schedule(entry, fmin(entry->expires, clock_now() + PROCESS_CHECK_INTERVAL));
}

static struct entry *enter(const json_t *record, double since, int pid, struct held_reply *held)
{
    struct entry *entry = entry_new(record, since);
    if (!entry)
        return NULL;
    const struct entry *old = registry_named(entry->name);
    char old_address[ADDRESS_SIZE], service[KEY_SIZE];
    COPY_TEXT(old_address, old ? old->address : entry->address);
    entry->contested = old && old->contested;
    entry->pid = pid;
    if (!registry_add(entry))
        return NULL;
    watch_process(entry);
    publish(entry, "registered");
    if (strcmp(old_address, entry->address))
        key_changed(old_address, NULL);
    key_changed(entry->name, held);
    key_changed(entry->address, held);
    key_of_service(entry->service, service);
    resolver_wake(service);
    resolver_wake(ANY_SERVICE_KEY);
    return entry;
}

static void leave(struct entry *entry, const char *why)
{
    char name[KEY_SIZE], address[ADDRESS_SIZE];
    COPY_TEXT(name, entry->name);
    COPY_TEXT(address, entry->address);
    publish(entry, why);
    registry_remove(entry);
    key_changed(name, NULL);
    key_changed(address, NULL);
}

static void on_due(struct entry *entry)
{
    bool expired = entry->expires <= clock_now();
    if (!expired && process_exists(entry->pid)) {
        watch_process(entry);
        return;
    }
    /* A change that is being stored replaces the row, and a renewal keeps its generation. */
    struct change *pending;
    HASH_FIND(by_name, changes_by_name, entry->name, strlen(entry->name), pending);
    if (!pending)
        name_store_delete(entry->generation, NO_CALLBACK);
    name_counters.expired++;
    leave(entry, expired ? "expired" : "exited");
}

static bool has_room(struct error *err)
{
    return (int64_t)(registry_count() + creating) < names_settings->max_names ||
           fail(err, STATUS_LIMIT,
                "%s holds its limit of %" PRId64 " names: delete some, or raise max_names",
                peers_self(), names_settings->max_names);
}

/* ---- Requests ---- */

bool names_etag_listed(const char *header, int64_t wanted)
{
    char number[24];
    size_t digits = (size_t)snprintf(number, sizeof number, "%" PRId64, wanted);
    /* A shell strips the quotes, and a proxy may weaken the tag: neither changes the meaning. */
    for (size_t length; *(header += strspn(header, ", \t\"W/")); header += length) {
        length = strcspn(header, ", \t\"");
        if (*header == '*' || (length == digits && !strncmp(header, number, digits)))
            return true;
    }
    return false;
}

static bool conditions_hold(const struct change *change, const struct entry *entry,
                            struct error *err)
{
    const char *match = json_string_value(json_object_get(change->args, "if_match"));
    const char *none_match = text_at(change->args, "if_none_match");
    if (!entry)
        return !match || fail(err, STATUS_PRECONDITION, "If-Match fails: %s has no entry '%s'",
                              peers_self(), change->name);
    bool stale = match && !names_etag_listed(match, entry->generation);
    return (!stale && !names_etag_listed(none_match, entry->generation)) ||
           fail(err, STATUS_PRECONDITION, "%s fails: '%s' is at generation %" PRId64,
                stale ? "If-Match" : "If-None-Match", change->name, entry->generation);
}

/* Registering what is already there is a renewal, so a heartbeat can simply repeat its PUT. */
static json_t *record_to_put(const struct change *change, const struct entry *entry)
{
    const json_t *args = change->args;
    json_t *record =
        name_record_new(change->name, text_at(args, "address"), (int32_t)int_at(args, "service"),
                        peers_self(), ORIGIN_REST, json_incref(json_object_get(args, "metadata")));
    json_t *present = entry ? entry_record(entry) : NULL;
    static const char *const content[] = {"address", "service", "metadata"};
    bool same = present;
    for (size_t i = 0; same && i < COUNT_OF(content); i++)
        same =
            json_equal(json_object_get(record, content[i]), json_object_get(present, content[i]));
    bool failed = !record || (entry && !present);
    if (!same && !failed)
        failed = json_object_set_new(record, "generation", json_integer(++generation));
    json_t *chosen = failed ? NULL : json_incref(same ? present : record);
    json_decref(record);
    json_decref(present);
    return chosen;
}

static reply_fn on_stored;

static bool send_to_store(struct change *change, struct error *err)
{
    const char *action = text_at(change->args, "action");
    const struct entry *entry = registry_find(change->name);
    bool puts = !strcmp(action, "put");
    if (!entry && !puts)
        return fail(err, STATUS_NOT_FOUND,
                    "%s has no entry '%s': its lease may have ended, or another node holds it",
                    peers_self(), change->name);
    if (!conditions_hold(change, entry, err) || (!entry && !has_room(err)))
        return false;
    if (!puts && !strcmp(action, "delete")) {
        name_store_delete(entry->generation, loop_callback(names_loop, on_stored, change->id));
        return true;
    }
    change->record = puts ? record_to_put(change, entry) : entry_record(entry);
    double lease = number_at(change->args, "ttl");
    lease = lease > 0 ? lease : puts ? names_settings->name_ttl : entry->lease;
    if (!name_record_lease(change->record, lease, lease))
        return fail_memory(err);
    change->since = clock_now();
    change->creates = !entry;
    creating += change->creates;
    name_store_put(change->record, 0, loop_callback(names_loop, on_stored, change->id));
    return true;
}

/* Frees the first change of a name, and returns the next. */
static struct change *pop(struct change *first)
{
    struct change *rest = first;
    DL_DELETE(rest, first);
    json_decref(first->args);
    json_decref(first->record);
    free(first);
    return rest;
}

static bool list(struct change *change, struct error *err)
{
    HASH_ADD_KEYPTR(by_name, changes_by_name, change->name, strlen(change->name), change);
    if (!hash_added(change->by_name))
        return fail_memory(err);
    HASH_ADD(by_id, changes_by_id, id, sizeof change->id, change);
    if (hash_added(change->by_id))
        return true;
    HASH_DELETE(by_name, changes_by_name, change);
    return fail_memory(err);
}

static void unlist(struct change *change)
{
    HASH_DELETE(by_name, changes_by_name, change);
    HASH_DELETE(by_id, changes_by_id, change);
    creating -= change->creates;
}

/* Sends the first change of a name that can be made to the journal, and fails those before it. */
static void begin(struct change *first)
{
    for (; first; first = pop(first)) {
        struct error err;
        if (list(first, &err)) {
            if (send_to_store(first, &err))
                return;
            unlist(first);
        }
        callback_error(first->callback, &err);
    }
}

static json_t *apply(const struct change *change, struct held_reply *held)
{
    struct entry *entry = registry_named(change->name);
    if (!change->record) {
        if (entry)
            leave(entry, "deleted");
        return json_object();
    }
    if (entry && entry->generation == int_at(change->record, "generation")) {
        registry_renew(entry, number_at(change->record, "lease"), change->since);
        name_cache_forget(entry->name);
    } else {
        entry = enter(change->record, change->since, 0, held);
    }
    return entry ? json_pack("{sb so}", "created", change->creates, "entry", entry_describe(entry))
                 : NULL;
}

static void on_stored(uint64_t id, json_t *result, const struct error *err)
{
    (void)result;
    struct change *change;
    HASH_FIND(by_id, changes_by_id, &id, sizeof id, change);
    if (!change)
        return;
    unlist(change);
    if (err) {
        callback_error(change->callback, err);
    } else {
        struct held_reply *held = held_reply_new();
        held_reply_send(held, change->callback, apply(change, held));
    }
    begin(pop(change));
}

void changes_request(json_t *args, struct callback callback)
{
    struct change *change = calloc(1, sizeof *change), *first;
    if (!change) {
        callback_ok(callback, NULL);
        return;
    }
    change->id = ++last_id;
    change->args = json_incref(args);
    change->name = text_at(args, "name");
    change->callback = callback;
    HASH_FIND(by_name, changes_by_name, change->name, strlen(change->name), first);
    DL_APPEND(first, change);
    if (first == change)
        begin(change);
}

/* ---- libfabric programs ---- */

static void wire_name(int32_t service, char name[KEY_SIZE])
{
    snprintf(name, KEY_SIZE, LIBFABRIC_PREFIX "%s/%" PRId32, peers_self(), service);
}

bool changes_wire_add(int32_t service, struct psm_address address)
{
    char name[KEY_SIZE], text[ADDRESS_SIZE];
    struct error err;
    wire_name(service, name);
    if (!registry_named(name) && !has_room(&err)) {
        log_warn("names", "a libfabric program's service %d is not registered: %s", service,
                 err.detail);
        return false;
    }
    psm_address_format(address, text);
    json_t *record = name_record_new(name, text, service, peers_self(), ORIGIN_LIBFABRIC, NULL);
    double lease = names_settings->name_server_ttl;
    bool built = !json_object_set_new(record, "generation", json_integer(++generation)) &&
                 name_record_lease(record, lease, lease);
    /* A process that cannot be seen now is in another pid namespace, and is left to its lease. */
    int pid = process_exists(psm_address_pid(address)) ? psm_address_pid(address) : 0;
    bool ok = built && enter(record, clock_now(), pid, NULL);
    if (ok)
        name_store_put(record, pid, NO_CALLBACK);
    json_decref(record);
    return ok;
}

bool changes_wire_delete(int32_t service, struct psm_address address)
{
    char name[KEY_SIZE];
    wire_name(service, name);
    struct entry *entry = registry_named(name);
    if (!entry || entry->psm.epid != address.epid || entry->psm.rest != address.rest)
        return false; /* a program that ends late must not remove its successor */
    name_store_delete(entry->generation, NO_CALLBACK);
    leave(entry, "deleted");
    return true;
}

/* ---- Start and stop ---- */

void changes_restore(json_t *records, struct callback callback)
{
    (void)callback;
    size_t i;
    json_t *record;
    json_array_foreach(records, i, record) {
        json_object_set_new(record, "node", json_string(peers_self()));
        struct entry *entry = entry_new(record, clock_now());
        if (entry) {
            entry->learnt = entry->expires - entry->lease;
            entry->pid = (int)int_at(record, "pid");
        }
        if (!entry || !registry_add(entry))
            log_warn("names", "cannot restore the entry '%s'", text_at(record, "name"));
        else if (entry->pid)
            registry_schedule(entry, clock_now());
    }
}

void changes_start(int64_t last_generation)
{
    generation = last_generation;
    registry_start(on_due);
}

void changes_stop(void)
{
    while (changes_by_id && changes_by_name) {
        struct change *change = changes_by_id;
        for (unlist(change); change; change = pop(change))
            callback_fail(change->callback, STATUS_STOPPING, "the gateway is stopping");
    }
}

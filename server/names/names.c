#include "server/names/names.h"

#include "base/fields.h"
#include "server/names/cache.h"
#include "server/names/changes.h"
#include "server/names/client.h"
#include "server/names/endpoints.h"
#include "server/names/index.h"
#include "server/names/index_nodes.h"
#include "server/names/registry.h"
#include "server/names/resolver.h"
#include "server/names/server.h"
#include "server/names/service.h"
#include "server/names/source.h"
#include "server/names/store.h"
#include "server/peers/peers.h"

#include <string.h>
#include <sys/param.h>

#define LIST_TIMEOUT 10.0

struct loop *names_loop;
const struct settings *names_settings;
struct name_counters name_counters;

void names_counts(json_t *object)
{
    json_object_set_new(object, "entries", json_integer((json_int_t)registry_count()));
    json_object_set_new(object, "cached", json_integer((json_int_t)name_cache_count()));
#define X(name) json_object_set_new(object, #name "_total", json_integer(name_counters.name));
    NAME_COUNTERS(X)
#undef X
}

/* `args` is NULL if memory was short. */
static void call_on_loop(call_fn *fn, json_t *args, struct callback callback)
{
    if (args)
        loop_call(names_loop, fn, args, callback);
    else
        callback_ok(callback, NULL);
}

void names_change(json_t *change, struct callback callback)
{
    call_on_loop(changes_request, change, callback);
}

static void get(json_t *args, struct callback callback)
{
    const char *name = text_at(args, "name");
    endpoints_refresh();
    const struct entry *entry = registry_find(name);
    if (entry)
        callback_ok(callback, entry_describe(entry));
    else
        callback_fail(callback, STATUS_NOT_FOUND,
                      "%s has no entry '%s': psmgate resolve searches the cluster", peers_self(),
                      name);
}

void names_get(const char *name, struct callback callback)
{
    call_on_loop(get, json_pack("{ss}", "name", name), callback);
}

static void list(json_t *args, struct callback callback)
{
    size_t limit = (size_t)MIN(MAX(int_at(args, "limit"), 1), LARGEST_NAME_PAGE);
    endpoints_refresh();
    callback_ok(callback, registry_list(text_at(args, "prefix"), text_at(args, "cursor"), limit));
}

void names_list(const char *node, const char *prefix, const char *cursor, size_t limit,
                struct callback callback)
{
    peers_call(node, "names.list",
               json_pack("{so so sI}", "prefix", json_bytes(prefix), "cursor", json_bytes(cursor),
                         "limit", (json_int_t)limit),
               LIST_TIMEOUT, callback);
}

bool names_resolve_now(const struct question *question, struct resolution *resolution)
{
    name_counters.resolves++;
    bool may_be_here = !*question->node || !strcmp(question->node, peers_self());
    if (may_be_here && registry_resolve(question, resolution))
        return true;
    if (question->fresh || !name_cache_resolve(question, resolution))
        return false;
    name_counters.cache_hits++;
    return true;
}

void names_resolve(const struct question *question, double wait, struct callback callback)
{
    struct error err;
    if (*question->node && !name_host_known(question->node) && !peers_check(question->node, &err))
        callback_fail(callback, err.code, "%s, or with --name-host if it runs no gateway",
                      err.detail);
    else
        call_on_loop(resolver_ask,
                     json_pack("{ss ss sf sb}", "node", question->node, "key", question->key,
                               "wait", wait, "fresh", question->fresh),
                     callback);
}

static bool restore(struct error *err)
{
    int64_t generation;
    if (!name_store_open(&generation, err))
        return false;
    changes_start(generation);
    for (int64_t after = 0;;) {
        json_t *records = name_store_load(after, err);
        size_t count = json_array_size(records);
        if (!count) {
            bool ok = records;
            json_decref(records);
            return ok;
        }
        after = int_at(json_array_get(records, count - 1), "generation");
        loop_call(names_loop, changes_restore, records, NO_CALLBACK);
    }
}

static void start_on_loop(void)
{
    index_nodes_start();
    name_server_start();
}

bool names_start(const struct settings *settings, struct error *err)
{
    names_settings = settings;
    names_loop = loop_start("names", err);
    if (!names_loop || !name_hosts_start(settings, err) || !name_server_prepare(settings, err) ||
        !restore(err))
        return false;
    peers_serve("names.claim", names_loop, name_index_update);
    peers_serve("names.find", names_loop, name_index_find);
    peers_serve("names.list", names_loop, list);
    peers_serve("names.source", NULL, source_check);
    peers_on_restart(names_loop, index_nodes_on_restart);
    loop_run(names_loop, start_on_loop);
    return true;
}

static void stop_on_loop(void)
{
    name_server_stop();
    changes_stop();
    resolver_stop();
    index_nodes_stop();
    endpoints_stop();
    registry_stop();
}

void names_stop(void)
{
    if (!names_loop)
        return;
    loop_run(names_loop, stop_on_loop);
    loop_stop(names_loop);
    /* Both may still call callbacks that post to the loop. */
    name_hosts_stop();
    name_store_drain();
    loop_free(names_loop);
    name_cache_clear();
}

#include "server/names/index.h"

#include "base/clock.h"
#include "base/fields.h"
#include "server/journal/journal.h"
#include "server/names/cache.h"
#include "server/names/endpoints.h"
#include "server/names/registry.h"
#include "server/names/resolver.h"
#include "server/peers/peers.h"

#include <string.h>

/* ---- On the journal's thread ---- */

static bool add_holders(json_t *nodes, const char *key, const char *except, struct error *err)
{
    json_t *rows = journal_query("SELECT node FROM name_claims WHERE key = ? AND node != ?"
                                 " AND expires > ? ORDER BY registered_at DESC, node LIMIT ?",
                                 json_pack("[ssfi]", key, except, clock_wall(), MOST_HOLDERS), err);
    bool ok = rows;
    for (size_t i = 0; ok && i < json_array_size(rows); i++)
        if (json_array_append(nodes, json_object_get(json_array_get(rows, i), "node")))
            ok = fail_memory(err);
    json_decref(rows);
    return ok;
}

static bool store_row(const char *key, const char *node, const char *registered_at, json_t *others,
                      struct error *err)
{
    if (!registered_at)
        return journal_execute("DELETE FROM name_claims WHERE key = ? AND node = ?",
                               json_pack("[ss]", key, node), err);
    return journal_execute(
               "REPLACE INTO name_claims VALUES (?, ?, ?, ?)",
               json_pack("[sssf]", key, node, registered_at, clock_wall() + INDEX_ROW_LIFE), err) &&
           (!others || add_holders(others, key, node, err));
}

static json_t *store_rows(json_t *args, struct error *err)
{
    json_t *others = json_object_get(args, "others"), *registered_at;
    const char *key;
    json_object_foreach(json_object_get(args, "claims"), key, registered_at) {
        if (!store_row(key, text_at(args, "from"), json_string_value(registered_at),
                       json_object_get(others, key), err))
            return NULL;
    }
    return json_incref(others);
}

static json_t *read_holders(json_t *args, struct error *err)
{
    json_t *reply = json_object_get(args, "reply");
    bool ok = add_holders(json_object_get(reply, "nodes"), text_at(args, "key"), "", err);
    return ok ? json_incref(reply) : NULL;
}

static json_t *delete_expired(json_t *args, struct error *err)
{
    (void)args;
    bool ok = journal_execute("DELETE FROM name_claims WHERE expires <= ?",
                              json_pack("[f]", clock_wall()), err);
    return ok ? json_null() : NULL;
}

/* ---- On the loop ---- */

void name_index_update(json_t *args, struct callback callback)
{
    json_t *others = json_object(), *registered_at;
    const char *key;
    json_object_foreach(json_object_get(args, "claims"), key, registered_at) {
        if (strlen(key) >= KEY_SIZE)
            continue;
        name_cache_forget(key);
        if (!json_is_string(registered_at))
            continue;
        resolver_wake(key);
        if (key_kind(key) != KEY_NAME)
            continue;
        struct entry *ours = registry_find(key);
        if (ours)
            registry_contest(ours);
        json_object_set_new(others, key, ours ? json_pack("[s]", peers_self()) : json_array());
    }
    json_t *job = json_deep_copy(args);
    if (json_object_set_new(job, "others", others)) {
        json_decref(job);
        callback_ok(callback, NULL);
        return;
    }
    journal_call(store_rows, job, callback);
}

void name_index_find(json_t *args, struct callback callback)
{
    const char *key = text_at(args, "key");
    if (key_kind(key) == KEY_ADDRESS || text_starts(key, GATEWAY_PREFIX))
        endpoints_refresh();
    const struct entry *entry = registry_find(key);
    json_t *reply =
        json_pack("{so s[]}", "record", entry ? entry_record(entry) : json_null(), "nodes");
    if (entry && bool_at(args, "locate"))
        json_object_set_new(reply, "node_address", node_address());
    if (bool_at(args, "home"))
        journal_call(read_holders, json_pack("{ss so}", "key", key, "reply", reply), callback);
    else
        callback_ok(callback, reply);
}

void name_index_expire(void)
{
    journal_call(delete_expired, NULL, NO_CALLBACK);
}

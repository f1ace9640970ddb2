#include "server/names/index_nodes.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/hash.h"
#include "base/log.h"
#include "server/names/index.h"
#include "server/names/registry.h"
#include "server/names/service.h"
#include "server/peers/peers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>
#include <xxhash.h>

enum {
    BATCH = 128, /* keys in a call: the longest fit in the smallest max_body_size */
    LONGEST_BACKOFF = 30
};
#define TICK 1.0

struct held_reply {
    unsigned pending;
    struct callback callback;
    json_t *result;
};

struct notice {
    struct notice *prev, *next;
    struct held_reply *held;
    char key[];
};

/* A node of the cluster, and what it has yet to be told. Members are never removed. */
struct member {
    char name[NAME_SIZE];
    uint64_t seed;
    bool listed;                   /* among the peers now */
    struct notice *urgent, *later; /* with and without somebody waiting */
    struct notice *sent;
    bool calling;
    bool behind;    /* it may have missed notices, so every key is to be sent again */
    double backoff; /* above 0 while calls fail; nothing is queued then */
    double retry_at;
    UT_hash_handle hh;
};

static struct member *members; /* by seed */
static uint64_t membership;    /* a digest of the list of peers */
static double listed_at, refresh_at;
static struct timer ticker;

struct held_reply *held_reply_new(void)
{
    struct held_reply *held = calloc(1, sizeof *held);
    if (held)
        held->pending = 1;
    return held;
}

static void held_reply_release(struct held_reply *held)
{
    if (!held)
        return;
    if (--held->pending > 0)
        return;
    callback_ok(held->callback, held->result);
    free(held);
}

void held_reply_send(struct held_reply *held, struct callback callback, json_t *result)
{
    if (!held) {
        callback_ok(callback, result);
        return;
    }
    held->callback = callback;
    held->result = result;
    held_reply_release(held);
}

/* ---- Choosing index nodes ---- */

static uint64_t hash(const char *text)
{
    return XXH3_64bits(text, strlen(text));
}

static struct member *find_member(uint64_t seed)
{
    struct member *member;
    HASH_FIND(hh, members, &seed, sizeof seed, member);
    return member;
}

static struct member *add_member(const char *name)
{
    struct member *member = calloc(1, sizeof *member);
    if (!member)
        return NULL;
    COPY_TEXT(member->name, name);
    member->seed = hash(name);
    HASH_ADD(hh, members, seed, sizeof member->seed, member);
    if (hash_added(member->hh))
        return member;
    free(member);
    return NULL;
}

static uint64_t list_member(const char *name)
{
    struct member *member = find_member(hash(name));
    if (!member)
        member = add_member(name);
    if (member)
        member->listed = true;
    return member ? member->seed : 0;
}

/* The peers can be reloaded, which moves some keys to other index nodes. */
static void list_members(void)
{
    if (members && clock_now() < listed_at + TICK)
        return;
    listed_at = clock_now();
    struct strings names = {0};
    struct error err;
    if (peers_names(&names, &err)) {
        for (struct member *member = members; member; member = member->hh.next)
            member->listed = false;
        uint64_t digest = list_member(peers_self());
        for (size_t i = 0; i < names.count; i++)
            digest += list_member(names.items[i]);
        if (membership && digest != membership)
            refresh_at = 0;
        membership = digest;
    }
    strings_free(&names);
}

static size_t choose_index_nodes(const char *key, struct member *index_nodes[INDEX_NODES])
{
    uint64_t key_hash = hash(key), scores[INDEX_NODES] = {0};
    size_t count = 0;
    for (struct member *member = members; member; member = member->hh.next) {
        /* splitmix64's finalizer. Changing the score changes the protocol. */
        uint64_t score = key_hash ^ member->seed;
        score = (score ^ score >> 30) * 0xbf58476d1ce4e5b9;
        score = (score ^ score >> 27) * 0x94d049bb133111eb;
        if (!member->listed || (count == INDEX_NODES && score <= scores[INDEX_NODES - 1]))
            continue;
        size_t place = count < INDEX_NODES ? count++ : INDEX_NODES - 1;
        for (; place && scores[place - 1] < score; place--) {
            scores[place] = scores[place - 1];
            index_nodes[place] = index_nodes[place - 1];
        }
        scores[place] = score;
        index_nodes[place] = member;
    }
    return count;
}

size_t index_nodes_of(const char *key, const char *index_nodes[INDEX_NODES])
{
    struct member *chosen[INDEX_NODES];
    list_members();
    size_t count = choose_index_nodes(key, chosen);
    for (size_t i = 0; i < count; i++)
        index_nodes[i] = chosen[i]->name;
    return count;
}

static bool is_index_node(const struct member *member, const char *key)
{
    struct member *index_nodes[INDEX_NODES];
    for (size_t i = choose_index_nodes(key, index_nodes); i--;)
        if (index_nodes[i] == member)
            return true;
    return false;
}

/* ---- Notifying them ---- */

static void drop_notices(struct notice **notices)
{
    for (struct notice *notice = *notices, *after; notice; notice = after) {
        after = notice->next;
        held_reply_release(notice->held);
        free(notice);
    }
    *notices = NULL;
}

static reply_fn on_notices_sent;

/* A key's state is read as it is sent, one call at a time, so notices may come in any order. */
static void send_notices(struct member *member)
{
    json_t *keys = json_object();
    for (int i = 0; i < BATCH && (member->urgent || member->later); i++) {
        struct notice **from = member->urgent ? &member->urgent : &member->later, *notice = *from;
        DL_DELETE(*from, notice);
        LL_PREPEND(member->sent, notice);
        const struct entry *entry = registry_find(notice->key);
        if (json_object_set_new(keys, notice->key,
                                entry ? json_string(entry->registered_at) : json_null()))
            member->behind = true;
    }
    member->calling = true;
    peers_call(member->name, "names.claim", json_pack("{so}", "claims", keys), ASK_TIMEOUT,
               loop_callback(names_loop, on_notices_sent, member->seed));
}

static void notify(struct member *member, const char *key, struct held_reply *held)
{
    if (member->backoff > 0 || !strcmp(member->name, peers_self()))
        return;
    size_t size = strlen(key) + 1;
    struct notice *notice = calloc(1, sizeof *notice + size);
    if (!notice) {
        member->behind = true;
        return;
    }
    memcpy(notice->key, key, size);
    notice->held = held;
    if (held)
        held->pending++;
    struct notice **queue = held ? &member->urgent : &member->later;
    DL_APPEND(*queue, notice);
    if (!member->calling)
        send_notices(member);
}

/*
 * An index node listed other holders of our name. They are notified too, because a node that knows
 * of no other holder resolves the name from its own registry.
 */
static void notify_other_holders(const struct member *index_node, const struct notice *notice,
                                 json_t *others)
{
    struct entry *entry = json_array_size(others) ? registry_find(notice->key) : NULL;
    if (!entry || key_kind(notice->key) != KEY_NAME)
        return;
    if (!entry->contested)
        log_info("names", "another node holds '%s' too: the later registration wins", entry->name);
    registry_contest(entry);
    if (!is_index_node(index_node, notice->key))
        return;
    for (size_t i = 0; i < json_array_size(others); i++) {
        const char *name = json_string_value(json_array_get(others, i));
        struct member *other = name ? find_member(hash(name)) : NULL;
        if (other && other->listed && !is_index_node(other, notice->key))
            notify(other, notice->key, notice->held);
    }
}

static void on_notices_sent(uint64_t seed, json_t *result, const struct error *err)
{
    struct member *member = find_member(seed);
    if (!member)
        return;
    for (const struct notice *notice = member->sent; notice; notice = notice->next)
        notify_other_holders(member, notice, json_object_get(result, notice->key));
    drop_notices(&member->sent);
    member->calling = false;
    member->backoff = err ? fmin(fmax(TICK, 2 * member->backoff), LONGEST_BACKOFF) : 0;
    if (err) {
        member->behind = true;
        member->retry_at = clock_now() + member->backoff;
        drop_notices(&member->urgent);
        drop_notices(&member->later);
    } else if (member->urgent || member->later) {
        send_notices(member);
    }
}

static void announce(const char *key, struct held_reply *held, bool only_if_behind)
{
    if (key_kind(key) == KEY_NAME && name_is_generated(key))
        return; /* such a name contains its node, so it needs no index */
    struct member *index_nodes[INDEX_NODES];
    for (size_t i = choose_index_nodes(key, index_nodes); i--;)
        if (!only_if_behind || index_nodes[i]->behind)
            notify(index_nodes[i], key, held);
}

void index_nodes_announce(const char *key, struct held_reply *held)
{
    list_members();
    announce(key, held, false);
}

static void catch_up(void)
{
    for (size_t i = 0; i < registry_count(); i++) {
        const struct entry *entry = registry_at(i);
        if (entry->origin != ORIGIN_GATEWAY) {
            announce(entry->name, NULL, true);
            announce(entry->address, NULL, true);
        }
    }
    for (struct member *member = members; member; member = member->hh.next)
        member->behind &= member->backoff > 0;
}

static void tick(void *arg)
{
    list_members();
    double now = clock_now();
    bool refreshing = now >= refresh_at, owed = false;
    if (refreshing) {
        refresh_at = now + INDEX_ROW_LIFE / 3.0;
        name_index_expire();
    }
    for (struct member *member = members; member; member = member->hh.next) {
        member->behind |= refreshing;
        owed |= member->behind && member->backoff == 0;
        /* A call without keys shows whether the node can be reached again. */
        if (member->backoff > 0 && member->listed && !member->calling && now >= member->retry_at)
            send_notices(member);
    }
    if (owed)
        catch_up();
    timer_set(names_loop, &ticker, TICK, tick, arg);
}

void index_nodes_on_restart(json_t *args, struct callback callback)
{
    (void)callback;
    struct member *member = find_member(hash(text_at(args, "node")));
    if (member) {
        member->behind = true;
        member->backoff = 0;
    }
}

void index_nodes_start(void)
{
    tick(NULL);
}

void index_nodes_stop(void)
{
    timer_cancel(names_loop, &ticker);
    struct member *member = members, *after;
    HASH_CLEAR(hh, members);
    for (; member; member = after) {
        after = member->hh.next;
        drop_notices(&member->sent);
        drop_notices(&member->urgent);
        drop_notices(&member->later);
        free(member);
    }
}

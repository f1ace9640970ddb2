#include "server/names/homes.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/log.h"
#include "server/names/claims.h"
#include "server/names/registry.h"
#include "server/names/service.h"
#include "server/peers/peers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>
#include <utlist.h>
#include <xxhash.h>

enum {
    BATCH = 128, /* keys in a call: the longest fit in the smallest max_body_size */
    LONGEST_BACKOFF = 30
};
#define TICK 1.0

struct receipt {
    unsigned pending;
    struct callback callback;
    json_t *result;
};

struct notice {
    struct notice *prev, *next;
    struct receipt *receipt;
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
    bool behind;    /* it is owed every key */
    double backoff; /* above 0 while calls fail; nothing is queued then */
    double retry_at;
    UT_hash_handle hh;
};

static struct member *members; /* by seed */
static uint64_t membership;    /* a digest of the list of peers */
static double listed_at, refresh_at;
static struct timer ticker;

struct receipt *receipt_new(void)
{
    struct receipt *receipt = calloc(1, sizeof *receipt);
    if (receipt)
        receipt->pending = 1;
    return receipt;
}

static void receipt_release(struct receipt *receipt)
{
    if (!receipt || --receipt->pending)
        return;
    callback_ok(receipt->callback, receipt->result);
    free(receipt);
}

void receipt_answer(struct receipt *receipt, struct callback callback, json_t *result)
{
    if (!receipt) {
        callback_ok(callback, result);
        return;
    }
    receipt->callback = callback;
    receipt->result = result;
    receipt_release(receipt);
}

/* ---- Members and homes ---- */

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

static uint64_t list_member(const char *name)
{
    struct member *member = find_member(hash(name));
    if (!member && (member = calloc(1, sizeof *member))) {
        COPY_TEXT(member->name, name);
        member->seed = hash(name);
        HASH_ADD(hh, members, seed, sizeof member->seed, member);
    }
    if (member)
        member->listed = true;
    return member ? member->seed : 0;
}

/* The peers can be reloaded, which moves some keys to other homes. */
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

static size_t choose_homes(const char *key, struct member *homes[HOMES])
{
    uint64_t key_hash = hash(key), scores[HOMES] = {0};
    size_t count = 0;
    for (struct member *member = members; member; member = member->hh.next) {
        /* splitmix64's finalizer. Changing the score changes the protocol. */
        uint64_t score = key_hash ^ member->seed;
        score = (score ^ score >> 30) * 0xbf58476d1ce4e5b9;
        score = (score ^ score >> 27) * 0x94d049bb133111eb;
        if (!member->listed || (count == HOMES && score <= scores[HOMES - 1]))
            continue;
        size_t place = count < HOMES ? count++ : HOMES - 1;
        for (; place && scores[place - 1] < score; place--) {
            scores[place] = scores[place - 1];
            homes[place] = homes[place - 1];
        }
        scores[place] = score;
        homes[place] = member;
    }
    return count;
}

size_t homes_of(const char *key, const char *homes[HOMES])
{
    struct member *chosen[HOMES];
    list_members();
    size_t count = choose_homes(key, chosen);
    for (size_t i = 0; i < count; i++)
        homes[i] = chosen[i]->name;
    return count;
}

static bool is_home(const struct member *member, const char *key)
{
    struct member *homes[HOMES];
    for (size_t i = choose_homes(key, homes); i--;)
        if (homes[i] == member)
            return true;
    return false;
}

/* ---- Telling them ---- */

static void drop_notices(struct notice **notices)
{
    for (struct notice *notice = *notices, *after; notice; notice = after) {
        after = notice->next;
        receipt_release(notice->receipt);
        free(notice);
    }
    *notices = NULL;
}

static reply_fn on_told;

/* A key's state is read as it is sent, one call at a time, so the order of notices is no matter. */
static void tell(struct member *member)
{
    json_t *claims = json_object();
    for (int i = 0; i < BATCH && (member->urgent || member->later); i++) {
        struct notice **from = member->urgent ? &member->urgent : &member->later, *notice = *from;
        DL_DELETE(*from, notice);
        LL_PREPEND(member->sent, notice);
        const struct entry *entry = registry_find(notice->key);
        json_object_set_new(claims, notice->key,
                            entry ? json_string(entry->registered_at) : json_null());
    }
    member->calling = true;
    peers_call(member->name, "names.claim", json_pack("{so}", "claims", claims), ASK_TIMEOUT,
               loop_callback(names_loop, on_told, member->seed));
}

static void notify(struct member *member, const char *key, struct receipt *receipt)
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
    notice->receipt = receipt;
    if (receipt)
        receipt->pending++;
    struct notice **queue = receipt ? &member->urgent : &member->later;
    DL_APPEND(*queue, notice);
    if (!member->calling)
        tell(member);
}

/* A home named others that claim our name. They must hear of us too, or they would not look. */
static void meet_rivals(const struct member *home, const struct notice *notice, json_t *rivals)
{
    struct entry *entry = json_array_size(rivals) ? registry_find(notice->key) : NULL;
    if (!entry || key_kind(notice->key) != KEY_NAME)
        return;
    if (!entry->contested)
        log_info("names", "another node claims '%s' too: the later registration wins", entry->name);
    registry_contest(entry);
    if (!is_home(home, notice->key))
        return;
    for (size_t i = 0; i < json_array_size(rivals); i++) {
        const char *name = json_string_value(json_array_get(rivals, i));
        struct member *rival = name ? find_member(hash(name)) : NULL;
        if (rival && rival->listed && !is_home(rival, notice->key))
            notify(rival, notice->key, notice->receipt);
    }
}

static void on_told(uint64_t seed, json_t *result, const struct error *err)
{
    struct member *member = find_member(seed);
    if (!member)
        return;
    for (const struct notice *notice = member->sent; notice; notice = notice->next)
        meet_rivals(member, notice, json_object_get(result, notice->key));
    drop_notices(&member->sent);
    member->calling = false;
    member->backoff = err ? fmin(fmax(TICK, 2 * member->backoff), LONGEST_BACKOFF) : 0;
    if (err) {
        member->behind = true;
        member->retry_at = clock_now() + member->backoff;
        drop_notices(&member->urgent);
        drop_notices(&member->later);
    } else if (member->urgent || member->later) {
        tell(member);
    }
}

static void announce(const char *key, struct receipt *receipt, bool only_if_behind)
{
    if (key_kind(key) == KEY_NAME && name_is_generated(key))
        return; /* it says where it is */
    struct member *homes[HOMES];
    for (size_t i = choose_homes(key, homes); i--;)
        if (!only_if_behind || homes[i]->behind)
            notify(homes[i], key, receipt);
}

void homes_announce(const char *key, struct receipt *receipt)
{
    list_members();
    announce(key, receipt, false);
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
        refresh_at = now + CLAIM_LIFE / 3.0;
        claims_expire();
    }
    for (struct member *member = members; member; member = member->hh.next) {
        member->behind |= refreshing;
        owed |= member->behind && member->backoff == 0;
        /* An empty call finds out whether it is back. */
        if (member->backoff > 0 && member->listed && !member->calling && now >= member->retry_at)
            tell(member);
    }
    if (owed)
        catch_up();
    timer_set(names_loop, &ticker, TICK, tick, arg);
}

void homes_on_restart(json_t *args, struct callback callback)
{
    (void)callback;
    struct member *member = find_member(hash(text_at(args, "node")));
    if (member) {
        member->behind = true;
        member->backoff = 0;
    }
}

void homes_start(void)
{
    tick(NULL);
}

void homes_stop(void)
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

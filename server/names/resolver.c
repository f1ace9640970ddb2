#include "server/names/resolver.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/hash.h"
#include "server/names/cache.h"
#include "server/names/client.h"
#include "server/names/index.h"
#include "server/names/index_nodes.h"
#include "server/names/service.h"
#include "server/peers/peers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    MOST_ASKS = 1 + INDEX_NODES * (1 + MOST_HOLDERS),
    MOST_WAITERS = 100000
};
#define FIRST_PAUSE 0.05
#define LONGEST_PAUSE 0.5

struct waiter {
    struct waiter *prev, *next;
    struct callback callback;
    double deadline;
    bool fresh;
    bool late; /* it came during this round, whose replies may be older than its question */
};

/* One round of asking. */
struct round {
    uint64_t id; /* a multiple of MOST_ASKS; 0 between rounds */
    double started;
    struct ask {
        char node[NAME_SIZE];
        bool index_node, replied, failed;
        bool needed; /* it may hold the entry, so the round cannot end without it */
    } asks[MOST_ASKS];
    size_t ask_count;
    struct entry *best;
    const char *best_node;
    struct provenance provenance;
    struct error fault;
};

struct lookup {
    char id[QUESTION_ID_SIZE];
    struct question question;
    struct waiter *waiters;
    struct round round;
    bool woken; /* during this round */
    double pause;
    struct timer timer;
    UT_hash_handle by_question, by_round;
};

static struct lookup *lookups, *rounds;
static uint64_t last_round;
static size_t waiter_count;

static reply_fn on_found;

static struct lookup *find_lookup(const char *node, const char *key)
{
    char id[QUESTION_ID_SIZE];
    question_id(node, key, id);
    struct lookup *lookup;
    HASH_FIND(by_question, lookups, id, strlen(id), lookup);
    return lookup;
}

static void release(struct lookup *lookup, struct waiter *waiter)
{
    DL_DELETE(lookup->waiters, waiter);
    free(waiter);
    waiter_count--;
}

static void free_lookup(struct lookup *lookup)
{
    timer_cancel(names_loop, &lookup->timer);
    HASH_DELETE(by_question, lookups, lookup);
    free(lookup->round.best);
    free(lookup);
}

/* Fails every waiter, and frees the look-up, which must not be among `rounds`. */
static void abandon(struct lookup *lookup, const struct error *err)
{
    while (lookup->waiters) {
        callback_error(lookup->waiters->callback, err);
        release(lookup, lookup->waiters);
    }
    free_lookup(lookup);
}

static void ask(struct lookup *lookup, const char *node, bool index_node)
{
    struct round *round = &lookup->round;
    size_t index = 0;
    while (index < round->ask_count && strcmp(round->asks[index].node, node))
        index++;
    if (index == MOST_ASKS)
        return;
    round->asks[index].needed |= !index_node;
    if (index < round->ask_count)
        return;
    round->ask_count++;
    COPY_TEXT(round->asks[index].node, node);
    round->asks[index].index_node = index_node;
    name_counters.lookup_requests += strcmp(node, peers_self()) != 0;
    struct callback callback = loop_callback(names_loop, on_found, round->id + index);
    if (*lookup->question.node && name_host_known(node))
        name_host_find(node, lookup->question.key, callback);
    else
        peers_call(node, "names.find",
                   json_pack("{ss sb sb}", "key", lookup->question.key, "home", index_node,
                             "locate", *lookup->question.node),
                   ASK_TIMEOUT, callback);
}

static void begin_round(void *arg)
{
    struct lookup *lookup = arg;
    timer_cancel(names_loop, &lookup->timer);
    lookup->woken = false;
    for (struct waiter *waiter = lookup->waiters; waiter; waiter = waiter->next)
        waiter->late = false;
    lookup->round = (struct round){.id = last_round += MOST_ASKS, .started = clock_now()};
    HASH_ADD(by_round, rounds, round.id, sizeof lookup->round.id, lookup);
    if (!hash_added(lookup->by_round)) {
        abandon(lookup, &(struct error){STATUS_NO_MEMORY, "out of memory"});
        return;
    }
    name_counters.lookups++;
    if (*lookup->question.node) {
        ask(lookup, lookup->question.node, false);
        return;
    }
    const char *index_nodes[INDEX_NODES];
    size_t count = index_nodes_of(lookup->question.key, index_nodes);
    for (size_t i = 0; i < count; i++)
        ask(lookup, index_nodes[i], true);
    ask(lookup, peers_self(), false);
}

/* Once an entry is found, one index node's reply is enough, so a hung one causes no delay. */
static bool round_is_over(const struct round *round)
{
    bool all = true, all_needed = true, informed = false;
    for (const struct ask *at = round->asks; at < round->asks + round->ask_count; at++) {
        all &= at->replied;
        all_needed &= at->replied || !at->needed;
        informed |= at->index_node && at->replied && !at->failed;
    }
    return all || (round->best && all_needed && informed);
}

/* The later registration wins, and then the lower node name. */
static void consider(struct round *round, const char *node, const json_t *record)
{
    struct entry *entry = entry_new(record, round->started);
    if (!entry) {
        fail(&round->fault, STATUS_BAD_REPLY, "%s gave an entry that cannot be read", node);
        return;
    }
    round->provenance.holders++;
    int order = round->best ? strcmp(entry->registered_at, round->best->registered_at) : 1;
    if (order > 0 || (order == 0 && strcmp(node, round->best_node) < 0)) {
        free(round->best);
        round->best = entry;
        round->best_node = node;
    } else {
        free(entry);
    }
}

static void explain_miss(const struct lookup *lookup, struct error *err)
{
    const char *node = lookup->question.node, *key = lookup->question.key;
    if (lookup->round.fault.code) {
        *err = lookup->round.fault;
        error_prefix(err, "cannot tell whether it is registered");
    } else if (!strcmp(key, ANY_SERVICE_KEY)) {
        fail(err, STATUS_NOT_FOUND, "%s has no service registered", node);
    } else if (key_kind(key) == KEY_SERVICE) {
        fail(err, STATUS_NOT_FOUND, "%s has no service %s", node, key + 1);
    } else {
        fail(err, STATUS_NOT_FOUND, "'%s' is not registered on %s", key, *node ? node : "any node");
    }
}

static void give_entry(struct lookup *lookup)
{
    struct round *round = &lookup->round;
    bool local = !strcmp(round->best_node, peers_self());
    round->provenance.via = local                               ? "local"
                            : name_host_known(round->best_node) ? "name_server"
                                                                : "peer";
    struct resolution resolution;
    entry_resolve(round->best, round->provenance, &resolution);
    /* An entry is not cached if its key changed during the round, since it may be out of date. */
    bool keep = !lookup->woken && !(local && round->best->origin == ORIGIN_GATEWAY);
    name_cache_put(lookup->id, keep ? round->best : NULL, round->provenance);
    if (!keep)
        free(round->best);
    round->best = NULL;
    struct waiter *waiter, *after;
    DL_FOREACH_SAFE(lookup->waiters, waiter, after) {
        if (waiter->late && waiter->fresh)
            continue;
        callback_ok(waiter->callback, json_loads(resolution.text, 0, NULL));
        release(lookup, waiter);
    }
}

/* Fails the waiters whose time is up, and returns the next deadline. */
static double give_miss(struct lookup *lookup, double now)
{
    struct error err;
    explain_miss(lookup, &err);
    name_cache_put(lookup->id, NULL, (struct provenance){0});
    bool hopeless = err.code == STATUS_UNKNOWN_PEER || err.code == STATUS_INVALID;
    double soonest = INFINITY;
    struct waiter *waiter, *after;
    DL_FOREACH_SAFE(lookup->waiters, waiter, after) {
        if (waiter->late && err.code == STATUS_NOT_FOUND) {
            soonest = now;
            continue;
        }
        if (waiter->deadline > now && !hopeless) {
            soonest = fmin(soonest, waiter->deadline);
            continue;
        }
        if (err.code == STATUS_NOT_FOUND)
            name_counters.not_found++;
        else
            name_counters.lookup_failures++;
        callback_error(waiter->callback, &err);
        release(lookup, waiter);
    }
    return soonest;
}

static void end_round(struct lookup *lookup)
{
    HASH_DELETE(by_round, rounds, lookup);
    lookup->round.id = 0;
    double now = clock_now(), soonest = now;
    if (lookup->round.best)
        give_entry(lookup);
    else
        soonest = give_miss(lookup, now);
    if (!lookup->waiters) {
        free_lookup(lookup);
        return;
    }
    lookup->pause = fmin(fmax(FIRST_PAUSE, 1.5 * lookup->pause), LONGEST_PAUSE);
    timer_set(names_loop, &lookup->timer, lookup->woken ? 0 : fmin(lookup->pause, soonest - now),
              begin_round, lookup);
}

static void on_found(uint64_t id, json_t *result, const struct error *err)
{
    uint64_t round_id = id - id % MOST_ASKS;
    struct lookup *lookup;
    HASH_FIND(by_round, rounds, &round_id, sizeof round_id, lookup);
    if (!lookup)
        return;
    struct round *round = &lookup->round;
    struct ask *asked = &round->asks[id % MOST_ASKS];
    asked->replied = true;
    asked->failed = err;
    if (err && (asked->needed || !round->fault.code))
        round->fault = *err;
    const json_t *record = json_object_get(result, "record");
    if (json_is_object(record))
        consider(round, asked->node, record);
    if (*lookup->question.node)
        provenance_locate(&round->provenance, json_object_get(result, "node_address"));
    const json_t *nodes = json_object_get(result, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const char *node = json_string_value(json_array_get(nodes, i));
        struct error unknown;
        if (node && peers_check(node, &unknown))
            ask(lookup, node, false);
    }
    if (round_is_over(round))
        end_round(lookup);
}

static struct lookup *new_lookup(const char *node, const char *key)
{
    struct lookup *lookup = calloc(1, sizeof *lookup);
    if (!lookup)
        return NULL;
    COPY_TEXT(lookup->question.node, node);
    COPY_TEXT(lookup->question.key, key);
    question_id(node, key, lookup->id);
    HASH_ADD(by_question, lookups, id[0], strlen(lookup->id), lookup);
    if (hash_added(lookup->by_question))
        return lookup;
    free(lookup);
    return NULL;
}

void resolver_ask(json_t *args, struct callback callback)
{
    if (waiter_count == MOST_WAITERS) {
        callback_fail(callback, STATUS_BUSY, "%d look-ups are waiting already: try later",
                      MOST_WAITERS);
        return;
    }
    const char *node = text_at(args, "node"), *key = text_at(args, "key");
    struct waiter *waiter = calloc(1, sizeof *waiter);
    struct lookup *lookup = find_lookup(node, key);
    if (waiter && !lookup)
        lookup = new_lookup(node, key);
    if (!waiter || !lookup) {
        free(waiter);
        callback_ok(callback, NULL);
        return;
    }
    waiter->callback = callback;
    waiter->deadline = clock_now() + number_at(args, "wait");
    waiter->fresh = bool_at(args, "fresh");
    waiter->late = true;
    DL_APPEND(lookup->waiters, waiter);
    waiter_count++;
    if (!lookup->round.id)
        begin_round(lookup);
}

void resolver_wake(const char *key)
{
    const char *const scopes[] = {"", peers_self()};
    for (size_t i = 0; i < COUNT_OF(scopes); i++) {
        struct lookup *lookup = find_lookup(scopes[i], key);
        if (!lookup)
            continue;
        lookup->woken = true;
        if (!lookup->round.id)
            timer_set(names_loop, &lookup->timer, 0, begin_round, lookup);
    }
}

void resolver_stop(void)
{
    HASH_CLEAR(by_round, rounds);
    while (lookups)
        abandon(lookups, &(struct error){STATUS_STOPPING, "the gateway is stopping"});
}

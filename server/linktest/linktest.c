#include "server/linktest/linktest.h"

#include "base/clock.h"
#include "base/fields.h"
#include "server/events/events.h"
#include "server/linktest/calls.h"
#include "server/linktest/run.h"
#include "server/peers/peers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    KEPT_TESTS = 10,
    KEPT_PAIRS = 1 << 20, /* of all but the newest test */
    MOST_NODES_FOR_ALL_PAIRS = 1024,
};

struct order {
    char *nodes;
    bool all_pairs;
    double slow_below;
};
static CODEC(order, FIELD(order, nodes, .presence = REQUIRED), FIELD(order, all_pairs),
             FIELD(order, slow_below, .initial = 0.7, .min = 0.01, .max = 0.99));

struct waiter {
    struct test *test;
    struct callback callback;
    size_t first, limit;
    struct timer timer;
    struct waiter *prev, *next;
};

struct test {
    struct run run;
    struct waiter *waiters;
    struct test *next;
};

static struct link_tests {
    struct loop *loop;
    struct test *tests; /* newest first */
} instance;

static void answer(void *arg)
{
    struct waiter *waiter = arg;
    struct test *test = waiter->test;
    callback_ok(waiter->callback,
                results_describe(&test->run.results, waiter->first, waiter->limit));
    timer_cancel(test->run.loop, &waiter->timer);
    DL_DELETE(test->waiters, waiter);
    free(waiter);
}

static void changed(void *arg)
{
    struct test *test = arg;
    struct waiter *waiter, *after;
    events_publish("link_test", results_summary(&test->run.results));
    if (test->run.results.state == TEST_RUNNING)
        return;
    DL_FOREACH_SAFE(test->waiters, waiter, after) {
        answer(waiter);
    }
}

static void give(struct test *test, const json_t *args, struct callback callback)
{
    struct waiter *waiter = malloc(sizeof *waiter);
    if (!waiter) {
        callback_ok(callback, NULL);
        return;
    }
    int64_t limit = int_at(args, "limit");
    *waiter = (struct waiter){test, callback, (size_t)int_at(args, "first"),
                              .limit = limit ? (size_t)limit : MOST_PAIRS_IN_PAGE};
    DL_APPEND(test->waiters, waiter);
    if (test->run.results.state == TEST_RUNNING && number_at(args, "wait") > 0)
        timer_set(test->run.loop, &waiter->timer, number_at(args, "wait"), answer, waiter);
    else
        answer(waiter);
}

static void free_tests(struct test **list)
{
    for (struct test *test; (test = *list);) {
        *list = test->next;
        results_free(&test->run.results);
        free(test);
    }
}

static void forget_old(struct link_tests *all)
{
    struct test **link = &all->tests;
    for (size_t count = 0, pairs = 0; *link && count < KEPT_TESTS; count++, link = &(*link)->next) {
        pairs += (*link)->run.results.pairs.count;
        if (pairs > KEPT_PAIRS)
            break;
    }
    free_tests(link);
}

static bool read_order(const json_t *body, struct results *results, struct error *err)
{
    struct order order;
    if (!codec_decode_strictly(&order_codec, body, &order, err))
        return false;
    *results = (struct results){.id = random_u64(),
                                .all_pairs = order.all_pairs,
                                .slow_below = order.slow_below,
                                .started_at = clock_wall()};
    bool ok = hostlist_expand(order.nodes ? order.nodes : "", &results->names, err);
    codec_clear(&order_codec, &order);
    for (size_t i = 0; ok && i < results->names.count; i++)
        ok = peers_check(results->names.items[i], err);
    if (!ok)
        return false;
    if (results->names.count < 2)
        return fail(err, STATUS_INVALID, "'nodes' must name two nodes or more");
    return !results->all_pairs || results->names.count <= MOST_NODES_FOR_ALL_PAIRS ||
           fail(err, STATUS_INVALID, "all_pairs takes at most %d nodes", MOST_NODES_FOR_ALL_PAIRS);
}

static bool is_free(const struct link_tests *all, struct error *err)
{
    return !all->tests || all->tests->run.results.state != TEST_RUNNING ||
           fail(err, STATUS_CONFLICT,
                "the link test %016" PRIx64
                " is running, and two would disturb each other: wait for it, or cancel it",
                all->tests->run.results.id);
}

static void create(void *context, json_t *args, struct callback callback)
{
    struct link_tests *all = context;
    struct error err;
    struct test *test = malloc(sizeof *test);
    if (!test) {
        callback_ok(callback, NULL);
        return;
    }
    *test = (struct test){.run = {.loop = all->loop, .changed = changed, .arg = test}};
    if (!read_order(json_object_get(args, "body"), &test->run.results, &err) ||
        !is_free(all, &err) || !rounds_start(&test->run, &err)) {
        free_tests(&test);
        callback_error(callback, &err);
        return;
    }
    LL_PREPEND(all->tests, test);
    forget_old(all);
    changed(test);
    give(test, args, callback);
}

static void get(void *context, json_t *args, struct callback callback)
{
    const struct link_tests *all = context;
    for (struct test *test = all->tests; test; test = test->next) {
        char id[24];
        snprintf(id, sizeof id, "%016" PRIx64, test->run.results.id);
        if (strcmp(id, text_at(args, "id")))
            continue;
        if (bool_at(args, "cancel"))
            rounds_end(&test->run, TEST_CANCELLED);
        give(test, args, callback);
        return;
    }
    callback_fail(callback, STATUS_NOT_FOUND,
                  "there is no link test '%.64s': GET /v1/link-tests lists those that are kept",
                  text_at(args, "id"));
}

static void list(void *context, json_t *args, struct callback callback)
{
    (void)args;
    const struct link_tests *all = context;
    json_t *summaries = json_array();
    for (const struct test *test = all->tests; test; test = test->next)
        json_array_append_new(summaries, results_summary(&test->run.results));
    callback_ok(callback, summaries);
}

void linktest_create(json_t *body, double wait, struct callback callback)
{
    loop_call_with(instance.loop, create, &instance,
                   json_pack("{so sf}", "body", body, "wait", wait), callback);
}

void linktest_get(const char *id, double wait, int64_t first, int64_t limit,
                  struct callback callback)
{
    loop_call_with(instance.loop, get, &instance,
                   json_pack("{so sf sI sI}", "id", json_bytes(id), "wait", wait, "first",
                             (json_int_t)first, "limit", (json_int_t)limit),
                   callback);
}

void linktest_cancel(const char *id, struct callback callback)
{
    loop_call_with(instance.loop, get, &instance,
                   json_pack("{so sb}", "id", json_bytes(id), "cancel", true), callback);
}

void linktest_list(struct callback callback)
{
    loop_call_with(instance.loop, list, &instance, json_object(), callback);
}

bool linktest_start(const struct settings *settings, struct error *err)
{
    (void)settings;
    linktest_offer_calls();
    instance.loop = loop_start("linktest", err);
    return instance.loop;
}

static void give_up(void)
{
    if (instance.tests)
        rounds_end(&instance.tests->run, TEST_CANCELLED);
    free_tests(&instance.tests);
}

void linktest_stop(void)
{
    if (!instance.loop)
        return;
    loop_run(instance.loop, give_up);
    loop_stop(instance.loop);
    loop_free(instance.loop);
}

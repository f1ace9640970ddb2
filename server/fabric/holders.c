#include "server/fabric/holders.h"

#include "base/clock.h"
#include "base/fields.h"
#include "server/fabric/describe.h"
#include "server/fabric/processes.h"
#include "server/fabric/rails.h"
#include "server/fabric/snapshots.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

static const double PATIENCE = 3;
/* Lanes that retry ask often, and a search costs a system call for each descriptor on the node. */
static const double LEAST_REFRESH_INTERVAL = 5;

struct waiter {
    struct waiter *prev, *next;
    char unit[NAME_SIZE];
    struct callback callback;
    uint64_t search; /* the first that starts after it asked */
    struct timer timer;
};

/* The loop's own. */
static struct waiter *waiters;
static pthread_t thread;
static bool searching;
static uint64_t searches;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct loop *loop; /* NULL once stopped */
static json_t *last_found;
static double last_at;

static void start_search(void);

static void call_loop(call_fn *fn, json_t *args, struct callback callback)
{
    pthread_mutex_lock(&lock);
    bool running = loop;
    if (running)
        loop_call(loop, fn, args, callback);
    pthread_mutex_unlock(&lock);
    if (running)
        return;
    json_decref(args);
    callback_fail(callback, STATUS_STOPPING, "the gateway is stopping");
}

/* {holders, hidden, searched_at} of one unit, by the last search. */
static json_t *last_seen(const char *name)
{
    json_t *holders = json_array(), *unit = json_bytes(name), *holder;
    size_t i;
    pthread_mutex_lock(&lock);
    json_array_foreach(json_object_get(last_found, "holders"), i, holder) {
        if (!json_equal(json_object_get(holder, "unit"), unit))
            continue;
        json_t *copy = json_deep_copy(holder);
        json_object_del(copy, "unit");
        json_array_append_new(holders, copy);
    }
    const char *hidden = last_found ? text_at(last_found, "hidden") : "/proc is being searched";
    json_t *seen = json_pack("{so ss sf}", "holders", holders, "hidden", hidden, "at", last_at);
    pthread_mutex_unlock(&lock);
    json_decref(unit);
    return seen;
}

/* Why the list may lack some holders, or NULL. */
static const char *why_incomplete(const struct unit *unit, const json_t *seen, bool late)
{
    if (late)
        return "the search of /proc has not ended, so this list is the one before";
    if (!*unit->device_node)
        return "the unit's device node is not known";
    if (*text_at(seen, "hidden"))
        return text_at(seen, "hidden");
    bool taken = unit->free_contexts >= 0 && unit->free_contexts < unit->contexts;
    return taken && !json_array_size(json_object_get(seen, "holders"))
               ? "contexts are taken, but by no process that /proc shows"
               : NULL;
}

static void reply(struct waiter *waiter, bool late)
{
    const struct snapshot *snapshot = fabric_snapshot();
    const struct unit *unit = snapshot_unit(snapshot, waiter->unit);
    if (unit) {
        json_t *seen = last_seen(unit->name);
        const char *reason = why_incomplete(unit, seen, late);
        callback_ok(waiter->callback,
                    json_pack("{so sb so so ss ss? so sO}", "unit", json_bytes(unit->name),
                              "simulated", snapshot->simulated, "contexts", describe_contexts(unit),
                              "device_node", json_known_text(unit->device_node), "visibility",
                              reason ? "incomplete" : "complete", "reason", reason, "searched_at",
                              json_time(number_at(seen, "at")), "holders",
                              json_object_get(seen, "holders")));
        json_decref(seen);
    } else {
        callback_fail(waiter->callback, STATUS_NOT_FOUND, "the unit %s has just gone",
                      waiter->unit);
    }
    snapshot_release(snapshot);
    timer_cancel(loop, &waiter->timer);
    DL_DELETE(waiters, waiter);
    free(waiter);
}

static void give_up(void *waiter)
{
    reply(waiter, true);
}

static void search_ended(json_t *args, struct callback callback)
{
    (void)args, (void)callback;
    if (!searching)
        return;
    pthread_join(thread, NULL);
    searching = false;
    while (waiters && waiters->search <= searches)
        reply(waiters, false);
    if (waiters)
        start_search();
}

/* /proc shows paths with their links resolved. */
static json_t *device_nodes(void)
{
    json_t *nodes = json_object();
    const struct snapshot *snapshot = fabric_snapshot();
    for (size_t i = 0; i < snapshot->unit_count; i++) {
        const struct unit *unit = snapshot->units[i];
        char path[PATH_MAX];
        if (*unit->device_node)
            json_object_set_new_nocheck(
                nodes, realpath(unit->device_node, path) ? path : unit->device_node,
                json_bytes(unit->name));
    }
    snapshot_release(snapshot);
    return nodes;
}

static void *search(void *arg)
{
    pthread_setname_np(pthread_self(), "holders");
    double began = clock_wall();
    json_t *nodes = device_nodes(), *found = processes_holding(nodes);
    json_decref(nodes);
    pthread_mutex_lock(&lock);
    json_decref(last_found);
    last_found = found;
    last_at = began;
    pthread_mutex_unlock(&lock);
    call_loop(search_ended, json_object(), NO_CALLBACK);
    return arg;
}

/* If no thread can be started, the waiters' timers answer them. */
static void start_search(void)
{
    if (searching || !loop)
        return;
    searching = !pthread_create(&thread, NULL, search, NULL);
    searches += searching;
}

static void refresh(json_t *args, struct callback callback)
{
    (void)args, (void)callback;
    start_search();
}

static void ask(json_t *args, struct callback callback)
{
    struct waiter *waiter = loop ? calloc(1, sizeof *waiter) : NULL;
    if (!waiter) {
        callback_ok(callback, NULL);
        return;
    }
    bytes_at(args, "unit", waiter->unit, sizeof waiter->unit);
    waiter->callback = callback;
    waiter->search = searches + 1;
    DL_APPEND(waiters, waiter);
    timer_set(loop, &waiter->timer, PATIENCE, give_up, waiter);
    start_search();
}

void holders_start(struct loop *fabric_loop)
{
    loop = fabric_loop;
}

void holders_stop(double deadline)
{
    while (waiters)
        reply(waiters, true);
    struct timespec until = clock_timespec(clock_wall() + deadline - clock_now());
    if (searching && pthread_timedjoin_np(thread, NULL, &until) != 0)
        pthread_detach(thread);
    searching = false;
    pthread_mutex_lock(&lock);
    loop = NULL;
    json_decref(last_found);
    last_found = NULL;
    pthread_mutex_unlock(&lock);
}

void holders_refresh(void)
{
    call_loop(refresh, json_object(), NO_CALLBACK);
}

double holders_jobs(void (*found)(void *arg, int64_t job), void *arg)
{
    size_t i;
    json_t *holder;
    pthread_mutex_lock(&lock);
    json_array_foreach(json_object_get(last_found, "holders"), i, holder) {
        if (int_at(holder, "slurm_job") > 0)
            found(arg, int_at(holder, "slurm_job"));
    }
    double began = last_at;
    pthread_mutex_unlock(&lock);
    return began;
}

void holders_describe(const char *unit, struct callback callback)
{
    call_loop(ask, json_pack("{so}", "unit", json_bytes(unit)), callback);
}

static void print_holder(FILE *out, const json_t *holder)
{
    fprintf(out, "pid %" PRId64 " (%s, ", int_at(holder, "pid"), text_at(holder, "command"));
    if (*text_at(holder, "user"))
        fputs(text_at(holder, "user"), out);
    else
        fprintf(out, "uid %" PRId64, int_at(holder, "uid"));
    if (json_is_integer(json_object_get(holder, "slurm_job")))
        fprintf(out, ", job %" PRId64, int_at(holder, "slurm_job"));
    fputc(')', out);
}

void fabric_holders_text(int number, char *text, size_t size)
{
    enum {
        MOST_NAMED = 5
    };
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "hfi1_%d", number);
    json_t *seen = last_seen(name), *holders = json_object_get(seen, "holders");
    size_t count = json_array_size(holders);
    memset(text, 0, size);
    FILE *out = fmemopen(text, size - 1, "w");
    for (size_t i = 0; out && i < count && i < MOST_NAMED; i++) {
        fputs(i ? ", " : "", out);
        print_holder(out, json_array_get(holders, i));
    }
    if (out) {
        if (count > MOST_NAMED)
            fprintf(out, " and %zu more", count - MOST_NAMED);
        if (!count || *text_at(seen, "hidden"))
            fputs(count ? " (the list is incomplete)" : "processes that the gateway cannot see",
                  out);
        fclose(out);
    }
    if (clock_wall() - number_at(seen, "at") > LEAST_REFRESH_INTERVAL)
        holders_refresh();
    json_decref(seen);
}

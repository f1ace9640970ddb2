/* The lanes' start, pace and stop, and what other threads read of them. */
#include "base/clock.h"
#include "server/lanes/lane.h"
#include "server/peers/peers.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

#define HANG_UP_SECONDS 1.0

struct lanes lanes;

static struct timer ticker;
static double ticked_at;
static atomic_uint untold; /* peers that have yet to hear that we stop */
static struct error stopping = {.code = STATUS_STOPPING};

static struct waiter {
    struct callback callback;
    struct waiter *next;
} * transport_waiters;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    json_t *endpoints, *transports;
    struct lane_stats stats;
    struct error unready;
} shown;

bool lanes_welcome(struct error *err)
{
    if (lanes.stopping)
        *err = stopping;
    else if (lanes.stats.drained)
        error_set(err, STATUS_DRAINING, "%s is drained: DELETE /v1/drain there undoes that",
                  peers_self());
    return !lanes.stopping && !lanes.stats.drained;
}

static void replace(json_t **snapshot, json_t *fresh)
{
    json_decref(*snapshot);
    *snapshot = fresh;
}

void lanes_publish(void)
{
    const struct settings *settings = lanes.settings;
    struct error unready = {0};
    json_t *endpoints = json_array();
    for (const struct lane *lane = lanes.list; lane; lane = lane->next)
        if (lane->process)
            json_array_append_new(endpoints, lane_describe(lane));
    int64_t rails = settings->lanes_per_peer ? settings->lanes_per_peer : kinds_unit_count();
    lanes.stats.open = (unsigned)json_array_size(endpoints);
    lanes.stats.rails = (unsigned)MAX(1, MIN(rails, settings->max_endpoints));
    if (lanes_welcome(&unready))
        kinds_ready(&unready);
    pthread_mutex_lock(&lock);
    replace(&shown.endpoints, endpoints);
    shown.stats = lanes.stats;
    shown.unready = unready;
    pthread_mutex_unlock(&lock);
}

static json_t *copy_of(json_t *const *snapshot)
{
    pthread_mutex_lock(&lock);
    json_t *copy = *snapshot ? json_deep_copy(*snapshot) : json_array();
    pthread_mutex_unlock(&lock);
    return copy;
}

json_t *lanes_endpoints(void)
{
    return copy_of(&shown.endpoints);
}

json_t *lanes_transports(void)
{
    return copy_of(&shown.transports);
}

json_t *lanes_identity(void)
{
    return identity_describe(lanes.settings);
}

bool lanes_ready(struct error *err)
{
    pthread_mutex_lock(&lock);
    *err = shown.unready;
    pthread_mutex_unlock(&lock);
    return !err->code;
}

struct lane_stats lanes_stats(void)
{
    pthread_mutex_lock(&lock);
    struct lane_stats stats = shown.stats;
    pthread_mutex_unlock(&lock);
    return stats;
}

static void answer_waiters(void)
{
    while (transport_waiters && (kinds_checked() || lanes.stopping)) {
        struct waiter *waiter = transport_waiters;
        transport_waiters = waiter->next;
        callback_ok(waiter->callback, lanes_transports());
        free(waiter);
    }
}

static void await_transports(json_t *args, struct callback callback)
{
    struct waiter *waiter = malloc(sizeof *waiter);
    (void)args;
    if (!waiter) {
        callback_ok(callback, NULL);
        return;
    }
    *waiter = (struct waiter){callback, transport_waiters};
    transport_waiters = waiter;
    answer_waiters();
}

void lanes_await_transports(struct callback callback)
{
    loop_call(lanes.loop, await_transports, NULL, callback);
}

static void kinds_changed(void)
{
    json_t *transports = kinds_describe(false);
    pthread_mutex_lock(&lock);
    replace(&shown.transports, transports);
    pthread_mutex_unlock(&lock);
    lanes_publish();
    answer_waiters();
    streams_schedule();
}

static void tick(void *arg)
{
    struct lane *lane, *after;
    /* If this process was itself held up, the workers' heartbeats have yet to be read. */
    bool late = clock_now() - ticked_at > 0.5 * lanes.settings->stall_timeout && !arg;
    kinds_tend();
    DL_FOREACH_SAFE(lanes.list, lane, after) {
        if (!late)
            lane_tend(lane);
    }
    room_tend();
    ticked_at = clock_now();
    if (late && lanes.list)
        timer_set(lanes.loop, &ticker, 0.02, tick, &ticker);
    else
        lanes_pace();
}

void lanes_pace(void)
{
    const struct settings *settings = lanes.settings;
    double pause = fmin(0.25, fmin(settings->stall_timeout, settings->lane_idle_timeout) / 4);
    pause = lanes.list ? pause : 1;
    if (ticker.due == 0 || ticker.due > clock_now() + pause)
        timer_set(lanes.loop, &ticker, pause, tick, NULL);
}

static void begin(void)
{
    kinds_tend();
    kinds_changed();
    lanes_pace();
}

bool lanes_start(const struct settings *settings, struct error *err)
{
    lanes.settings = settings;
    lanes.loop = control_loop();
    snprintf(stopping.detail, sizeof stopping.detail, "%s is stopping", peers_self());
    if (!drain_load(err) || !processes_start(settings, err) ||
        !kinds_start(settings, kinds_changed, err))
        return false;
    setup_start();
    room_start();
    loop_run(lanes.loop, begin);
    return true;
}

static void told(void *arg, json_t *result, const struct error *err)
{
    (void)arg, (void)err;
    json_decref(result);
    untold--;
}

static void close_all(void)
{
    struct lane *lane, *after;
    lanes.stopping = true;
    kinds_stop();
    DL_FOREACH_SAFE(lanes.list, lane, after) {
        if (lane->state == LANE_CLOSING)
            continue;
        untold++;
        lane_close(lane, &stopping, (struct callback){told, NULL});
    }
}

void lanes_hang_up(void)
{
    if (!lanes.loop)
        return;
    loop_run(lanes.loop, close_all);
    double end = clock_now() + HANG_UP_SECONDS;
    while ((untold || lanes_stats().open) && clock_now() < end)
        clock_sleep(0.002);
}

static void end(void)
{
    lanes.stopping = true;
    timer_cancel(lanes.loop, &ticker);
    answer_waiters();
    drain_stop(&stopping);
    kinds_stop();
    streams_end_all(&stopping);
    while (lanes.list)
        lane_free(lanes.list);
    processes_stop();
    pthread_mutex_lock(&lock);
    replace(&shown.endpoints, NULL);
    replace(&shown.transports, NULL);
    pthread_mutex_unlock(&lock);
    probes_free();
}

void lanes_stop(void)
{
    loop_run(lanes.loop, end);
}

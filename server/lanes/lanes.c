/* The lanes' start, tick and stop, and what other threads read of them. */
#include "base/clock.h"
#include "server/lanes/lane.h"
#include "server/peers/peers.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

#define HANG_UP_SECONDS 1.0

struct transports_waiter {
    struct callback callback;
    struct transports_waiter *next;
};

/* Static, because other threads may read `shown` before the start and after the stop. */
static struct lanes instance = {.shown.lock = PTHREAD_MUTEX_INITIALIZER};

struct lanes *lanes_instance(void)
{
    return &instance;
}

bool lanes_welcome(struct error *err)
{
    if (instance.stopping.code) {
        *err = instance.stopping;
        return false;
    }
    return !instance.stats.drained ||
           fail(err, STATUS_DRAINING, "%s is drained: psmgate drain --undo there undoes that",
                peers_self());
}

bool lanes_admit(const struct actor *actor, struct error *err)
{
    return lanes_welcome(err) && jobs_admit(actor, err);
}

static void replace(json_t **snapshot, json_t *fresh)
{
    json_decref(*snapshot);
    *snapshot = fresh;
}

void lanes_publish(struct lanes *lanes)
{
    const struct settings *settings = lanes->settings;
    struct error unready = {0};
    json_t *endpoints = json_array();
    for (const struct lane *lane = lanes->list; lane; lane = lane->next)
        if (lane->process)
            json_array_append_new(endpoints, lane_describe(lane));
    int64_t rails = settings->lanes_per_peer ? settings->lanes_per_peer
                                             : transports_unit_count(&lanes->transports);
    lanes->stats.open = (unsigned)json_array_size(endpoints);
    lanes->stats.rails = (unsigned)MAX(1, MIN(rails, settings->max_endpoints));
    if (lanes_welcome(&unready))
        transports_ready(&lanes->transports, &unready);
    pthread_mutex_lock(&lanes->shown.lock);
    replace(&lanes->shown.endpoints, endpoints);
    lanes->shown.stats = lanes->stats;
    lanes->shown.unready = unready;
    pthread_mutex_unlock(&lanes->shown.lock);
}

static json_t *copy_of(json_t *const *snapshot)
{
    pthread_mutex_lock(&instance.shown.lock);
    json_t *copy = *snapshot ? json_deep_copy(*snapshot) : json_array();
    pthread_mutex_unlock(&instance.shown.lock);
    return copy;
}

json_t *lanes_endpoints(void)
{
    return copy_of(&instance.shown.endpoints);
}

json_t *lanes_transports(void)
{
    return copy_of(&instance.shown.transports);
}

json_t *lanes_identity(void)
{
    struct identity identity = identity_read(instance.settings);
    return codec_encode(&identity_codec, &identity);
}

bool lanes_ready(struct error *err)
{
    pthread_mutex_lock(&instance.shown.lock);
    *err = instance.shown.unready;
    pthread_mutex_unlock(&instance.shown.lock);
    return !err->code;
}

struct stalls lanes_stalls(void)
{
    pthread_mutex_lock(&instance.shown.lock);
    struct stalls stalls = instance.shown.stalls;
    pthread_mutex_unlock(&instance.shown.lock);
    return stalls;
}

struct lane_stats lanes_stats(void)
{
    pthread_mutex_lock(&instance.shown.lock);
    struct lane_stats stats = instance.shown.stats;
    pthread_mutex_unlock(&instance.shown.lock);
    return stats;
}

static void answer_waiters(struct lanes *lanes)
{
    if (!transports_checked(&lanes->transports) && !lanes->stopping.code)
        return;
    while (lanes->transports_waiters) {
        struct transports_waiter *waiter = lanes->transports_waiters;
        lanes->transports_waiters = waiter->next;
        callback_ok(waiter->callback, lanes_transports());
        free(waiter);
    }
}

static void await_transports(void *context, json_t *args, struct callback callback)
{
    struct lanes *lanes = context;
    struct transports_waiter *waiter = malloc(sizeof *waiter);
    (void)args;
    if (!waiter) {
        callback_ok(callback, NULL);
        return;
    }
    *waiter = (struct transports_waiter){callback, lanes->transports_waiters};
    lanes->transports_waiters = waiter;
    answer_waiters(lanes);
}

void lanes_await_transports(struct callback callback)
{
    loop_call_with(instance.loop, await_transports, &instance, NULL, callback);
}

static void send_log_filters(void *processes, json_t *args, struct callback callback)
{
    (void)args, (void)callback;
    processes_send_log_filters(processes);
}

void lanes_pass_on_log_filters(void)
{
    loop_call_with(instance.loop, send_log_filters, &instance.processes, NULL, NO_CALLBACK);
}

static void transports_changed(void *arg)
{
    struct lanes *lanes = arg;
    json_t *transports = transports_describe(&lanes->transports);
    pthread_mutex_lock(&lanes->shown.lock);
    replace(&lanes->shown.transports, transports);
    pthread_mutex_unlock(&lanes->shown.lock);
    lanes_publish(lanes);
    answer_waiters(lanes);
    streams_schedule(lanes);
}

static void tend(void *arg)
{
    struct lanes *lanes = arg;
    struct lane *lane, *after;
    transports_tend(&lanes->transports);
    DL_FOREACH_SAFE(lanes->list, lane, after) {
        lane_tend(lane);
    }
    capacity_tend(lanes);
    trials_tend(lanes);
    setbacks_expire(lanes, clock_now());
    lanes->ticked_at = clock_now();
    lanes_schedule_tick(lanes);
}

/* If this process was itself held up, it reads the workers' heartbeats before it judges them. */
static void tick(void *arg)
{
    struct lanes *lanes = arg;
    if (lanes->list && clock_now() - lanes->ticked_at > 0.5 * lanes->settings->stall_timeout)
        timer_set(lanes->loop, &lanes->ticker, 0.02, tend, lanes);
    else
        tend(lanes);
}

void lanes_schedule_tick(struct lanes *lanes)
{
    const struct settings *settings = lanes->settings;
    double pause = fmin(0.25, fmin(settings->stall_timeout, settings->lane_idle_timeout) / 4);
    pause = lanes->list ? pause : 1;
    if (lanes->ticker.due == 0 || lanes->ticker.due > clock_now() + pause)
        timer_set(lanes->loop, &lanes->ticker, pause, tick, lanes);
}

static void begin(void)
{
    drain_start(&instance);
    transports_tend(&instance.transports);
    transports_changed(&instance);
    lanes_schedule_tick(&instance);
}

bool lanes_start(const struct settings *settings, struct error *err)
{
    struct lanes *lanes = &instance;
    lanes->settings = settings;
    lanes->loop = control_loop();
    lanes->processes =
        (struct processes){.settings = settings, .loop = lanes->loop, .bucket = -1, .marks = -1};
    lanes->transports = (struct transports){
        .processes = &lanes->processes, .changed = transports_changed, .arg = lanes};
    if (!drain_load(lanes, err) || !processes_start(&lanes->processes, err) ||
        !transports_start(&lanes->transports, err))
        return false;
    setup_start(lanes);
    capacity_start(lanes);
    loop_run(lanes->loop, begin);
    return true;
}

static void begin_stopping(struct lanes *lanes)
{
    error_set(&lanes->stopping, STATUS_STOPPING, "%s is stopping", peers_self());
    transports_stop(&lanes->transports);
}

static void told(void *arg, json_t *result, const struct error *err)
{
    struct lanes *lanes = arg;
    (void)err;
    json_decref(result);
    lanes->untold--;
}

static void close_all(void)
{
    struct lanes *lanes = &instance;
    struct lane *lane, *after;
    begin_stopping(lanes);
    lanes->hang_up_seconds = HANG_UP_SECONDS;
    DL_FOREACH_SAFE(lanes->list, lane, after) {
        if (lane->status.stuck)
            lanes->hang_up_seconds = STUCK_CLOSE_SECONDS;
        if (lane->state == LANE_CLOSING)
            continue;
        lanes->untold++;
        lane_close(lane, &lanes->stopping, (struct callback){told, lanes});
    }
}

void lanes_hang_up(void)
{
    if (!instance.loop)
        return;
    loop_run(instance.loop, close_all);
    double end = clock_now() + instance.hang_up_seconds;
    while ((instance.untold || lanes_stats().open) && clock_now() < end)
        clock_sleep(0.002);
}

static void end(void)
{
    struct lanes *lanes = &instance;
    begin_stopping(lanes);
    timer_cancel(lanes->loop, &lanes->ticker);
    answer_waiters(lanes);
    drain_stop(lanes, &lanes->stopping);
    streams_end_all(lanes, &lanes->stopping);
    while (lanes->list)
        lane_free(lanes->list);
    setbacks_expire(lanes, INFINITY);
    processes_stop(&lanes->processes);
    pthread_mutex_lock(&lanes->shown.lock);
    replace(&lanes->shown.endpoints, NULL);
    replace(&lanes->shown.transports, NULL);
    pthread_mutex_unlock(&lanes->shown.lock);
    probes_free(lanes);
}

void lanes_stop(void)
{
    loop_run(instance.loop, end);
}

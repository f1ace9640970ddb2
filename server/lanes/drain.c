/* Draining: giving every context back, and remembering that over a restart. */
#include "base/clock.h"
#include "base/fields.h"
#include "base/log.h"
#include "server/events/events.h"
#include "server/journal/journal.h"
#include "server/lanes/lane.h"
#include "server/peers/peers.h"

#include <stdlib.h>
#include <utlist.h>

#define EXIT_SECONDS 5.0

struct drain {
    struct loop_task task;
    struct lanes *owner;
    struct awaited stored;
    struct callback callback;
    struct timer timer;
    double deadline;
    enum drain_change change;
    struct drain *prev, *next;
};

static json_t *load(json_t *args, struct error *err)
{
    (void)args;
    return journal_query("SELECT drained FROM drain", NULL, err);
}

static json_t *store(json_t *args, struct error *err)
{
    return journal_query("UPDATE drain SET drained = ?", json_pack("[b]", bool_at(args, "drained")),
                         err);
}

bool drain_load(struct lanes *lanes, struct error *err)
{
    static const char *const steps[] = {
        "CREATE TABLE drain (drained INTEGER NOT NULL); INSERT INTO drain VALUES (0)"};
    if (!journal_migrate("lanes", steps, COUNT_OF(steps), err))
        return false;
    json_t *rows = journal_run(load, NULL, err);
    if (!rows)
        return false;
    lanes->stats.drained = int_at(json_array_get(rows, 0), "drained");
    json_decref(rows);
    if (lanes->stats.drained)
        log_trace("lanes", "this node is still drained: psmgate drain --undo undoes that");
    return true;
}

json_t *lanes_holds(void)
{
    bool drained = lanes_stats().drained;
    json_t *holds = jobs_describe();
    if (drained)
        json_array_insert_new(
            holds, 0, json_pack("{ss sn sn sn}", "owner", "administrator", "job", "user", "since"));
    return json_pack("{sb so}", "drained", drained, "holds", holds);
}

static void conclude(struct drain *drain, const struct error *err)
{
    if (err)
        callback_error(drain->callback, err);
    else
        callback_ok(drain->callback, lanes_holds());
    await_cancel(&drain->stored);
    timer_cancel(drain->owner->loop, &drain->timer);
    DL_DELETE(drain->owner->drains, drain);
    free(drain);
}

static bool has_to_wait(const struct drain *drain)
{
    struct lanes *lanes = drain->owner;
    if (drain->change >= DRAIN_READ_JOBS)
        return capacity_vacate(lanes);
    return drain->change == DRAIN_SET && lanes->stats.drained && lanes->list;
}

static void await_workers(void *arg)
{
    struct drain *drain = arg;
    struct lanes *lanes = drain->owner;
    if (!has_to_wait(drain))
        conclude(drain, NULL);
    else if (clock_now() > drain->deadline)
        conclude(drain, &(struct error){STATUS_TIMEOUT,
                                        "a killed worker has not exited, and still "
                                        "holds its endpoint: see psmgate units --holders"});
    else
        timer_set(lanes->loop, &drain->timer, 0.002, await_workers, drain);
}

static void stored(void *arg, json_t *result, const struct error *err)
{
    struct drain *drain = arg;
    (void)result;
    if (err) {
        struct error partly = *err;
        error_prefix(&partly, "it is done, but would not outlive a restart");
        conclude(drain, &partly);
    } else {
        await_workers(drain);
    }
}

static void end_lanes(struct lanes *lanes)
{
    struct error why;
    struct lane *lane, *after;
    if (lanes_admit(NULL, &why))
        return;
    DL_FOREACH_SAFE(lanes->list, lane, after) {
        if (lane->state == LANE_CLOSING)
            lane_hurry(lane);
        else
            lane_close(lane, &why, NO_CALLBACK);
    }
}

static void set_drained(struct drain *drain)
{
    struct lanes *lanes = drain->owner;
    bool drained = drain->change == DRAIN_SET;
    if (lanes->stats.drained != drained) {
        log_trace("lanes", drained ? "drained" : "no longer drained");
        events_publish("drain", json_pack("{sb}", "drained", drained));
    }
    lanes->stats.drained = drained;
    if (drained)
        end_lanes(lanes);
    lanes_publish(lanes);
    streams_schedule(lanes);
    journal_call(store, json_pack("{sb}", "drained", drained),
                 loop_await(lanes->loop, &drain->stored, stored, drain));
}

static void make_change(struct loop_task *task)
{
    struct drain *drain = (struct drain *)task;
    drain->deadline = clock_now() + EXIT_SECONDS;
    DL_APPEND(drain->owner->drains, drain);
    if (drain->change == DRAIN_READ_JOBS)
        jobs_refresh();
    if (drain->change >= DRAIN_READ_JOBS)
        await_workers(drain);
    else
        set_drained(drain);
}

void lanes_drain(enum drain_change change, struct callback callback)
{
    struct drain *drain = malloc(sizeof *drain);
    if (!drain) {
        callback_ok(callback, NULL);
        return;
    }
    *drain = (struct drain){
        .task.run = make_change, .owner = lanes_instance(), .callback = callback, .change = change};
    if (loop_post(drain->owner->loop, &drain->task))
        return;
    callback_fail(callback, STATUS_STOPPING, "the gateway is stopping");
    free(drain);
}

static void serve_vacate(json_t *args, struct callback callback)
{
    (void)args;
    lanes_drain(DRAIN_VACATE, callback);
}

/* The lanes of an earlier job's transfers close too. Those transfers resume. */
static void jobs_changed(void *arg, bool begun)
{
    struct lanes *lanes = arg;
    struct stream *stream, *after;
    struct error why;
    if (begun)
        end_lanes(lanes);
    /* The next attempt of a stopped stream is refused, which tells a driver outside the job why. */
    DL_FOREACH_SAFE(lanes->placed, stream, after) {
        if (!job_goes_on(&stream->actor, &why))
            stream_stop(stream);
    }
    streams_schedule(lanes);
}

void drain_start(struct lanes *lanes)
{
    lanes->jobs_listener = (struct jobs_listener){jobs_changed, lanes, NULL};
    jobs_listen(&lanes->jobs_listener);
    peers_serve("lanes.vacate", NULL, serve_vacate);
}

void drain_stop(struct lanes *lanes, const struct error *why)
{
    struct drain *drain, *after;
    DL_FOREACH_SAFE(lanes->drains, drain, after) {
        conclude(drain, why);
    }
}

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
    struct lanes *owner;
    struct awaited stored;
    struct callback callback;
    struct timer timer;
    double deadline;
    bool drained;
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
        log_trace("lanes", "this node is still drained: DELETE /v1/drain undoes that");
    return true;
}

static void conclude(struct drain *drain, const struct error *err)
{
    if (err)
        callback_error(drain->callback, err);
    else
        callback_ok(drain->callback, json_pack("{sb}", "drained", drain->drained));
    await_cancel(&drain->stored);
    timer_cancel(drain->owner->loop, &drain->timer);
    DL_DELETE(drain->owner->drains, drain);
    free(drain);
}

static void await_workers(void *arg)
{
    struct drain *drain = arg;
    const struct lanes *lanes = drain->owner;
    if (!drain->drained || !lanes->stats.drained || !lanes->list)
        conclude(drain, NULL);
    else if (clock_now() > drain->deadline)
        conclude(drain, &(struct error){STATUS_TIMEOUT, "a killed worker has not exited, and still "
                                                        "holds its endpoint: see /v1/endpoints"});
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
    if (lanes_welcome(&why))
        return;
    DL_FOREACH_SAFE(lanes->list, lane, after) {
        if (lane->state == LANE_CLOSING)
            lane_hurry(lane);
        else
            lane_close(lane, &why, NO_CALLBACK);
    }
}

static void change(void *context, json_t *args, struct callback callback)
{
    struct lanes *lanes = context;
    struct drain *drain = calloc(1, sizeof *drain);
    if (!drain) {
        callback_ok(callback, NULL);
        return;
    }
    *drain = (struct drain){.owner = lanes,
                            .callback = callback,
                            .deadline = clock_now() + EXIT_SECONDS,
                            .drained = bool_at(args, "drained")};
    DL_APPEND(lanes->drains, drain);
    if (lanes->stats.drained != drain->drained) {
        log_trace("lanes", drain->drained ? "drained" : "no longer drained");
        events_publish("drain", json_deep_copy(args));
    }
    lanes->stats.drained = drain->drained;
    end_lanes(lanes);
    lanes_publish(lanes);
    streams_schedule(lanes);
    journal_call(store, json_deep_copy(args),
                 loop_await(lanes->loop, &drain->stored, stored, drain));
}

void lanes_drain(bool drained, struct callback callback)
{
    struct lanes *lanes = lanes_instance();
    loop_call_with(lanes->loop, change, lanes, json_pack("{sb}", "drained", drained), callback);
}

void drain_stop(struct lanes *lanes, const struct error *why)
{
    struct drain *drain, *after;
    DL_FOREACH_SAFE(lanes->drains, drain, after) {
        conclude(drain, why);
    }
}

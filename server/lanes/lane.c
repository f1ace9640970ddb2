/* One lane's life: its worker's messages, its deadlines and its end. */
#include "server/lanes/lane.h"

#include "base/clock.h"
#include "base/cpuset.h"
#include "base/fields.h"
#include "base/log.h"
#include "server/events/events.h"
#include "server/exports/exports.h"
#include "server/fabric/rails.h"
#include "server/peers/peers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define TELL_SECONDS 2.0
#define KILL_SECONDS 2.0
#define EXPORT_STALL_SECONDS 2.0 /* longer than from one heartbeat to the next */

static CODEC(lane_status, FIELD(lane_status, bytes_sent), FIELD(lane_status, bytes_received),
             FIELD(lane_status, chunks_corrupt), FIELD(lane_status, stuck));

struct lane *lane_new(struct lanes *lanes, uint64_t id, const char *peer, int rail,
                      struct error *err)
{
    struct lane *lane = calloc(1, sizeof *lane);
    if (!lane) {
        fail_memory(err);
        return NULL;
    }
    *lane = (struct lane){.owner = lanes,
                          .id = id,
                          .rail = rail,
                          .unit = NO_UNIT,
                          .peer_unit = NO_UNIT,
                          .opened_at = INFINITY};
    COPY_TEXT(lane->peer, peer);
    DL_APPEND(lanes->list, lane);
    lane_enter(lane, LANE_ASKING);
    lanes_schedule_tick(lanes);
    return lane;
}

struct lane *lane_find(const struct lanes *lanes, uint64_t id, const char *peer)
{
    for (struct lane *lane = lanes->list; lane; lane = lane->next)
        if (lane->id == id && lane->state != LANE_CLOSING && (!peer || !strcmp(lane->peer, peer)))
            return lane;
    return NULL;
}

/* A lane within one node has both its ends here, and carries data one way. */
struct lane *lane_to(const struct lanes *lanes, const char *peer, int rail)
{
    for (struct lane *lane = lanes->list; lane; lane = lane->next)
        if (lane->rail == rail && lane->state != LANE_CLOSING && !strcmp(lane->peer, peer) &&
            (lane_is_ours(lane) || strcmp(peer, peers_self())))
            return lane;
    return NULL;
}

unsigned lane_window(const struct lane *lane)
{
    struct lanes *lanes = lane->owner;
    if (lanes->settings->window)
        return (unsigned)lanes->settings->window;
    return strcmp(lane->agreement.name, TRANSPORT_SHM) ? 8 : 4;
}

json_t *lane_describe(const struct lane *lane)
{
    const char *state = lane->state == LANE_CLOSING     ? "closing"
                        : lane->state == LANE_CONNECTED ? "connected"
                                                        : "opening";
    const struct agreement *agreement = &lane->agreement;
    const struct lane_status *status = &lane->status;
    return json_pack(
        "{si ss si ss so ss? so so so ss si sI si sI sI sI sb so*}", "pid", (int)lane->process->pid,
        "peer", lane->peer, "rail", lane->rail, "transport", agreement->transport, "fallback",
        json_bytes(*agreement->fallback ? agreement->fallback : NULL), "address",
        *lane->address ? lane->address : NULL, "unit",
        lane->unit < 0 ? json_null() : json_integer(lane->unit), "cpus",
        cpuset_to_json(&lane->cpus), "progress_thread",
        lane->progress_thread ? json_integer(lane->progress_thread) : json_null(), "state", state,
        "streams", (int)(lane->sending + lane->receiving), "chunk_size",
        (json_int_t)agreement->chunk_size, "window", (int)lane_window(lane), "bytes_sent",
        (json_int_t)status->bytes_sent, "bytes_received", (json_int_t)status->bytes_received,
        "chunks_corrupt", (json_int_t)status->chunks_corrupt, "encrypted", agreement->encrypted,
        "details", json_deep_copy(lane->details));
}

void lane_enter(struct lane *lane, enum lane_state state)
{
    struct lanes *lanes = lane->owner;
    const struct settings *settings = lanes->settings;
    lane->state = state;
    lane->entered_at = clock_now();
    lane->deadline = lane->entered_at + settings->stall_timeout;
    if (state < LANE_CONNECTED)
        lane->deadline += settings->conn_timeout;
    lanes_publish(lanes);
    if (lane->process && (state == LANE_CHECKING || state >= LANE_CONNECTED))
        events_publish("endpoint", lane_describe(lane));
}

void lane_free(struct lane *lane)
{
    DL_DELETE(lane->owner->list, lane);
    await_cancel(&lane->reply);
    json_decref(lane->details);
    free(lane);
}

static void report(const struct lane *lane, const struct error *why)
{
    bool fault = why && why->code != STATUS_BUSY && why->code != STATUS_DRAINING &&
                 why->code != STATUS_STOPPING;
    const char *transport = lane->agreement.transport;
    if (!lane->process)
        return;
    if (lane_is_trial(lane)) {
        log_at(LEVEL_INFO, "lanes", transport, "the trial to %s ends: %s", lane->peer,
               lane->why.detail);
        return;
    }
    lane->owner->stats.failed += fault;
    if (fault)
        log_at(LEVEL_WARN, "lanes", transport, "the lane to %s failed: %s", lane->peer,
               why->detail);
    else
        log_at(LEVEL_TRACE, "lanes", transport, "the lane to %s closes: %s", lane->peer,
               why ? why->detail : "it is idle");
}

/* Whether the lane ends because its transport could not open or connect, at either end. */
static bool is_setback(struct lane *lane)
{
    /* Release 410dccf has one code for a connect that timed out and for a worker that was killed.
     */
    if (lane->why.code == STATUS_LANE_FAILED && lane->state == LANE_CONNECTING &&
        clock_now() - lane->entered_at > lane->owner->settings->conn_timeout / 2)
        lane->why.code = STATUS_UNAVAILABLE;
    return lane->process && lane->state < LANE_CONNECTED &&
           (lane->why.code == STATUS_UNAVAILABLE || lane->why.code == STATUS_NO_TRANSPORT);
}

static bool closes_at_once(const struct lane *lane)
{
    return lane->status.stuck || lane->why.code == STATUS_BUSY;
}

static void begin_closing(struct lane *lane, const struct error *why)
{
    static const struct error idle = {STATUS_LANE_FAILED, "the lane was closed"};
    struct lanes *lanes = lane->owner;
    /* A graceful close needs an idle lane, and takes too long for a drain. */
    bool graceful = lane->state == LANE_CONNECTED && !lane->sending && !lane->receiving &&
                    (!why || why->code == STATUS_STOPPING);
    bool connected = lane->state == LANE_CONNECTED;
    lane->why = why ? *why : idle;
    report(lane, why);
    bool setback = is_setback(lane);
    callback_error(lane->pending, &lane->why);
    lane->pending = NO_CALLBACK;
    await_cancel(&lane->reply);
    lane_enter(lane, LANE_CLOSING);
    if (setback && lane_is_trial(lane))
        trials_failed(lane);
    if (!connected)
        streams_refuse(lane, &lane->why, setback && setbacks_note(lane));
    else if (*lane->agreement.fallback && lane->why.code == STATUS_BUSY) /* a trial has passed */
        setbacks_forgive(lanes, lane->peer);
    if (connected && closes_at_once(lane)) {
        /* Killed, a stuck worker would keep its context, and a sound one lose its last counts. */
        process_send(lane->process, "close", json_pack("{sb}", "at_once", true));
        lane->deadline = clock_now() + (lane->status.stuck ? STUCK_CLOSE_SECONDS : KILL_SECONDS);
    } else if (graceful) {
        process_send(lane->process, "close", NULL);
        lane->deadline += lanes->settings->delay + lanes->settings->timeout;
    } else if (lane->process) {
        process_kill(lane->process);
        lane->deadline = clock_now() + KILL_SECONDS;
    }
    streams_schedule(lanes);
}

void lane_drop(struct lane *lane, const struct error *why)
{
    begin_closing(lane, why);
    if (!lane->process)
        lane_free(lane);
}

void lane_hurry(struct lane *lane)
{
    if (!closes_at_once(lane))
        process_kill(lane->process);
}

static void tell_peer(const struct lane *lane, const struct error *why, struct callback told)
{
    peers_call(lane->peer, "lanes.close",
               json_pack("{so so*}", "lane", json_hex(lane->id ^ 1), "error",
                         why ? error_to_json(why) : NULL),
               TELL_SECONDS, told);
}

void lane_close(struct lane *lane, const struct error *why, struct callback told)
{
    tell_peer(lane, why, told);
    lane_drop(lane, why);
}

static bool link_holds(const struct lane *lane, struct error *err)
{
    return lane->unit == NO_UNIT || fabric_link_holds(lane->unit, err) ||
           fail_within(err, TRANSPORT_HFI " on %s", peers_self());
}

/* If our own link is down, that is the cause, whatever the worker saw of it. */
static void fail_lane(struct lane *lane, enum status code, const char *what)
{
    struct error err;
    if (link_holds(lane, &err))
        error_set(&err, code, "%s's end of the lane to %s: %s", peers_self(), lane->peer, what);
    tell_peer(lane, &err, NO_CALLBACK);
    begin_closing(lane, &err);
}

static void note_stalled_exports(const json_t *status)
{
    size_t index;
    const json_t *name;
    json_array_foreach(json_object_get(status, "stalled_exports"), index, name) {
        if (json_is_string(name))
            exports_note_stall(json_string_value(name), EXPORT_STALL_SECONDS);
    }
}

static void take_status(struct lane *lane, json_t *message)
{
    struct lanes *lanes = lane->owner;
    struct lane_stats *stats = &lanes->stats;
    struct lane_status status;
    struct error ignored;
    if (!codec_decode(&lane_status_codec, message, &status, &ignored))
        return;
    stats->bytes_sent += (uint64_t)(status.bytes_sent - lane->status.bytes_sent);
    stats->bytes_received += (uint64_t)(status.bytes_received - lane->status.bytes_received);
    stats->chunks_corrupt += (uint64_t)(status.chunks_corrupt - lane->status.chunks_corrupt);
    lane->status = status;
    pthread_mutex_lock(&lane->owner->shown.lock);
    stalls_note(&lane->owner->shown.stalls, lane->peer, lane->unit, message);
    pthread_mutex_unlock(&lane->owner->shown.lock);
    note_stalled_exports(message);
    json_decref(lane->details);
    lane->details = json_incref(json_object_get(message, "details"));
    if (lane->state == LANE_CONNECTED)
        lane->deadline = clock_now() + lanes->settings->stall_timeout;
    lanes_publish(lanes);
}

/* The code for a fault of the transport: see is_setback. */
static enum status code_of_fault(const struct lane *lane, bool lasting)
{
    if (lane->state != LANE_OPENING && lane->state != LANE_CONNECTING)
        return STATUS_LANE_FAILED;
    return lasting ? STATUS_NO_TRANSPORT : STATUS_UNAVAILABLE;
}

static void take_failure(struct lane *lane, const json_t *message)
{
    struct error err;
    error_from_json(&err, json_object_get(message, "error"));
    if (err.code != STATUS_BUSY) {
        bool lasting = err.code == STATUS_INVALID || err.code == STATUS_NO_TRANSPORT;
        fail_lane(lane, code_of_fault(lane, lasting), err.detail);
        return;
    }
    units_fail_full(lane, lane->unit, &err);
    lane_close(lane, &err, NO_CALLBACK);
}

static void gone(void *owner, const char *how)
{
    struct lane *lane = owner;
    struct lanes *lanes = lane->owner;
    char what[128];
    snprintf(what, sizeof what, "its worker %s", how);
    if (lane->state != LANE_CLOSING)
        fail_lane(lane, lane->process->crashed ? code_of_fault(lane, false) : STATUS_LANE_FAILED,
                  what);
    units_release(lane);
    json_t *event = lane_describe(lane);
    json_object_set_new(event, "state", json_string("closed"));
    streams_lose(lane, &lane->why);
    lane_free(lane);
    lanes_publish(lanes);
    events_publish("endpoint", event);
    streams_schedule(lanes);
}

/* The worker has given up its endpoint, but storage may keep it from exiting for any time. */
static void take_closed(struct lane *lane)
{
    process_abandon(lane->process);
    gone(lane, "closed its endpoint");
}

static void heard(void *owner, const char *op, json_t *message)
{
    struct lane *lane = owner;
    if (!strcmp(op, "status"))
        take_status(lane, message);
    if (!strcmp(op, "closed"))
        take_closed(lane);
    else if (lane->state == LANE_CLOSING)
        return;
    else if (!strcmp(op, "failed"))
        take_failure(lane, message);
    else if (lane->state == LANE_CONNECTED)
        streams_heard(lane, op, message);
    else
        setup_heard(lane, op, message);
}

bool lane_take_worker(struct lane *lane, struct error *err)
{
    static const struct process_calls calls = {heard, gone};
    lane->process = transports_take_worker(&lane->owner->transports, lane->agreement.name, err);
    if (!lane->process) {
        err->code = STATUS_LANE_FAILED;
        return fail_within(err, "%s", peers_self());
    }
    lane->process->calls = &calls;
    lane->process->owner = lane;
    lane_enter(lane, LANE_CHECKING);
    return true;
}

void lane_tend(struct lane *lane)
{
    struct error err;
    if (lane->state != LANE_CLOSING && !link_holds(lane, &err)) {
        lane_close(lane, &err, NO_CALLBACK);
        return;
    }
    if (lane->state == LANE_CONNECTED && lane->congested != fabric_congested(lane->unit)) {
        lane->congested = !lane->congested;
        process_send(lane->process, "pace", json_pack("{sb}", "congested", lane->congested));
    }
    if (lane->state == LANE_ASKING || clock_now() < lane->deadline)
        return; /* a call has its own deadline */
    if (lane->state == LANE_CLOSING) {
        /* A worker that is stuck in the kernel still counts, but its streams need not wait. */
        process_kill(lane->process);
        streams_lose(lane, &lane->why);
    } else {
        fail_lane(lane, code_of_fault(lane, false),
                  lane->state == LANE_CONNECTED ? "its worker was silent for stall_timeout"
                                                : "the set-up took longer than conn_timeout");
    }
}

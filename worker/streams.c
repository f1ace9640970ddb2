/* The streams of a lane: their start and end, their shares of it, and their waits for storage. */
#include "base/fields.h"
#include "base/text.h"
#include "worker/wire.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

enum {
    MOST_STUCK_SLOTS = WIRE_SLOTS * 3 / 4 /* of streams that have ended */
};
#define SENDER_END_SECONDS 1.0

static bool receives(const struct stream *stream)
{
    return stream->ops->serve;
}

static struct stream *find(const struct worker *worker, uint64_t id)
{
    struct stream *stream;
    DL_SEARCH_SCALAR(worker->streams, stream, id, id);
    return stream;
}

static void report_end(uint64_t id, json_t *progress, const struct error *err)
{
    control_send("ended", json_pack("{so so* so*}", "id", json_hex(id), "progress", progress,
                                    "error", err->code ? error_to_json(err) : NULL));
}

void stream_take_files(struct worker *worker, const json_t *message)
{
    struct file_list page;
    struct error err;
    if (!codec_decode(&file_list_codec, message, &page, &err) ||
        !file_list_add(&worker->next_list, &page, &err))
        control_fail(&err);
}

static struct stream *transfer_stream_new(struct worker *worker, const json_t *message,
                                          struct error *err)
{
    struct start start;
    if (!codec_decode(&start_codec, message, &start, err))
        return NULL;
    struct stream *stream =
        start.role == ROLE_SEND ? sender_new(worker, &start) : receiver_new(worker, &start);
    if (stream) {
        const char *user = start.plan.actor.user;
        stream->payer = *user ? hash_bytes(user, strlen(user), 0) : 0;
        stream->as_user = start.as_user;
        COPY_TEXT(stream->export, start.export);
        stream->route = hash_bytes(start.export, strlen(start.export), path_hash(start.far_export));
    }
    strings_free(&worker->next_list.files);
    codec_clear(&start_codec, &start);
    return stream;
}

void stream_start(struct worker *worker, json_t *message)
{
    struct error err = {STATUS_NO_MEMORY, "out of memory"};
    bool transfers = choice_index(ROLE_CHOICES, text_at(message, "role")) >= 0;
    struct stream *stream =
        transfers ? transfer_stream_new(worker, message, &err) : probe_new(worker, message);
    if (!stream) {
        report_end(hex_at(message, "id"), NULL, &err);
        return;
    }
    stream->id = hex_at(message, "id");
    stream->priority = (int)int_at(message, "priority");
    stream->storage.since = worker->now;
    DL_PREPEND(worker->streams, stream);
}

bool stream_enter_user(struct stream *stream, const struct actor *actor, struct error *err)
{
    if (!stream->as_user)
        return true;
    struct user *user = malloc(sizeof *user);
    if (!(user || fail_memory(err)) || !user_find(actor, stream->worker->settings, user, err) ||
        !user_enter(user, err)) {
        free(user);
        return false;
    }
    stream->user = user;
    return true;
}

void stream_end(struct stream *stream, const struct error *err)
{
    if (stream->ending)
        return;
    stream->ending = true;
    if (err) {
        stream->err = *err;
        liveness_ping_soon(stream->worker); /* its absence from the next ping ends the other side */
    }
}

static const struct error stopped = {STATUS_LANE_FAILED, "the attempt was stopped"};

bool stream_is_live(const struct stream *stream, struct error *err)
{
    return !stream->ending || fail(err, stopped.code, "%s", stopped.detail);
}

void stream_abort(const struct worker *worker, uint64_t id)
{
    struct stream *stream = find(worker, id);
    if (stream)
        stream_end(stream, &stopped);
}

void streams_abort_all(const struct worker *worker)
{
    for (struct stream *stream = worker->streams; stream; stream = stream->next)
        stream_end(stream, &stopped);
}

bool streams_exist(const struct worker *worker)
{
    const struct stream *stream;
    DL_SEARCH_SCALAR(worker->streams, stream, reported, false);
    return stream;
}

bool streams_have_task_older(const struct worker *worker, double seconds)
{
    for (const struct stream *stream = worker->streams; stream; stream = stream->next)
        if (stream->tasks && worker->now - stream->tasks->started_at > seconds)
            return true;
    return false;
}

/* ---- Ending ---- */

static double idle_seconds(const struct stream *stream)
{
    const struct worker *worker = stream->worker;
    return worker->now - fmax(stream->storage.since, stream->replies.since);
}

static void report_once(struct stream *stream)
{
    if (!stream->reported)
        report_end(stream->id, stream->last_progress, &stream->err);
    stream->last_progress = NULL;
    stream->reported = true;
}

static void release_work(struct task *task)
{
    task->stream->ops->release(task->stream);
}

static void release_then(struct task *task)
{
    struct stream *stream = task->stream;
    report_once(stream);
    DL_DELETE(stream->worker->streams, stream);
    free(stream->user);
    free(stream);
}

/*
 * The end is reported once the stream is released, or sooner if storage holds that up. A receiver
 * waits longer, because its server can clear up at once only after the release. A sender that has
 * done well does not wait at all, since its user does.
 */
static void wind_down(struct stream *stream)
{
    double patience = stream->worker->settings->stall_timeout;
    if (stream->state == STREAM_RUNNING) {
        stream->state = STREAM_DRAINING;
        stream->last_progress = stream->ops->describe(stream);
        tasks_drop_waiting(stream);
    }
    if (stream->state == STREAM_DRAINING && !stream->uses) {
        stream->state = STREAM_RELEASING;
        if (!receives(stream) && !stream->err.code)
            report_once(stream);
        task_start(&stream->release, stream, NULL, release_work, release_then);
    }
    if (idle_seconds(stream) > (receives(stream) ? patience : fmin(patience, SENDER_END_SECONDS)))
        report_once(stream);
}

/* Only a new worker replaces the buffers and threads that are stuck in a file system. */
static void check_leftovers(struct worker *worker)
{
    unsigned slots = 0, tasks = 0;
    for (const struct stream *stream = worker->streams; stream; stream = stream->next) {
        if (!stream->reported || idle_seconds(stream) <= worker->settings->stall_timeout)
            continue;
        tasks += stream->storage.count;
        /* Each task of a receiver that has begun holds one of the peer's slots. */
        slots += receives(stream) && stream->heard ? stream->storage.count : stream->slots;
    }
    if (slots > MOST_STUCK_SLOTS || tasks >= MOST_STUCK_TASKS)
        progress_fail(worker,
                      "attempts that have ended are stuck in storage, and hold most of the lane");
}

/* ---- Shares ---- */

static unsigned slots_of_route(const struct worker *worker, uint64_t route)
{
    unsigned slots = 0;
    for (const struct stream *stream = worker->streams; stream; stream = stream->next)
        slots += stream->route == route ? stream->slots : 0;
    return slots;
}

/* 0 unless another user sends too. */
static unsigned contested_slots(const struct worker *worker, uint64_t payer)
{
    unsigned slots = 0;
    bool contested = false;
    for (const struct stream *stream = worker->streams; stream; stream = stream->next) {
        slots += stream->payer == payer ? stream->slots : 0;
        contested |= stream->payer != payer && !receives(stream) && !stream->ending;
    }
    return contested ? slots : 0;
}

/*
 * A stream takes a slot only while it holds fewer than are free. That gives busy streams equal
 * shares, and leaves some whatever the others fail to give back. The streams of one route may all
 * hang together: they leave a quarter of the slots, or an eighth if each is to have its first.
 * A lower priority gets a trickle. The same rule holds for all of a user's streams together.
 */
bool stream_allowance(const struct stream *stream)
{
    const struct worker *worker = stream->worker;
    unsigned left = slots_free(worker->wire), held = stream->slots;
    if (stream->ending || held >= left || contested_slots(worker, stream->payer) >= left ||
        (held && stream->priority < worker->top_priority))
        return false;
    return left > WIRE_SLOTS / 4 || slots_of_route(worker, stream->route) < (held ? 3 : 7) * left;
}

static bool storage_is_stalled(const struct stream *stream)
{
    const struct worker *worker = stream->worker;
    return wait_seconds(&stream->storage, worker->now) > worker->settings->stall_timeout;
}

/* Which end's storage a sender has waited for, with nothing completing, for stall_timeout. */
static const char *stalled_end(const struct stream *stream)
{
    const struct worker *worker = stream->worker;
    double timeout = worker->settings->stall_timeout;
    if (storage_is_stalled(stream))
        return "source";
    if (wait_seconds(&stream->replies, worker->now) > timeout && !liveness_in_doubt(worker))
        return "destination";
    return NULL;
}

static void find_top_priority(struct worker *worker)
{
    worker->top_priority = INT_MIN;
    for (const struct stream *stream = worker->streams; stream; stream = stream->next)
        if (!receives(stream) && !stream->ending && !stalled_end(stream))
            worker->top_priority = MAX(worker->top_priority, stream->priority);
}

/* ---- Each turn, and each request ---- */

static void await_sender(struct stream *stream)
{
    struct error err = {STATUS_LANE_FAILED, "the sender has stopped"};
    if (idle_seconds(stream) <= stream->worker->settings->stall_timeout)
        return;
    if (stream->tasks)
        error_set(&err, STATUS_UNAVAILABLE, "the export '%s' does not answer", stream->export);
    stream_end(stream, &err);
}

void streams_pump(struct worker *worker)
{
    struct stream *stream;
    find_top_priority(worker);
    DL_FOREACH(worker->streams, stream) {
        if (stream->state != STREAM_RELEASING)
            stream->ops->pump(stream);
        if (receives(stream) && !stream->heard && !stream->ending)
            await_sender(stream);
        if (stream->ending)
            wind_down(stream);
    }
    if (worker->streams) { /* each in turn has first pick of the free slots */
        stream = worker->streams;
        DL_DELETE(worker->streams, stream);
        DL_APPEND(worker->streams, stream);
    }
    check_leftovers(worker);
}

size_t streams_name_senders(const struct worker *worker, uint8_t *payload)
{
    size_t length = 0;
    for (const struct stream *stream = worker->streams; stream; stream = stream->next) {
        if (receives(stream) || stream->ending)
            continue;
        memcpy(payload + length, &stream->id, sizeof stream->id);
        length += sizeof stream->id;
    }
    return length;
}

/* Once its sender has begun, a receiver lives while the pings name it. */
static void serve_ping(const struct worker *worker, const struct inbound *request)
{
    for (struct stream *stream = worker->streams; stream; stream = stream->next) {
        bool named = false;
        for (size_t at = 0; at + sizeof stream->id <= request->frame.length;
             at += sizeof stream->id)
            named |= !memcmp(request->payload + at, &stream->id, sizeof stream->id);
        if (named)
            stream->heard = true;
        else if (receives(stream) && stream->heard)
            stream_end(stream, &(struct error){STATUS_LANE_FAILED, "the sender has stopped"});
    }
}

void streams_serve(struct worker *worker, struct inbound *request)
{
    if (request->frame.type == FRAME_PROBE) {
        worker->spin_until = worker->now + 0.002;
    } else if (request->frame.type == FRAME_PING) {
        if (inbound_verify(request))
            serve_ping(worker, request);
    } else {
        struct stream *stream = find(worker, request->frame.stream);
        if (stream && receives(stream) && !stream->ending) {
            stream->heard = true;
            stream->ops->serve(stream, request);
            return;
        }
        inbound_gone(request);
    }
    wire_reply(request);
}

static json_t *describe_sender(struct stream *stream)
{
    json_t *progress = stream->ops->describe(stream);
    if (progress && stalled_end(stream))
        json_object_set_new(progress, "stalled", json_string(stalled_end(stream)));
    return json_pack("{so so*}", "id", json_hex(stream->id), "progress", progress);
}

json_t *streams_describe(const struct worker *worker)
{
    json_t *list = json_array();
    for (struct stream *stream = worker->streams; stream; stream = stream->next)
        if (!receives(stream) && stream->state == STREAM_RUNNING)
            json_array_append_new(list, describe_sender(stream));
    return list;
}

static bool is_listed(const json_t *names, const char *name)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        if (!strcmp(json_string_value(json_array_get(names, i)), name))
            return true;
    return false;
}

json_t *streams_stalled_exports(const struct worker *worker)
{
    json_t *names = json_array();
    for (const struct stream *stream = worker->streams; stream; stream = stream->next)
        if (storage_is_stalled(stream) && !is_listed(names, stream->export))
            json_array_append_new(names, json_string(stream->export));
    return names;
}

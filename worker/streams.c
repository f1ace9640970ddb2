/* The streams of a lane: their start and end, their shares of it, and the ping that keeps them. */
#include "base/fields.h"
#include "base/text.h"
#include "worker/wire.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

static struct stream *streams;
static unsigned releasing;
static unsigned sender_count;
static int top_priority;
static double ping_at;

static bool receives(const struct stream *stream)
{
    return stream->ops->serve;
}

static struct stream *find(uint64_t id)
{
    struct stream *stream;
    DL_SEARCH_SCALAR(streams, stream, id, id);
    return stream;
}

static void report_end(uint64_t id, json_t *progress, const struct error *err)
{
    control_send("ended", json_pack("{so so* so*}", "id", json_hex(id), "progress", progress,
                                    "error", err->code ? error_to_json(err) : NULL));
}

void stream_start(json_t *message)
{
    const char *role = text_at(message, "role");
    struct stream *stream = !strcmp(role, "send")      ? sender_new(message)
                            : !strcmp(role, "receive") ? receiver_new(message)
                                                       : probe_new(message);
    if (!stream) {
        report_end(hex_at(message, "id"), NULL, &(struct error){STATUS_NO_MEMORY, "out of memory"});
        return;
    }
    stream->id = hex_at(message, "id");
    stream->priority = (int)int_at(message, "priority");
    stream->heard_at = worker.now;
    DL_PREPEND(streams, stream);
}

void stream_end(struct stream *stream, const struct error *err)
{
    if (stream->ending)
        return;
    stream->ending = true;
    if (err) {
        stream->err = *err;
        ping_at = 0; /* its absence from the next ping ends the other side */
    }
}

void stream_abort(uint64_t id)
{
    struct stream *stream = find(id);
    if (stream)
        stream_end(stream, &(struct error){STATUS_LANE_FAILED, "the attempt was stopped"});
}

void streams_abort_all(void)
{
    for (const struct stream *stream = streams; stream; stream = stream->next)
        stream_abort(stream->id);
}

bool streams_exist(void)
{
    return streams || releasing;
}

static void release_work(struct task *task)
{
    task->stream->ops->release(task->stream);
}

static void release_then(struct task *task)
{
    struct stream *stream = task->stream;
    report_end(stream->id, stream->ops->describe(stream), &stream->err);
    releasing--;
    free(stream);
}

/* Equal shares, with some slots always left for a newcomer. A lower priority gets a trickle. */
unsigned stream_allowance(const struct stream *stream)
{
    unsigned share = stream->priority < top_priority ? 1 : MAX(1, WIRE_SLOTS / (sender_count + 1));
    return stream->ending || stream->slots >= share ? 0 : share - stream->slots;
}

static void ping_replied(struct slot *slot, const struct frame *reply, const uint8_t *payload)
{
    (void)slot, (void)reply, (void)payload;
}

static void ping(void)
{
    double timeout = worker.settings->stall_timeout;
    if (wire_silence() > timeout)
        control_fail(&(struct error){STATUS_LANE_FAILED,
                                     "the peer's worker has not answered within stall_timeout"});
    struct slot *slot = worker.now >= ping_at ? ping_slot() : NULL;
    if (!slot)
        return;
    size_t length = 0;
    for (const struct stream *stream = streams; stream; stream = stream->next) {
        if (receives(stream) || stream->ending)
            continue;
        memcpy(slot->payload + length, &stream->id, sizeof stream->id);
        length += sizeof stream->id;
    }
    ping_at = worker.now + fmin(1, timeout / 4);
    slot_seal(slot, FRAME_PING, length);
    wire_call(slot, ping_replied);
}

static void count_senders(void)
{
    sender_count = 0;
    top_priority = INT_MIN;
    for (const struct stream *stream = streams; stream; stream = stream->next) {
        sender_count += !receives(stream);
        if (!receives(stream) && stream->priority > top_priority)
            top_priority = stream->priority;
    }
}

void streams_pump(void)
{
    struct stream *stream, *after;
    count_senders();
    DL_FOREACH_SAFE(streams, stream, after) {
        stream->ops->pump(stream);
        if (stream->ending && !stream->uses) {
            DL_DELETE(streams, stream);
            releasing++;
            task_start(&stream->release, stream, NULL, release_work, release_then);
        }
    }
    if (streams) { /* each in turn has first pick of the free slots */
        stream = streams;
        DL_DELETE(streams, stream);
        DL_APPEND(streams, stream);
    }
    ping();
}

/* A receiver lives while the pings name it. One that is new may still wait for its sender. */
static void serve_ping(const struct inbound *request)
{
    for (struct stream *stream = streams; stream; stream = stream->next) {
        bool named = false;
        for (size_t at = 0; at + sizeof stream->id <= request->frame.length;
             at += sizeof stream->id)
            named |= !memcmp(request->payload + at, &stream->id, sizeof stream->id);
        if (named)
            stream->heard = true;
        else if (receives(stream) &&
                 (stream->heard || worker.now - stream->heard_at > worker.settings->stall_timeout))
            stream_end(stream, &(struct error){STATUS_LANE_FAILED, "the sender has stopped"});
    }
}

void streams_serve(struct inbound *request)
{
    if (request->frame.type == FRAME_PROBE) {
        worker.spin_until = worker.now + 0.002;
    } else if (request->frame.type == FRAME_PING) {
        if (inbound_verify(request))
            serve_ping(request);
    } else {
        struct stream *stream = find(request->frame.stream);
        if (stream && receives(stream) && !stream->ending) {
            stream->heard = true;
            stream->ops->serve(stream, request);
            return;
        }
        inbound_fail(request, OUTCOME_GONE,
                     &(struct error){STATUS_LANE_FAILED, "the destination stopped the attempt"});
    }
    wire_reply(request);
}

json_t *streams_describe(void)
{
    json_t *list = json_array();
    for (struct stream *stream = streams; stream; stream = stream->next)
        if (!receives(stream))
            json_array_append_new(list, json_pack("{so so*}", "id", json_hex(stream->id),
                                                  "progress", stream->ops->describe(stream)));
    return list;
}

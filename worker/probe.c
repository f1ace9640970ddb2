/* Measuring a lane with the frames, slots and window that files use, but no file and no checksum.
 */
#include "base/clock.h"
#include "base/fields.h"
#include "worker/wire.h"

#include <stdlib.h>
#include <string.h>

#define WARM_SECONDS 0.05
#define MEASURED_SECONDS 0.25

struct probe {
    struct stream stream;
    bool bandwidth;
    double first_reply_at, counted_from, counted_until;
    uint64_t count;
};

static void fill_chunk(struct slot *slot)
{
    slot->frame.length = (uint32_t)slot->worker->chunk_size;
    memset(slot->payload, 0x5a, slot->frame.length);
}

static void on_last_reply(struct slot *slot, const struct frame *reply, const uint8_t *payload)
{
    (void)reply, (void)payload;
    stream_end(slot->stream, NULL);
    slot_release(slot);
}

static void on_reply(struct slot *slot, const struct frame *reply, const uint8_t *payload)
{
    struct probe *probe = (struct probe *)slot->stream;
    const struct worker *worker = slot->worker;
    if (probe->first_reply_at == 0)
        probe->first_reply_at = worker->now;
    if (probe->counted_from != 0 && !probe->stream.ending) {
        probe->count++;
        probe->counted_until = worker->now;
    } else if (probe->counted_from == 0 && worker->now - probe->first_reply_at > WARM_SECONDS) {
        probe->counted_from = worker->now;
    }
    bool measured = probe->counted_until - probe->counted_from > MEASURED_SECONDS;
    if (probe->stream.ending || (measured && probe->bandwidth)) {
        on_last_reply(slot, reply, payload);
    } else if (measured) {
        fill_chunk(slot); /* bulk data takes another way through an adapter, which can fail alone */
        wire_call(slot, on_last_reply);
    } else {
        wire_call(slot, on_reply);
    }
}

static void pump(struct stream *stream)
{
    const struct probe *probe = (struct probe *)stream;
    struct worker *worker = stream->worker;
    if (wait_seconds(&stream->replies, worker->now) <
        WARM_SECONDS) /* a stall is not worth a core */
        worker->spin_until = worker->now + 0.002;
    while (stream->slots < (probe->bandwidth ? 2 * worker->window : 1) &&
           stream_allowance(stream)) {
        struct slot *slot = slot_take(stream); /* an allowance means that one is free */
        slot->frame.type = FRAME_PROBE;
        slot->frame.stream = 0; /* the peer has none */
        if (probe->bandwidth)
            fill_chunk(slot);
        wire_call(slot, on_reply);
    }
}

static json_t *describe(struct stream *stream)
{
    const struct probe *probe = (struct probe *)stream;
    if (!probe->count)
        return NULL;
    double each = (probe->counted_until - probe->counted_from) / (double)probe->count;
    return probe->bandwidth
               ? json_pack("{sf}", "bytes_per_second", (double)stream->worker->chunk_size / each)
               : json_pack("{sf}", "latency_us", each / 2 * 1e6);
}

static void release(struct stream *stream)
{
    (void)stream;
}

struct stream *probe_new(struct worker *worker, json_t *message)
{
    static const struct stream_ops ops = {.pump = pump, .describe = describe, .release = release};
    struct probe *probe = calloc(1, sizeof *probe);
    if (!probe)
        return NULL;
    probe->stream.ops = &ops;
    probe->stream.worker = worker;
    probe->bandwidth = !strcmp(text_at(message, "kind"), "bandwidth");
    return &probe->stream;
}

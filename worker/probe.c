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

static void on_reply(struct slot *slot, const struct frame *reply, const uint8_t *payload)
{
    struct probe *probe = (struct probe *)slot->stream;
    (void)reply, (void)payload;
    if (probe->first_reply_at == 0)
        probe->first_reply_at = worker.now;
    if (probe->counted_from != 0 && !probe->stream.ending) {
        probe->count++;
        probe->counted_until = worker.now;
        if (worker.now - probe->counted_from > MEASURED_SECONDS)
            stream_end(&probe->stream, NULL);
    } else if (probe->counted_from == 0 && worker.now - probe->first_reply_at > WARM_SECONDS) {
        probe->counted_from = worker.now;
    }
    if (probe->stream.ending)
        slot_release(slot);
    else
        wire_call(slot, on_reply);
}

static void pump(struct stream *stream)
{
    const struct probe *probe = (struct probe *)stream;
    worker.spin_until = worker.now + 0.002;
    struct slot *slot;
    while (stream->slots < (probe->bandwidth ? 2 * worker.window : 1) && stream_allowance(stream) &&
           (slot = slot_take(stream))) {
        slot->frame.type = FRAME_PROBE;
        slot->frame.stream = 0; /* the peer has none */
        slot->frame.length = probe->bandwidth ? (uint32_t)worker.chunk_size : 0;
        memset(slot->payload, 0x5a, slot->frame.length);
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
               ? json_pack("{sf}", "bytes_per_second", (double)worker.chunk_size / each)
               : json_pack("{sf}", "latency_us", each / 2 * 1e6);
}

static void release(struct stream *stream)
{
    (void)stream;
}

struct stream *probe_new(json_t *message)
{
    static const struct stream_ops ops = {.pump = pump, .describe = describe, .release = release};
    struct probe *probe = calloc(1, sizeof *probe);
    if (!probe)
        return NULL;
    probe->stream.ops = &ops;
    probe->bandwidth = !strcmp(text_at(message, "kind"), "bandwidth");
    return &probe->stream;
}

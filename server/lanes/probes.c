/* Measuring a lane on request, and remembering the last results. */
#include "base/clock.h"
#include "base/fields.h"
#include "server/lanes/lane.h"
#include "server/peers/peers.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define PATIENCE_SECONDS 20.0
#define PROBE_KINDS "latency|bandwidth"
enum {
    PROBE_LATENCY,
    PROBE_BANDWIDTH,
    PROBE_KIND_COUNT
};

struct probe_result {
    char peer[NAME_SIZE];
    int kind;
    char transport[TRANSPORT_NAME_SIZE];
    char fallback[sizeof((struct agreement){0}.fallback)];
    double measured_at; /* 0 if there is no result */
    double latency_us, bytes_per_second;
};

static CODEC(probe_result, FIELD(probe_result, peer),
             FIELD(probe_result, kind, .choices = PROBE_KINDS), FIELD(probe_result, transport),
             FIELD(probe_result, fallback, .presence = OMITTED_IF_UNSET),
             FIELD_AS(TIME, probe_result, measured_at),
             FIELD(probe_result, latency_us, .presence = OMITTED_IF_UNSET),
             FIELD(probe_result, bytes_per_second, .presence = OMITTED_IF_UNSET));

struct last_probes {
    char peer[NAME_SIZE];
    struct probe_result results[PROBE_KIND_COUNT];
    struct last_probes *next;
};

struct probe {
    struct stream stream;
    struct loop_task task;
    struct lanes *owner;
    struct probe_result result;
    struct callback callback;
    struct timer timer;
    bool overdue;
    int unit, peer_unit;
};

/* Needs the lock. */
static struct last_probes *find_last(const struct lanes *lanes, const char *peer)
{
    struct last_probes *last = lanes->shown.probes;
    while (last && strcmp(last->peer, peer))
        last = last->next;
    return last;
}

static void remember(struct lanes *lanes, const struct probe_result *result)
{
    pthread_mutex_lock(&lanes->shown.lock);
    struct last_probes *last = find_last(lanes, result->peer);
    if (!last) {
        last = calloc(1, sizeof *last);
        if (last)
            LL_PREPEND(lanes->shown.probes, last);
    }
    if (last) {
        COPY_TEXT(last->peer, result->peer);
        last->results[result->kind] = *result;
    }
    pthread_mutex_unlock(&lanes->shown.lock);
}

static json_t *describe_last(const struct last_probes *last, int kind)
{
    if (!last || last->results[kind].measured_at == 0)
        return json_null();
    return codec_encode(&probe_result_codec, &last->results[kind]);
}

json_t *lanes_last_probes(const char *peer)
{
    struct lanes *lanes = lanes_instance();
    pthread_mutex_lock(&lanes->shown.lock);
    const struct last_probes *last = find_last(lanes, peer);
    json_t *both = json_pack("{so so}", "latency", describe_last(last, PROBE_LATENCY), "bandwidth",
                             describe_last(last, PROBE_BANDWIDTH));
    pthread_mutex_unlock(&lanes->shown.lock);
    return both;
}

void probes_free(struct lanes *lanes)
{
    struct last_probes *last, *after;
    pthread_mutex_lock(&lanes->shown.lock);
    LL_FOREACH_SAFE(lanes->shown.probes, last, after) {
        free(last);
    }
    lanes->shown.probes = NULL;
    pthread_mutex_unlock(&lanes->shown.lock);
}

static void placed(struct stream *stream)
{
    struct probe *probe = (struct probe *)stream;
    struct probe_result *result = &probe->result;
    probe->unit = stream->lane->unit;
    probe->peer_unit = stream->lane->peer_unit;
    COPY_TEXT(result->transport, stream->lane->agreement.transport);
    COPY_TEXT(result->fallback, stream->lane->agreement.fallback);
    stream_begin(stream, json_pack("{ss ss}", "role", "probe", "kind",
                                   result->kind == PROBE_BANDWIDTH ? "bandwidth" : "latency"));
}

static void ended(struct stream *stream, json_t *progress, const struct error *err)
{
    struct probe *probe = (struct probe *)stream;
    timer_cancel(probe->owner->loop, &probe->timer);
    if (err && probe->overdue && stream->waiting.code) {
        callback_error(probe->callback, &stream->waiting);
    } else if (err && probe->overdue) {
        callback_fail(probe->callback, STATUS_TIMEOUT, "the probe of %s did not end in %.0f s",
                      stream->peer, PATIENCE_SECONDS);
    } else if (err) {
        callback_error(probe->callback, err);
    } else {
        probe->result.latency_us = number_at(progress, "latency_us");
        probe->result.bytes_per_second = number_at(progress, "bytes_per_second");
        probe->result.measured_at = clock_wall();
        remember(probe->owner, &probe->result);
        json_t *result = codec_encode(&probe_result_codec, &probe->result);
        if (stream->rail != ANY_RAIL)
            json_object_update_new(
                result, json_pack("{si si}", "unit", probe->unit, "peer_unit", probe->peer_unit));
        callback_ok(probe->callback, result);
    }
    free(probe);
}

static void time_out(void *arg)
{
    struct probe *probe = arg;
    probe->overdue = true;
    stream_stop(&probe->stream);
}

static void start(struct loop_task *task)
{
    struct probe *probe = (struct probe *)((char *)task - offsetof(struct probe, task));
    struct error err;
    if (!lanes_welcome(&err)) {
        ended(&probe->stream, NULL, &err);
        return;
    }
    timer_set(probe->owner->loop, &probe->timer, PATIENCE_SECONDS, time_out, probe);
    stream_request(&probe->stream);
}

void lanes_probe(const char *peer, const char *kind, struct callback callback)
{
    lanes_measure(peer, kind, ANY_RAIL, callback);
}

void lanes_measure(const char *peer, const char *kind, int rail, struct callback callback)
{
    static const struct stream_calls calls = {.placed = placed, .ended = ended};
    struct error err;
    if (!peers_check(peer, &err)) {
        callback_error(callback, &err);
        return;
    }
    struct probe *probe = malloc(sizeof *probe);
    if (!probe) {
        callback_ok(callback, NULL);
        return;
    }
    *probe =
        (struct probe){.stream = {.calls = &calls,
                                  .id = random_u64(),
                                  .rail = rail,
                                  .allow_fallback = rail == ANY_RAIL},
                       .task.run = start,
                       .owner = lanes_instance(),
                       .result.kind = strcmp(kind, "bandwidth") ? PROBE_LATENCY : PROBE_BANDWIDTH,
                       .callback = callback};
    COPY_TEXT(probe->stream.peer, peer);
    COPY_TEXT(probe->result.peer, peer);
    if (!loop_post(probe->owner->loop, &probe->task)) {
        free(probe);
        callback_fail(callback, STATUS_STOPPING, "the gateway is stopping");
    }
}

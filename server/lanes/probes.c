/* Measuring a lane on request, and remembering the last results. */
#include "base/clock.h"
#include "base/fields.h"
#include "server/lanes/lane.h"
#include "server/peers/peers.h"

#include <pthread.h>
#include <stdlib.h>

#define PATIENCE_SECONDS 20.0

struct probe {
    struct stream stream;
    json_t *result;
    struct callback callback;
    struct timer timer;
    bool overdue;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static json_t *last; /* by peer, then by kind */

static void remember(const json_t *result)
{
    const char *peer = text_at(result, "peer");
    pthread_mutex_lock(&lock);
    last = last ? last : json_object();
    if (!json_object_get(last, peer))
        json_object_set_new(last, peer, json_object());
    json_object_set_new(json_object_get(last, peer), text_at(result, "kind"),
                        json_deep_copy(result));
    pthread_mutex_unlock(&lock);
}

json_t *lanes_last_probes(const char *peer)
{
    pthread_mutex_lock(&lock);
    const json_t *both = json_object_get(last, peer);
    json_t *copy =
        json_pack("{so? so?}", "latency", json_deep_copy(json_object_get(both, "latency")),
                  "bandwidth", json_deep_copy(json_object_get(both, "bandwidth")));
    pthread_mutex_unlock(&lock);
    return copy;
}

void probes_free(void)
{
    json_decref(last);
    last = NULL;
}

static void placed(struct stream *stream)
{
    struct probe *probe = (struct probe *)stream;
    json_object_set_new(probe->result, "transport", json_string(stream->lane->terms.transport));
    stream_begin(stream,
                 json_pack("{ss ss}", "role", "probe", "kind", text_at(probe->result, "kind")));
}

static void ended(struct stream *stream, json_t *progress, const struct error *err)
{
    struct probe *probe = (struct probe *)stream;
    timer_cancel(lanes.loop, &probe->timer);
    if (err && probe->overdue && stream->waiting.code) {
        callback_error(probe->callback, &stream->waiting);
    } else if (err && probe->overdue) {
        callback_fail(probe->callback, STATUS_TIMEOUT, "the probe of %s did not end in %.0f s",
                      stream->peer, PATIENCE_SECONDS);
    } else if (err) {
        callback_error(probe->callback, err);
    } else {
        json_object_update(probe->result, progress);
        json_object_set_new(probe->result, "measured_at", json_time(clock_wall()));
        remember(probe->result);
        callback_ok(probe->callback, json_deep_copy(probe->result));
    }
    json_decref(probe->result);
    free(probe);
}

static void lose_patience(void *arg)
{
    struct probe *probe = arg;
    probe->overdue = true;
    stream_stop(&probe->stream);
}

static void start(json_t *args, struct callback callback)
{
    static const struct stream_calls calls = {.placed = placed, .ended = ended};
    struct error err;
    struct probe *probe = NULL;
    if (!lanes_welcome(&err) || !((probe = calloc(1, sizeof *probe)) || fail_memory(&err))) {
        callback_error(callback, &err);
        return;
    }
    probe->stream = (struct stream){
        .calls = &calls, .id = random_u64(), .rail = ANY_RAIL, .allow_fallback = true};
    COPY_TEXT(probe->stream.peer, text_at(args, "peer"));
    probe->result = json_incref(args);
    probe->callback = callback;
    timer_set(lanes.loop, &probe->timer, PATIENCE_SECONDS, lose_patience, probe);
    stream_request(&probe->stream);
}

void lanes_probe(const char *peer, const char *kind, struct callback callback)
{
    struct error err;
    if (peers_check(peer, &err))
        loop_call(lanes.loop, start, json_pack("{ss ss}", "peer", peer, "kind", kind), callback);
    else
        callback_error(callback, &err);
}

/* Finding each stream a lane, and passing the worker's news on to it. */
#include "base/clock.h"
#include "base/fields.h"
#include "server/lanes/lane.h"
#include "server/peers/peers.h"
#include "worker/messages/messages.h"

#include <math.h>
#include <string.h>
#include <utlist.h>

#define LOOK_AGAIN_SECONDS 0.1
enum {
    REFUSALS_BEFORE_SHARING = 3,
    MOST_OF_ONE_USER = MOST_STREAMS / 2 /* that send on one lane */
};

static int rail_of(const struct stream *stream)
{
    return stream->rail == ANY_RAIL ? 0 : stream->rail;
}

static void attach(struct stream *stream, struct lane *lane)
{
    stream->lane = lane;
    stream->waiting.code = STATUS_OK;
    *(stream->receives ? &lane->receiving : &lane->sending) += 1;
    lane->used = true;
    DL_APPEND(lane->owner->placed, stream);
}

static void finish(struct lanes *lanes, struct stream *stream, json_t *progress,
                   const struct error *err)
{
    struct lane *lane = stream->lane;
    if (lane) {
        DL_DELETE(lanes->placed, stream);
        *(stream->receives ? &lane->receiving : &lane->sending) -= 1;
        lane->idle_since = clock_now();
    } else {
        DL_DELETE(lanes->waiting, stream);
        lanes->stats.waiting--;
    }
    streams_schedule(lanes);
    stream->calls->ended(stream, progress, err);
}

static bool takes_streams(const struct lane *lane)
{
    return lane && lane->state == LANE_CONNECTED && !lane->retiring && !lane_is_trial(lane) &&
           lane->sending < MOST_STREAMS;
}

static struct lane *least_used(const struct lanes *lanes, const char *peer)
{
    struct lane *best = NULL;
    for (struct lane *lane = lanes->list; lane; lane = lane->next)
        if (takes_streams(lane) && lane == lane_to(lanes, peer, lane->rail) &&
            (!best || lane->sending < best->sending))
            best = lane;
    return best;
}

/* Returns a lane for the stream, or sees that one is on its way. */
static struct lane *find_lane(struct lanes *lanes, struct stream *stream)
{
    struct lane *own = lane_to(lanes, stream->peer, rail_of(stream)),
                *any = least_used(lanes, stream->peer);
    if (any && (stream->rail == ANY_RAIL || stream->shares))
        return any;
    if (own && own->sending >= MOST_STREAMS)
        error_set(&stream->waiting, STATUS_BUSY, "the lane to %s carries %d transfers already",
                  stream->peer, MOST_STREAMS);
    if (own)
        return takes_streams(own) ? own : NULL;
    if (clock_now() < stream->retry_at || !transports_checked(&lanes->transports))
        return NULL;
    if (!capacity_make(lanes, strcmp(stream->peer, peers_self()) ? 1 : 2, true, &stream->waiting))
        return capacity_is_coming(lanes) ? NULL : any;
    setup_ask(lanes, stream->peer, rail_of(stream), &stream->actor);
    return NULL;
}

static bool may_run(const struct lanes *lanes, const struct stream *stream, struct error *err)
{
    if (!lanes_admit(&stream->actor, err))
        return false;
    if (lanes->settings->max_endpoints < 2 && !strcmp(stream->peer, peers_self()))
        return fail(err, STATUS_NO_TRANSPORT,
                    "a lane within one node has two endpoints: raise max_endpoints on %s",
                    stream->peer);
    return true;
}

static bool has_share_left(const struct lane *lane, const struct stream *stream)
{
    unsigned count = 0;
    if (stream->actor.rights != RIGHTS_USER || lane->sending < MOST_OF_ONE_USER)
        return true;
    for (const struct stream *other = lane->owner->placed; other; other = other->next)
        count += other->lane == lane && !other->receives &&
                 !strcmp(other->actor.user, stream->actor.user);
    return count < MOST_OF_ONE_USER;
}

static void place(struct lanes *lanes, struct stream *stream)
{
    struct error err;
    if (!may_run(lanes, stream, &err)) {
        finish(lanes, stream, NULL, &err);
        return;
    }
    struct lane *lane = find_lane(lanes, stream);
    if (lane && *lane->agreement.fallback && !stream->allow_fallback) {
        error_set(&err, lane->agreement.may_return ? STATUS_UNAVAILABLE : STATUS_NO_TRANSPORT,
                  "allow_fallback is false, and only %s is left: %s", lane->agreement.transport,
                  lane->agreement.fallback);
        finish(lanes, stream, NULL, &err);
    } else if (lane && !has_share_left(lane, stream)) {
        error_set(&stream->waiting, STATUS_BUSY,
                  "the lane to %s carries %d of your transfers already", stream->peer,
                  MOST_OF_ONE_USER);
    } else if (lane) {
        DL_DELETE(lanes->waiting, stream);
        lanes->stats.waiting--;
        attach(stream, lane);
        stream->calls->placed(stream);
    }
}

static void place_all(void *arg)
{
    struct lanes *lanes = arg;
    struct stream *stream, *after;
    DL_FOREACH_SAFE(lanes->waiting, stream, after) {
        place(lanes, stream);
    }
    double now = clock_now(), delay = LOOK_AGAIN_SECONDS;
    for (stream = lanes->waiting; stream; stream = stream->next)
        if (stream->retry_at > now)
            delay = fmin(delay, stream->retry_at - now);
    if (lanes->waiting && lanes->placing.due == 0)
        timer_set(lanes->loop, &lanes->placing, delay, place_all, lanes);
    lanes_publish(lanes);
}

void streams_schedule(struct lanes *lanes)
{
    timer_set(lanes->loop, &lanes->placing, 0, place_all, lanes);
}

void stream_request(struct stream *stream)
{
    struct lanes *lanes = lanes_instance();
    struct stream *later = lanes->waiting;
    while (later && later->priority >= stream->priority)
        later = later->next;
    DL_PREPEND_ELEM(lanes->waiting, later, stream);
    lanes->stats.waiting++;
    streams_schedule(lanes);
}

/* The pause is random, so that two nodes that keep refusing each other fall out of step. */
void streams_refuse(const struct lane *lane, const struct error *why, bool again)
{
    struct lanes *lanes = lane->owner;
    const char *peer = lane->peer;
    struct stream *stream, *after;
    double chance = 0.5 + (double)(random_u64() % 1024) / 1024;
    DL_FOREACH_SAFE(lanes->waiting, stream, after) {
        if (rail_of(stream) != lane->rail || strcmp(stream->peer, peer))
            continue;
        /* A job at the other end judged only the stream that the lane was asked for. */
        if (why->code == STATUS_DRAINING || why->code == STATUS_CANCELLED) {
            if (!strcmp(stream->actor.job, lane->asked_for.job) &&
                !strcmp(stream->actor.user, lane->asked_for.user))
                finish(lanes, stream, NULL, why);
        } else if (why->code == STATUS_BUSY) {
            stream->waiting = *why;
            stream->retry_at = clock_now() + chance * fmin(0.5, 0.005 * exp2(stream->refusals));
            stream->refusals++;
            /* With no open lane to share, it goes on asking for its own. */
            stream->shares = stream->refusals >= REFUSALS_BEFORE_SHARING && least_used(lanes, peer);
        } else if (least_used(lanes, peer)) { /* one rail is out of order */
            stream->shares = true;
        } else if (again) {
            stream->waiting = *why;
        } else {
            finish(lanes, stream, NULL, why);
        }
    }
}

bool stream_join(struct stream *stream, uint64_t id, struct error *err)
{
    struct lane *lane = lane_find(lanes_instance(), id, stream->peer);
    if (!lanes_admit(&stream->actor, err))
        return false;
    if (!lane || lane->state < LANE_CONNECTING)
        return fail(err, STATUS_LANE_FAILED, "%s no longer has the lane", peers_self());
    if (lane->receiving >= 2 * MOST_STREAMS)
        return fail(err, STATUS_BUSY, "too many attempts are still ending on %s", peers_self());
    stream->receives = true;
    attach(stream, lane);
    return true;
}

uint64_t stream_far_end(const struct stream *stream)
{
    return stream->lane->id ^ 1;
}

void stream_prepare(struct stream *stream, const char *op, json_t *message)
{
    process_send(stream->lane->process, op, message);
}

void stream_begin(struct stream *stream, json_t *message)
{
    stream->started = true;
    if (!message) {
        if (stream->lane->state != LANE_CLOSING)
            lane_close(stream->lane, &(struct error){STATUS_NO_MEMORY, "out of memory"},
                       NO_CALLBACK);
        return;
    }
    json_object_set_new(message, "id", json_hex(stream->id));
    json_object_set_new(message, "priority", json_integer(stream->priority));
    process_send(stream->lane->process, "start", message);
}

void stream_stop(struct stream *stream)
{
    if (stream->started)
        process_send(stream->lane->process, "abort", json_pack("{so}", "id", json_hex(stream->id)));
    else
        finish(lanes_instance(), stream, NULL,
               &(struct error){STATUS_LANE_FAILED, "the attempt was stopped"});
}

struct stream_lane stream_lane(const struct stream *stream)
{
    const struct lane *lane = stream->lane;
    return (struct stream_lane){lane->agreement.transport, lane->agreement.fallback, lane->rail,
                                lane->agreement.encrypted, lane->agreement.why_clear};
}

static void pass_on(const struct lane *lane, const char *op, json_t *message)
{
    struct lanes *lanes = lane->owner;
    struct error err;
    struct stream *stream = lanes->placed;
    uint64_t id = hex_at(message, "id");
    while (stream && (stream->lane != lane || stream->id != id))
        stream = stream->next;
    const json_t *error = json_object_get(message, "error");
    if (error)
        error_from_json(&err, error);
    if (stream && !strcmp(op, "ended"))
        finish(lanes, stream, json_object_get(message, "progress"), error ? &err : NULL);
    else if (stream && stream->calls->heard)
        stream->calls->heard(stream, op, message);
}

void streams_heard(struct lane *lane, const char *op, json_t *message)
{
    size_t index;
    json_t *part;
    if (strcmp(op, "status"))
        pass_on(lane, op, message);
    json_array_foreach(json_object_get(message, "streams"), index, part) {
        pass_on(lane, "progress", part);
    }
}

void streams_lose(struct lane *lane, const struct error *why)
{
    struct lanes *lanes = lane->owner;
    struct stream *stream, *after;
    DL_FOREACH_SAFE(lanes->placed, stream, after) {
        if (stream->lane == lane)
            finish(lanes, stream, NULL, why);
    }
}

void streams_end_all(struct lanes *lanes, const struct error *why)
{
    while (lanes->waiting)
        finish(lanes, lanes->waiting, NULL, why);
    while (lanes->placed)
        finish(lanes, lanes->placed, NULL, why);
    timer_cancel(lanes->loop, &lanes->placing);
}

#include "server/transfers/sender/sender.h"

#include "base/fields.h"
#include "server/lanes/streams.h"
#include "server/peers/peers.h"
#include "server/transfers/calls/calls.h"
#include "server/transfers/sender/removal.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

enum {
    NOTES_IN_A_REPLY = 50,
    CHANGES_IN_A_REPLY = 1000
};

/* This end of one attempt. */
struct outgoing {
    struct stream stream;
    struct sender *sender;
    enum {
        AWAITING_LIST,
        REMOVING,
        AWAITING_FEED, /* a relay takes no lane yet, since its own copy may need the endpoint */
        STREAMING,
        ENDED
    } phase;
    bool abandoned; /* by the driver */
    struct attempt_spec spec;
    struct start start;
    struct attempt_status status;
    size_t notes_sent, changes_sent;
    struct file_list list;
    struct removal *removal;
    struct awaited receiver; /* or the end of the removal */
    struct callback poll;
    struct timer timer; /* the end of the poll, or else of the lease */
    struct outgoing *prev, *next;
};

static struct outgoing *find(const struct sender *sender, uint64_t id)
{
    struct outgoing *attempt;
    DL_SEARCH_SCALAR(sender->attempts, attempt, stream.id, id);
    return attempt;
}

static void forget(struct outgoing *attempt)
{
    timer_cancel(control_loop(), &attempt->timer);
    DL_DELETE(attempt->sender->attempts, attempt);
    await_cancel(&attempt->receiver);
    removal_stop(attempt->removal);
    strings_free(&attempt->list.files);
    codec_clear(&attempt_spec_codec, &attempt->spec);
    codec_clear(&attempt_status_codec, &attempt->status);
    free(attempt);
}

static void abandon(void *arg)
{
    struct outgoing *attempt = arg;
    callback_fail(attempt->poll, STATUS_STOPPING, "%s has stopped the attempt", peers_self());
    attempt->poll = NO_CALLBACK;
    attempt->abandoned = true;
    timer_cancel(control_loop(), &attempt->timer);
    if (attempt->phase == STREAMING)
        stream_stop(&attempt->stream);
    else
        forget(attempt);
}

static void reply(void *arg)
{
    struct outgoing *attempt = arg;
    if (attempt->removal)
        removal_report(attempt->removal, &attempt->status);
    struct attempt_status status = attempt->status;
    size_t changes = MIN(CHANGES_IN_A_REPLY, status.changes.list.count - attempt->changes_sent);
    status.changes.list.items = changes ? status.changes.list.items + attempt->changes_sent : NULL;
    status.changes.list.count = changes;
    attempt->changes_sent += changes;
    status.notes.count = MIN(NOTES_IN_A_REPLY, status.notes.count - attempt->notes_sent);
    status.notes.items = status.notes.count ? status.notes.items + attempt->notes_sent : NULL;
    attempt->notes_sent += status.notes.count;
    status.ended = attempt->phase == ENDED && attempt->notes_sent == attempt->status.notes.count &&
                   attempt->changes_sent == attempt->status.changes.list.count;
    if (attempt->phase != ENDED && attempt->stream.waiting.code)
        status.waiting = attempt->stream.waiting.detail;
    callback_ok(attempt->poll, codec_encode(&attempt_status_codec, &status));
    attempt->poll = NO_CALLBACK;
    for (size_t i = 0; i < changes; i++)
        string_set(&status.changes.list.items[i].path, "");
    if (status.ended)
        forget(attempt);
    else
        timer_set(control_loop(), &attempt->timer, 2 * attempt->sender->settings->stall_timeout,
                  abandon, attempt);
}

/* Counts that cannot be read fail the attempt, since they may have named a failed file. */
static void take_progress(struct attempt_status *status, const json_t *message)
{
    struct progress progress;
    struct error err;
    if (codec_decode(&progress_codec, message, &progress, &err)) {
        codec_clear(&progress_codec, &status->progress);
        status->progress = progress;
    } else {
        status->error = err;
    }
}

static void ended(struct stream *stream, json_t *progress, const struct error *err)
{
    struct outgoing *attempt = (struct outgoing *)stream;
    struct error own;
    attempt->phase = ENDED;
    await_cancel(&attempt->receiver);
    if (progress || !err)
        take_progress(&attempt->status, progress);
    if (err && !attempt->status.error.code)
        attempt->status.error = *err;
    attempt->status.sender_at_fault = err && !lanes_admit(&stream->actor, &own);
    if (attempt->abandoned)
        forget(attempt);
    else if (attempt->poll.give)
        reply(attempt);
}

static void heard(struct stream *stream, const char *op, json_t *message)
{
    struct attempt_status *status = &((struct outgoing *)stream)->status;
    struct error ignored;
    if (!strcmp(op, "changes")) {
        struct changes changes;
        if (codec_decode(&changes_codec, message, &changes, &ignored))
            LIST_MOVE(status->changes.list, changes.list);
        codec_clear(&changes_codec, &changes);
        return;
    }
    if (strcmp(op, "note")) {
        take_progress(status, json_object_get(message, "progress"));
        return;
    }
    struct file_note *note = LIST_APPEND(status->notes);
    if (note && !codec_decode(&file_note_codec, message, note, &ignored))
        status->notes.count--;
}

static void receiver_replied(void *arg, json_t *result, const struct error *err)
{
    struct outgoing *attempt = arg;
    (void)result;
    if (err) {
        attempt->status.error = *err;
        stream_stop(&attempt->stream);
        return;
    }
    attempt->status.accepted = true;
    for (size_t next = 0; next < attempt->list.files.count;) {
        struct file_list page = file_list_page(&attempt->list, &next);
        stream_prepare(&attempt->stream, "files", codec_encode(&file_list_codec, &page));
    }
    stream_begin(&attempt->stream, codec_encode(&start_codec, &attempt->start));
}

static void placed(struct stream *stream)
{
    struct outgoing *attempt = (struct outgoing *)stream;
    const struct settings *settings = attempt->sender->settings;
    struct stream_lane lane = stream_lane(stream);
    string_set(&attempt->status.transport, lane.transport);
    string_set(&attempt->status.fallback, lane.fallback);
    attempt->status.rail = lane.rail;
    attempt->status.encrypted = lane.encrypted;
    string_set(&attempt->status.why_clear, lane.why_clear);
    struct receive_call call = {.attempt = stream->id,
                                .lane = stream_far_end(stream),
                                .destination = attempt->spec.destination,
                                .plan = attempt->spec.plan};
    if (call.plan.finds_extras)
        call.exclude = attempt->spec.send.exclude;
    call_with_plan(&call.plan, false, stream->peer, CALL_RECEIVE,
                   codec_encode(&receive_call_codec, &call),
                   settings->conn_timeout + 2 * settings->stall_timeout,
                   loop_await(control_loop(), &attempt->receiver, receiver_replied, attempt));
}

static void request_lane(struct outgoing *attempt)
{
    attempt->phase = STREAMING;
    stream_request(&attempt->stream);
}

static void feed_begins(void *context, uint64_t upstream)
{
    const struct sender *sender = context;
    for (struct outgoing *attempt = sender->attempts; attempt; attempt = attempt->next)
        if (attempt->phase == AWAITING_FEED && attempt->spec.upstream == upstream)
            request_lane(attempt);
}

static void removal_ended(void *arg, json_t *result, const struct error *err)
{
    struct outgoing *attempt = arg;
    (void)result;
    attempt->phase = ENDED;
    if (err)
        attempt->status.error = *err;
    if (attempt->poll.give)
        reply(attempt);
}

static void begin(struct outgoing *attempt, const char *driver)
{
    const struct attempt_spec *spec = &attempt->spec;
    attempt->phase = spec->send.listed ? AWAITING_LIST : AWAITING_FEED;
    if (spec->plan.options.kind == KIND_REMOVE) {
        attempt->phase = REMOVING;
        attempt->status.accepted = true;
        attempt->removal = removal_start(
            spec, driver, loop_await(control_loop(), &attempt->receiver, removal_ended, attempt));
    } else if (!spec->send.listed &&
               (!spec->upstream ||
                destination_is_feeding(attempt->sender->destination, spec->upstream))) {
        request_lane(attempt);
    } else {
        lane_warm(spec->to);
    }
}

static struct outgoing *outgoing_new(struct sender *sender, const struct attempt_call *call,
                                     struct error *err)
{
    static const struct stream_calls calls = {.placed = placed, .heard = heard, .ended = ended};
    const struct attempt_spec *spec = &call->spec;
    struct outgoing *attempt = calloc(1, sizeof *attempt);
    if (!(attempt || fail_memory(err)) || !peers_check(spec->to, err) ||
        !start_prepare(&attempt->start, ROLE_SEND, &spec->source, &spec->plan, err) ||
        !codec_copy(&attempt_spec_codec, &attempt->spec, spec, err)) {
        error_prefix(err, "%s", peers_self());
        free(attempt);
        return NULL;
    }
    attempt->sender = sender;
    attempt->start.plan = attempt->spec.plan; /* these two are borrowed */
    attempt->start.send = attempt->spec.send;
    COPY_TEXT(attempt->start.far_export, spec->destination.export);
    attempt->stream = (struct stream){.calls = &calls,
                                      .id = call->id,
                                      .actor = spec->plan.actor,
                                      .rail = spec->rail < 0 ? ANY_RAIL : spec->rail,
                                      .priority = spec->priority,
                                      .allow_fallback = spec->allow_fallback};
    COPY_TEXT(attempt->stream.peer, spec->to);
    codec_init(&attempt_status_codec, &attempt->status);
    DL_APPEND(sender->attempts, attempt);
    return attempt;
}

static void serve_attempt(void *sender, json_t *args, struct callback callback)
{
    struct error err;
    struct attempt_call call;
    if (!call_decode(&attempt_call_codec, args, &call, callback))
        return;
    struct outgoing *attempt = find(sender, call.id);
    error_set(&err, STATUS_LANE_FAILED, "%s no longer has the attempt", peers_self());
    if (!attempt && *call.spec.to) {
        attempt = outgoing_new(sender, &call, &err);
        if (attempt)
            begin(attempt, text_at(args, "from"));
    }
    bool ok = attempt && !attempt->abandoned && !attempt->poll.give &&
              file_list_add(&attempt->list, &call.page, &err);
    codec_clear(&attempt_spec_codec, &call.spec);
    strings_free(&call.page.files);
    if (!ok) {
        callback_error(callback, &err);
        return;
    }
    attempt->poll = callback;
    if ((attempt->phase == AWAITING_FEED && call.fed) ||
        (attempt->phase == AWAITING_LIST &&
         (int64_t)attempt->list.files.count >= attempt->spec.send.listed))
        request_lane(attempt);
    if (attempt->phase == ENDED || attempt->phase == AWAITING_LIST ||
        attempt->status.changes.list.count - attempt->changes_sent > CHANGES_IN_A_REPLY ||
        attempt->status.notes.count - attempt->notes_sent > NOTES_IN_A_REPLY)
        reply(attempt);
    else
        timer_set(control_loop(), &attempt->timer, call.hold, reply, attempt);
}

static void serve_halt(void *sender, json_t *args, struct callback callback)
{
    struct attempt_call call;
    if (!call_decode(&attempt_call_codec, args, &call, callback))
        return;
    struct outgoing *attempt = find(sender, call.id);
    if (attempt)
        abandon(attempt);
    codec_clear(&attempt_call_codec, &call);
    callback_ok(callback, json_object());
}

void sender_list(const struct sender *sender, struct passing *list)
{
    for (const struct outgoing *attempt = sender->attempts; attempt; attempt = attempt->next) {
        enum passing_role role = attempt->removal            ? PASSING_REMOVES
                                 : attempt->spec.send.follow ? PASSING_RELAYS
                                                             : PASSING_SENDS;
        if (attempt->phase != ENDED)
            passing_add(list, &attempt->spec.plan, role, attempt->spec.to, attempt->start.export,
                        attempt->start.path);
    }
}

void sender_start(struct sender *sender, const struct settings *settings,
                  struct destination *destination)
{
    *sender = (struct sender){settings, destination, NULL};
    destination->feed_begins = feed_begins;
    destination->feed_context = sender;
    peers_serve_with(CALL_ATTEMPT, control_loop(), serve_attempt, sender);
    peers_serve_with(CALL_HALT, control_loop(), serve_halt, sender);
}

void sender_stop(struct sender *sender)
{
    struct outgoing *attempt, *after;
    DL_FOREACH_SAFE(sender->attempts, attempt, after) {
        abandon(attempt);
    }
}

/*
 * The sending gateway's part: one attempt to bring a transfer to one destination.
 *
 * The driving gateway starts a leg and follows it with one call, "transfers.leg", which it repeats
 * as soon as it is answered. The calls are also a lease: a leg that nobody asks about is stopped.
 */
#include "base/fields.h"
#include "server/lanes/streams.h"
#include "server/peers/peers.h"
#include "server/transfers/ends.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    NOTES_IN_A_REPLY = 50
};

struct leg {
    struct stream stream;
    json_t *order;
    json_t *message;   /* for our worker, until the receiver is ready */
    json_t *news;      /* for the next reply */
    json_t *notes;     /* not yet passed on */
    uint64_t upstream; /* the leg whose feed it waits for, or 0 */
    bool ended, abandoned;
    struct callback poll;
    struct timer timer; /* the end of the poll, or else of the lease */
    struct leg *prev, *next;
};

static const struct settings *settings;
static struct leg *legs;

static struct leg *find(uint64_t id)
{
    struct leg *leg = legs;
    while (leg && leg->stream.id != id)
        leg = leg->next;
    return leg;
}

static void forget(struct leg *leg)
{
    timer_cancel(control_loop(), &leg->timer);
    DL_DELETE(legs, leg);
    json_decref(leg->order);
    json_decref(leg->message);
    json_decref(leg->news);
    json_decref(leg->notes);
    free(leg);
}

static void abandon(void *arg)
{
    struct leg *leg = arg;
    callback_fail(leg->poll, STATUS_STOPPING, "%s has stopped the attempt", peers_self());
    leg->poll = NO_CALLBACK;
    leg->abandoned = true;
    timer_cancel(control_loop(), &leg->timer);
    if (leg->ended || leg->upstream)
        forget(leg);
    else
        stream_stop(&leg->stream);
}

static void reply(void *arg)
{
    struct leg *leg = arg;
    json_t *news = json_deep_copy(leg->news), *notes = json_array();
    while (json_array_size(leg->notes) && json_array_size(notes) < NOTES_IN_A_REPLY) {
        json_array_append_new(notes, json_deep_copy(json_array_get(leg->notes, 0)));
        json_array_remove(leg->notes, 0);
    }
    bool last = leg->ended && !json_array_size(leg->notes);
    json_object_set_new(news, "notes", notes);
    json_object_set_new(news, "ended", json_boolean(last));
    if (!leg->ended && leg->stream.waiting.code)
        json_object_set_new(news, "waiting", json_bytes(leg->stream.waiting.detail));
    callback_ok(leg->poll, news);
    leg->poll = NO_CALLBACK;
    if (last)
        forget(leg);
    else
        timer_set(control_loop(), &leg->timer, 2 * settings->stall_timeout, abandon, leg);
}

static void ended(struct stream *stream, json_t *progress, const struct error *err)
{
    struct leg *leg = (struct leg *)stream;
    struct error own;
    leg->ended = true;
    if (progress)
        json_object_set(leg->news, "progress", progress);
    if (err && !json_object_get(leg->news, "error"))
        json_object_set_new(leg->news, "error", error_to_json(err));
    if (err && !lanes_welcome(&own))
        json_object_set_new(leg->news, "sender_at_fault", json_true());
    if (leg->abandoned)
        forget(leg);
    else if (leg->poll.give)
        reply(leg);
}

static void heard(struct stream *stream, const char *op, json_t *message)
{
    struct leg *leg = (struct leg *)stream;
    if (!strcmp(op, "note"))
        json_array_append(leg->notes, message);
    else
        json_object_set(leg->news, "progress", json_object_get(message, "progress"));
}

static void receive_replied(uint64_t id, json_t *result, const struct error *err)
{
    struct leg *leg = find(id);
    (void)result;
    if (!leg || leg->ended)
        return;
    if (err) {
        json_object_set_new(leg->news, "error", error_to_json(err));
        stream_stop(&leg->stream);
        return;
    }
    json_object_set_new(leg->news, "accepted", json_true());
    stream_begin(&leg->stream, leg->message);
    leg->message = NULL;
}

static void placed(struct stream *stream)
{
    const struct leg *leg = (struct leg *)stream;
    stream_describe(stream, leg->news);
    peers_call(stream->peer, "transfers.receive",
               json_pack("{so so so so}", "leg", json_hex(stream->id), "lane",
                         json_hex(stream_far_end(stream)), "destination",
                         json_deep_copy(json_object_get(leg->order, "destination")), "common",
                         json_deep_copy(json_object_get(leg->order, "common"))),
               settings->conn_timeout + 2 * settings->stall_timeout,
               loop_callback(control_loop(), receive_replied, stream->id));
}

/* A relay takes no lane before it has something to send: its own copy may need the place. */
static void go(struct leg *leg)
{
    leg->upstream = 0;
    stream_request(&leg->stream);
}

void legs_feed_begins(uint64_t upstream)
{
    for (struct leg *leg = legs; leg; leg = leg->next)
        if (leg->upstream == upstream)
            go(leg);
}

static struct leg *leg_new(uint64_t id, json_t *order, struct error *err)
{
    static const struct stream_calls calls = {placed, heard, ended};
    json_t *message =
        peers_check(text_at(order, "to"), err) ? end_message(order, "source", err) : NULL;
    struct leg *leg = message ? calloc(1, sizeof *leg) : NULL;
    if (!leg) {
        (void)(message ? fail_memory(err) : fail_within(err, "%s", peers_self()));
        json_decref(message);
        return NULL;
    }
    json_object_update(message, json_object_get(order, "sender"));
    *leg = (struct leg){.stream = {.calls = &calls,
                                   .id = id,
                                   .rail = (int)int_at(order, "rail"),
                                   .priority = (int)int_at(order, "priority"),
                                   .allow_fallback = bool_at(order, "allow_fallback")},
                        .order = json_incref(order),
                        .message = message,
                        .news = json_object(),
                        .notes = json_array(),
                        .upstream = hex_at(order, "upstream")};
    COPY_TEXT(leg->stream.peer, text_at(order, "to"));
    DL_APPEND(legs, leg);
    if (!leg->upstream || intake_is_feeding(leg->upstream))
        go(leg);
    else
        lane_warm(leg->stream.peer);
    return leg;
}

/* {leg, hold, fed, order (the first time)} -> {progress, notes, accepted, ended, error, ...} */
static void serve_leg(json_t *args, struct callback callback)
{
    struct error err;
    struct leg *leg = find(hex_at(args, "leg"));
    json_t *order = json_object_get(args, "order");
    error_set(&err, STATUS_LANE_FAILED, "%s no longer has the attempt", peers_self());
    if (!leg && order)
        leg = leg_new(hex_at(args, "leg"), order, &err);
    if (!leg || leg->abandoned || leg->poll.give) {
        callback_error(callback, &err);
        return;
    }
    leg->poll = callback;
    if (leg->upstream && bool_at(args, "fed"))
        go(leg);
    if (leg->ended || json_array_size(leg->notes) > NOTES_IN_A_REPLY)
        reply(leg);
    else
        timer_set(control_loop(), &leg->timer, number_at(args, "hold"), reply, leg);
}

static void serve_halt(json_t *args, struct callback callback)
{
    struct leg *leg = find(hex_at(args, "leg"));
    if (leg)
        abandon(leg);
    callback_ok(callback, json_object());
}

void legs_start(const struct settings *loaded)
{
    settings = loaded;
    peers_serve("transfers.leg", control_loop(), serve_leg);
    peers_serve("transfers.halt", control_loop(), serve_halt);
}

void legs_stop(void)
{
    struct leg *leg, *after;
    DL_FOREACH_SAFE(legs, leg, after) {
        abandon(leg);
    }
}

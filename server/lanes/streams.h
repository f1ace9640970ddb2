/*
 * Running something on a lane: one end of a transfer's attempt, or a probe. For the control loop,
 * which owns the lanes and the transfers.
 */
#pragma once

#include "base/actor.h"
#include "server/control/control.h"

enum {
    ANY_RAIL = -1
};

struct stream;

/* A call may free its own stream if it is `ended`, and must leave other streams alone. */
struct stream_calls {
    /* A requested stream has its lane. */
    void (*placed)(struct stream *stream);
    /* The worker's `accepted` or `note`, or "progress" for the stream's part of a `status`. */
    void (*heard)(struct stream *stream, const char *op, json_t *message);
    /* `progress` may be NULL. `err` is NULL if it ended well. */
    void (*ended)(struct stream *stream, json_t *progress, const struct error *err);
};

/* The caller holds it and fills in the first part. */
struct stream {
    const struct stream_calls *calls;
    uint64_t id; /* the same at both ends */
    char peer[NAME_SIZE];
    int rail; /* the lane that it would like; it shares another if that cannot be had */
    int priority;
    bool allow_fallback;
    struct actor actor;

    struct lane *lane;
    struct error waiting; /* why it has no lane yet, if there is more to it than the set-up */
    double retry_at;
    unsigned refusals;
    bool shares; /* it has given up on a lane of its own */
    bool receives, started;
    struct stream *prev, *next;
};

/* Whether lanes may be opened; else DRAINING or STOPPING. */
bool lanes_welcome(struct error *err);
/* The same, and whether the jobs on this node let that actor have a lane. It may be NULL. */
bool lanes_admit(const struct actor *actor, struct error *err);

/* Waits for a lane to the peer, by priority. Either `placed` or `ended` follows, never at once. */
void stream_request(struct stream *stream);
/* Joins the lane that the peer's stream_far_end names, to receive. */
bool stream_join(struct stream *stream, uint64_t lane, struct error *err);
uint64_t stream_far_end(const struct stream *stream);
/* Hands the worker a message, which is taken, just ahead of stream_begin. */
void stream_prepare(struct stream *stream, const char *op, json_t *message);
/* Hands the worker its `start` message, which is taken. NULL, for lack of memory, ends the lane. */
void stream_begin(struct stream *stream, json_t *message);
/* `ended` follows: at once if the worker does not have the stream yet. */
void stream_stop(struct stream *stream);

struct stream_lane {
    const char *transport;
    const char *fallback; /* why a better transport is not used; or "" */
    int rail;
    bool encrypted;
    const char *why_clear; /* if one end would have it encrypted; or "" */
};
/* For a stream that has its lane. The texts live as long as that does. */
struct stream_lane stream_lane(const struct stream *stream);

/* Opens a lane that will soon be needed, unless it would take the last free endpoint. */
void lane_warm(const char *peer);

/*
 * What the parts of a worker share. The progress thread owns the endpoint, the slots and the
 * streams; I/O threads touch only what a task hands them.
 */
#pragma once

#include "base/pool.h"
#include "transport/registry.h"
#include "worker/control.h"

extern struct worker {
    const struct settings *settings;
    const struct transport_module *module;
    struct endpoint *endpoint;
    size_t chunk_size;
    unsigned window;
    unsigned cores;
    double now;        /* at the start of this turn of the loop */
    double spin_until; /* a probe measures the lane, not our sleep */
    uint64_t bytes_sent, bytes_received, chunks_corrupt;
} worker;

/* `work` runs on an I/O thread; `then` follows on the progress thread. */
struct task {
    struct job job;
    void (*work)(struct task *task);
    void (*then)(struct task *task);
    struct stream *stream;
    struct task *next;
};

/* One transfer's sender or receiver, or a probe. */
struct stream {
    const struct stream_ops *ops;
    uint64_t id;
    int priority;
    unsigned slots; /* that it holds */
    unsigned uses;  /* slots, tasks and requests that point to it */
    bool ending;
    struct error err; /* why it ended, if not well */
    double heard_at;  /* of a receiver: its start, or the last word of its sender */
    bool heard;
    struct task release;
    struct stream *prev, *next;
};

struct inbound;
struct stream_ops {
    /* Starts whatever can start. Called on each turn of the loop, also while it ends. */
    void (*pump)(struct stream *stream);
    void (*serve)(struct stream *stream, struct inbound *request); /* a receiver's */
    json_t *(*describe)(struct stream *stream);
    /* On an I/O thread, once nothing uses it: frees all but the stream's own block. */
    void (*release)(struct stream *stream);
};

/* progress.c */
void *progress_run(void *open_message);
/* From the main thread. Takes the message. */
void progress_post(json_t *message);
void task_start(struct task *task, struct stream *stream, struct job_group *group,
                void (*work)(struct task *), void (*then)(struct task *));
/* The loop turns again by then, at the latest. */
void wake_by(double time);

/* streams.c */
void stream_start(json_t *message);
/* Ends a stream, well if `err` is NULL. Only the first call counts. */
void stream_end(struct stream *stream, const struct error *err);
void stream_abort(uint64_t id);
void streams_abort_all(void);
bool streams_exist(void);
void streams_pump(void);
/* How many more slots the stream may take. */
unsigned stream_allowance(const struct stream *stream);
void streams_serve(struct inbound *request);
json_t *streams_describe(void);

/* Each returns a new block that starts with the stream, or NULL if memory is short. */
struct stream *sender_new(json_t *message);
struct stream *receiver_new(json_t *message);
struct stream *probe_new(json_t *message);

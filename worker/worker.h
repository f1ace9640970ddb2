/*
 * What the parts of a worker share. The progress thread owns the endpoint, the slots and the
 * streams; I/O threads touch only what a task hands them.
 */
#pragma once

#include "base/pool.h"
#include "base/text.h"
#include "storage/user.h"
#include "transport/registry.h"
#include "worker/control.h"
#include "worker/mailbox.h"
#include "worker/pace.h"
#include "worker/wait.h"

#include <stdatomic.h>

enum {
    MOST_STUCK_TASKS = 256 /* of streams that have ended; more, and the lane is replaced */
};

enum direction {
    OUTWARD,
    INWARD,
    DIRECTIONS
};

/* The process's whole state. Its main function owns it. */
struct worker {
    /* These do not change once the endpoint is open, so any thread may read them. */
    const struct settings *settings;
    const struct transport_module *module;
    struct endpoint *endpoint;
    size_t chunk_size;
    unsigned window;
    unsigned cores;

    double now;        /* at the start of this turn of the loop */
    double spin_until; /* a probe measures the lane, not our sleep */
    double wake_at, status_at, alert_until;
    double overslept; /* lately: how long the thread waits for a core after a pause */
    bool closing, at_once;
    uint64_t bytes_sent, bytes_received, chunks_corrupt;

    struct mailbox mailbox;
    struct pool *io;
    _Atomic(struct task *) finished; /* the newest first */
    struct wire *wire;
    struct pace pace;
    struct stream *streams;
    int top_priority;           /* of the senders that are not stalled */
    struct file_list next_list; /* for the stream that starts next */
    double ping_at;
    uint64_t bulk_told[DIRECTIONS]; /* the deliveries that the last status counted */
};

/* `work` runs on an I/O thread; `then` follows on the progress thread. */
struct task {
    struct job job;
    void (*work)(struct task *task);
    void (*then)(struct task *task);
    struct stream *stream;
    double started_at;
    bool dropped;               /* its stream ended while it waited in its group: no `work` ran */
    struct task *older, *newer; /* of its stream */
    struct task *next;          /* of those that have finished */
};

/* One transfer's sender or receiver, or a probe. */
struct stream {
    const struct stream_ops *ops;
    struct worker *worker;
    uint64_t id;
    int priority;
    char export[NAME_SIZE];
    uint64_t route;               /* the same for senders that join the same two exports */
    uint64_t payer;               /* the same for the streams of one user */
    bool as_user;                 /* its export is a user export */
    struct user *user;            /* as whom its tasks run, from the end of its first */
    unsigned slots;               /* that it holds */
    unsigned uses;                /* slots, tasks and requests that point to it */
    struct task *tasks;           /* oldest first */
    struct wait storage, replies; /* for its tasks, and for the peer's */
    bool heard;                   /* of a receiver: its sender has begun */

    atomic_bool ending; /* I/O threads may read it */
    struct error err;   /* why it ended, if not well */
    enum {
        STREAM_RUNNING,
        STREAM_DRAINING, /* it is ending, and still in use */
        STREAM_RELEASING
    } state;
    json_t *last_progress;
    bool reported; /* the server has its `ended`, which does not wait for stuck storage */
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
/* The progress thread. Its first mail is "open". */
void *progress_run(void *arg); /* the worker */
/* The loop turns again by then, at the latest. */
void wake_by(struct worker *worker, double time);
/* Ends the lane. */
_Noreturn void progress_fail(struct worker *worker, const char *why);

/* tasks.c */
void task_start(struct task *task, struct stream *stream, struct job_group *group,
                void (*work)(struct task *), void (*then)(struct task *));
/* Calls the `then` of each task that has finished. Returns whether there was one. */
bool tasks_finish(struct worker *worker);
/* Drops the stream's tasks that wait in a group, and calls their `then`. */
void tasks_drop_waiting(struct stream *stream);
/* Closes a file on an I/O thread, since closing waits for its file system too. Sets *fd to -1. */
void stream_close_fd(struct stream *stream, int *fd);
/*
 * The pause after a task that only looked, and found nothing new. One that was slow shows that
 * cores are short, and frequent looks would then take them from the receiver that is waited for.
 */
double pause_after_look(const struct task *task, double least);

/* liveness.c */
/* Pings the peer when that is due, and ends a lane that has stalled. */
void liveness_turn(struct worker *worker);
void liveness_ping_soon(struct worker *worker);
/* Whether the lane, and not the peer's storage, may be why replies are missing. */
bool liveness_in_doubt(const struct worker *worker);
/* "stalled", "moving" if some was delivered since the last call, or NULL. */
const char *liveness_of_bulk(struct worker *worker, enum direction direction);

/* streams.c */
/* A page of the list for the stream that starts next. */
void stream_take_files(struct worker *worker, const json_t *message);
void stream_start(struct worker *worker, json_t *message);
/* For a stream's first task: on a user export, the rest of it and all later ones run as the actor.
 */
bool stream_enter_user(struct stream *stream, const struct actor *actor, struct error *err);
/* Ends a stream, well if `err` is NULL. Only the first call counts. */
void stream_end(struct stream *stream, const struct error *err);
/* Any thread. Work that storage has held up asks this before it changes anything. */
bool stream_is_live(const struct stream *stream, struct error *err);
void stream_abort(const struct worker *worker, uint64_t id);
void streams_abort_all(const struct worker *worker);
/* Whether the server still waits for the end of one. */
bool streams_exist(const struct worker *worker);
/* Whether some task has run for longer than that. */
bool streams_have_task_older(const struct worker *worker, double seconds);
void streams_pump(struct worker *worker);
/* Whether the stream may take another slot. */
bool stream_allowance(const struct stream *stream);
void streams_serve(struct worker *worker, struct inbound *request);
/* Writes a ping's payload, and returns its length. */
size_t streams_name_senders(const struct worker *worker, uint8_t *payload);
json_t *streams_describe(const struct worker *worker);
/* The names of the exports that some stream, ended or not, has waited for for stall_timeout. */
json_t *streams_stalled_exports(const struct worker *worker);

/* Each returns a new block that starts with the stream, or NULL if memory is short. */
struct stream *sender_new(struct worker *worker, const struct start *start);
struct stream *receiver_new(struct worker *worker, const struct start *start);
struct stream *probe_new(struct worker *worker, json_t *message);

/*
 * An event loop on a thread of its own: the owner of a subject's state, which other threads reach
 * by messages. Nothing on a loop may block.
 */
#pragma once

#include "base/callback.h"

#include <stdint.h>

struct loop;

struct loop *loop_start(const char *thread_name, struct error *err);
/* Runs what was posted and ends the thread. Later calls are answered STOPPING, until loop_free. */
void loop_stop(struct loop *loop);
void loop_free(struct loop *loop);
bool loop_is_current(const struct loop *loop);
/* Any thread. The name of a loop that has been in one turn for `seconds`, or NULL. */
const char *loop_find_stuck(double seconds);

/* Work for the loop, as the first member of whatever it needs. The caller holds it. */
struct loop_task {
    void (*run)(struct loop_task *task);
    struct loop_task *prev, *next;
};
/* Any thread. The loop owns the task from here on, unless it has stopped: then this is false. */
bool loop_post(struct loop *loop, struct loop_task *task);

/* Any thread. Runs `fn` on the loop, never before returning if called there. Takes `args`. */
void loop_call(struct loop *loop, call_fn *fn, json_t *args, struct callback callback);
void loop_call_with(struct loop *loop, context_call_fn *fn, void *context, json_t *args,
                    struct callback callback);
/* Any other thread. Runs `fn` on the loop and waits for it to return. */
void loop_run(struct loop *loop, void (*fn)(void));

/*
 * A callback that runs on the loop. It names its object by `id`, not by pointer, because the
 * object may be gone by then. `result` is borrowed. If memory is short, `fn` is told so at once
 * and the real result is dropped. It is never called once the loop has stopped.
 */
typedef void reply_fn(uint64_t id, json_t *result, const struct error *err);
struct callback loop_callback(struct loop *loop, reply_fn *fn, uint64_t id);

/* The rest is for the loop's own thread. The caller holds the structures, zeroed at first. */

struct timer {
    void (*fire)(void *arg);
    void *arg;
    double due; /* 0 while not set */
    struct timer *prev, *next;
};
/* Fires once after `delay` seconds, replacing an earlier setting. */
void timer_set(struct loop *loop, struct timer *timer, double delay, void (*fire)(void *),
               void *arg);
void timer_cancel(struct loop *loop, struct timer *timer);

/* A reply that an object waits for. Unlike loop_callback's, it can be withdrawn. */
typedef void awaited_fn(void *arg, json_t *result, const struct error *err);
struct awaited {
    struct loop *loop;
    awaited_fn *fn; /* NULL unless it waits */
    void *arg;
    struct loop_message *message;
    struct timer timer;
};
/*
 * A callback that runs `fn` on the loop, with `result` borrowed, in place of any earlier wait. If
 * memory is short it is NO_CALLBACK, and `fn` is soon told NO_MEMORY.
 */
struct callback loop_await(struct loop *loop, struct awaited *awaited, awaited_fn *fn, void *arg);
/* Call before `arg` is freed, and before the loop stops. */
void await_cancel(struct awaited *awaited);

struct watch {
    int fd;
    void (*ready)(void *arg);
    void *arg;
};
/* Calls `ready` while the descriptor is ready for the epoll `events`, or has failed. */
bool watch_set(struct loop *loop, struct watch *watch, uint32_t events, struct error *err);
/* Call before closing the descriptor. The watch may be freed at once. */
void watch_cancel(struct loop *loop, struct watch *watch);

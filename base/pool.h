/* Threads for work that blocks, started as they are needed. Any thread. */
#pragma once

#include "base/callback.h"

struct pool;

/* Jobs of one group run in order of arrival, at most `width` at a time. */
struct job_group {
    unsigned width;
    unsigned running;
};

/* The caller holds the job. The pool does not touch it, or its group, once `done` is called. */
struct job {
    void (*run)(struct job *job);
    void (*done)(struct job *job); /* optional; on the same thread, after `run` */
    struct job_group *group;       /* optional */
    struct job *prev, *next;
};

struct pool *pool_start(const char *thread_name, unsigned most_threads, struct error *err);
/* Finishes every job, then frees the pool. */
void pool_stop(struct pool *pool);
void pool_submit(struct pool *pool, struct job *job);
/* Takes back a job that still waits for room in its group. False if it does not. */
bool pool_withdraw(struct pool *pool, struct job *job);
/* Runs `fn` on a thread of the pool. Takes `args`. */
void pool_call(struct pool *pool, call_fn *fn, json_t *args, struct callback callback);

#include "base/pool.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

struct pool {
    const char *thread_name;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct job *ready;   /* may start now: counted in their group's `running` */
    struct job *blocked; /* wait for room in their group */
    unsigned ready_count, idle, started, most;
    bool stopping;
    pthread_t threads[];
};

static bool has_room(const struct job *job)
{
    return !job->group || job->group->running < job->group->width;
}

static void make_ready(struct pool *pool, struct job *job)
{
    if (job->group)
        job->group->running++;
    DL_APPEND(pool->ready, job);
    pool->ready_count++;
}

static void leave_group(struct pool *pool, struct job_group *group)
{
    struct job *next;
    group->running--;
    DL_SEARCH_SCALAR(pool->blocked, next, group, group);
    if (next) {
        DL_DELETE(pool->blocked, next);
        make_ready(pool, next);
    }
}

/* Called and returns with the lock held. */
static void run_job(struct pool *pool, struct job *job)
{
    struct job before = *job; /* without `done`, `run` may free the job */
    pthread_mutex_unlock(&pool->lock);
    before.run(job);
    if (before.group) {
        pthread_mutex_lock(&pool->lock);
        leave_group(pool, before.group);
        pthread_mutex_unlock(&pool->lock);
    }
    if (before.done)
        before.done(job);
    pthread_mutex_lock(&pool->lock);
}

static void *serve(void *arg)
{
    struct pool *pool = arg;
    pthread_setname_np(pthread_self(), pool->thread_name);
    pthread_mutex_lock(&pool->lock);
    while (pool->ready || !pool->stopping) {
        struct job *job = pool->ready;
        if (!job) {
            pthread_cond_wait(&pool->wake, &pool->lock);
            continue;
        }
        DL_DELETE(pool->ready, job);
        pool->ready_count--;
        pool->idle--;
        run_job(pool, job);
        pool->idle++;
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static bool add_thread(struct pool *pool)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    /* A new thread would inherit the cores of a pinned caller; it gets the main thread's. */
    cpu_set_t cpus;
    if (!sched_getaffinity(getpid(), sizeof cpus, &cpus))
        pthread_attr_setaffinity_np(&attributes, sizeof cpus, &cpus);
    errno = pthread_create(&pool->threads[pool->started], &attributes, serve, pool);
    bool started = !errno;
    pthread_attr_destroy(&attributes);
    pool->started += started;
    pool->idle += started;
    return started;
}

struct pool *pool_start(const char *thread_name, unsigned most_threads, struct error *err)
{
    struct pool *pool = calloc(1, sizeof *pool + most_threads * sizeof(pthread_t));
    if (!pool) {
        fail_memory(err);
        return NULL;
    }
    pool->thread_name = thread_name;
    pool->most = most_threads;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);
    pthread_mutex_lock(&pool->lock);
    bool ok = add_thread(pool) || fail_errno(err, "cannot start the %s thread", thread_name);
    pthread_mutex_unlock(&pool->lock);
    if (!ok)
        pool_stop(pool);
    return ok ? pool : NULL;
}

void pool_stop(struct pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
    for (unsigned i = 0; i < pool->started; i++)
        pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void pool_submit(struct pool *pool, struct job *job)
{
    pthread_mutex_lock(&pool->lock);
    bool ready = has_room(job);
    if (ready)
        make_ready(pool, job);
    else
        DL_APPEND(pool->blocked, job);
    if (ready && pool->ready_count > pool->idle && pool->started < pool->most && !pool->stopping)
        add_thread(pool);
    if (ready)
        pthread_cond_signal(&pool->wake);
    pthread_mutex_unlock(&pool->lock);
}

bool pool_withdraw(struct pool *pool, struct job *job)
{
    pthread_mutex_lock(&pool->lock);
    struct job *found = pool->blocked;
    while (found && found != job)
        found = found->next;
    if (found)
        DL_DELETE(pool->blocked, found);
    pthread_mutex_unlock(&pool->lock);
    return found;
}

struct call {
    struct job job;
    call_fn *fn;
    json_t *args;
    struct callback callback;
};

static void run_call(struct job *job)
{
    struct call *call = (struct call *)job;
    call->fn(call->args, call->callback);
    json_decref(call->args);
    free(call);
}

void pool_call(struct pool *pool, call_fn *fn, json_t *args, struct callback callback)
{
    struct call *call = malloc(sizeof *call);
    if (!call) {
        json_decref(args);
        callback_ok(callback, NULL);
        return;
    }
    *call = (struct call){.job.run = run_call, .fn = fn, .args = args, .callback = callback};
    pool_submit(pool, &call->job);
}

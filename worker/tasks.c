/* Handing work to the I/O threads, and taking it back on the progress thread. */
#include "base/clock.h"
#include "base/file.h"
#include "worker/worker.h"

#include <math.h>
#include <stdlib.h>
#include <utlist.h>

static void run_task(struct job *job)
{
    struct task *task = (struct task *)job;
    struct error err;
    if (!user_enter(task->stream->user, &err))
        control_fail(&err);
    task->work(task);
    user_leave();
}

static void hand_back(struct job *job)
{
    struct task *task = (struct task *)job;
    struct worker *worker = task->stream->worker;
    struct task *first = worker->finished;
    do
        task->next = first;
    while (!atomic_compare_exchange_weak(&worker->finished, &first, task));
    if (!first) /* else whoever put that there wakes the loop */
        mailbox_wake(&worker->mailbox);
}

void task_start(struct task *task, struct stream *stream, struct job_group *group,
                void (*work)(struct task *), void (*then)(struct task *))
{
    *task = (struct task){.job = {.run = run_task, .done = hand_back, .group = group},
                          .work = work,
                          .then = then,
                          .stream = stream,
                          .started_at = stream->worker->now};
    stream->uses++;
    DL_APPEND2(stream->tasks, task, older, newer);
    wait_begin(&stream->storage, stream->worker->now);
    pool_submit(stream->worker->io, &task->job);
}

static void finish_task(struct task *task)
{
    struct stream *stream = task->stream;
    stream->uses--;
    DL_DELETE2(stream->tasks, task, older, newer);
    if (task->dropped)
        stream->storage.count--; /* which is no progress */
    else
        wait_end(&stream->storage, stream->worker->now);
    task->then(task);
}

void tasks_drop_waiting(struct stream *stream)
{
    struct task *task, *after;
    DL_FOREACH_SAFE2(stream->tasks, task, after, newer)
    {
        task->dropped = pool_withdraw(stream->worker->io, &task->job);
        if (task->dropped)
            finish_task(task);
    }
}

struct closing {
    struct task task;
    int fd;
};

static void close_work(struct task *task)
{
    close_fd(&((struct closing *)task)->fd);
}

static void close_then(struct task *task)
{
    free(task);
}

void stream_close_fd(struct stream *stream, int *fd)
{
    struct closing *later = *fd >= 0 ? malloc(sizeof *later) : NULL;
    if (!later) {
        close_fd(fd);
        return;
    }
    later->fd = *fd;
    *fd = -1;
    task_start(&later->task, stream, NULL, close_work, close_then);
}

bool tasks_finish(struct worker *worker)
{
    if (!atomic_load_explicit(&worker->finished, memory_order_relaxed))
        return false;
    struct task *oldest = NULL;
    for (struct task *task = atomic_exchange(&worker->finished, NULL), *older; task; task = older) {
        older = task->next;
        task->next = oldest;
        oldest = task;
    }
    for (struct task *task = oldest, *newer; task; task = newer) {
        newer = task->next;
        finish_task(task);
    }
    return true;
}

double pause_after_look(const struct task *task, double least)
{
    return fmax(least, fmin(8 * (clock_now() - task->started_at), 0.1));
}

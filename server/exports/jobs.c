/* Running jobs on an export's threads, and answering for those that do not come back. */
#include "server/exports/export.h"

#include "base/clock.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdlib.h>
#include <utlist.h>

enum {
    MOST_JOBS = 4096
};

/* One submission. It copies the job's functions, as `answer` may submit the job again. */
struct ticket {
    struct job pooled;
    struct export *export;
    struct export_job *job;
    struct job calls;
    void (*answer)(struct export_job *job, const struct error *err);
    bool opens, lengthy, running;
    atomic_bool given_up;
    atomic_int holders; /* the pool, and whoever gives it up */
    double since;       /* it was queued, or began to run */
    struct ticket *prev, *next;
};

static _Thread_local const struct ticket *current;

bool exports_job_given_up(void)
{
    return current && current->given_up;
}

static void let_go(struct ticket *ticket)
{
    if (--ticket->holders > 0)
        return;
    if (ticket->calls.done)
        ticket->calls.done(&ticket->job->job);
    free(ticket);
}

/* Called and returns with the lock held. */
static void give_answer(struct ticket *ticket, const struct error *err)
{
    struct shared *shared = ticket->export->shared;
    DL_DELETE(ticket->export->tickets, ticket);
    shared->answering++;
    pthread_mutex_unlock(&shared->lock);
    ticket->answer(ticket->job, err);
    let_go(ticket);
    pthread_mutex_lock(&shared->lock);
    shared->answering--;
}

static bool enter_user(struct export_job *job, struct error *err)
{
    return !job->as_user || user_enter(&job->user, err);
}

static bool work(struct ticket *ticket, struct error *err)
{
    struct export_job *job = ticket->job;
    const struct settings *settings = ticket->export->shared->settings;
    if ((ticket->opens && job->as_user && !user_find(&job->actor, settings, &job->user, err)) ||
        !enter_user(job, err))
        return false;
    bool ok = !ticket->opens || export_open(ticket->export, &job->info, &job->root, err);
    current = ticket;
    if (ok && !ticket->given_up)
        ticket->calls.run(&job->job);
    current = NULL;
    if (ok && ticket->opens)
        root_close(&job->root);
    user_leave();
    return ok;
}

/* The lock is held. */
static void count_end(struct export *export)
{
    export->jobs--;
    if (export->shared->hung_up)
        pthread_cond_broadcast(&export->shared->changed);
}

static void run_ticket(struct job *pooled)
{
    struct ticket *ticket = (struct ticket *)pooled;
    struct export *export = ticket->export;
    struct shared *shared = export->shared;
    struct error err;
    pthread_mutex_lock(&shared->lock);
    bool runs = ticket->running = !ticket->given_up;
    ticket->since = clock_now();
    pthread_mutex_unlock(&shared->lock);

    bool ok = runs && work(ticket, &err);

    pthread_mutex_lock(&shared->lock);
    if (ticket->answer && !ticket->given_up) {
        give_answer(ticket, ok ? NULL : &err);
    } else {
        export->stuck -= runs && ticket->given_up;
        pthread_mutex_unlock(&shared->lock);
        let_go(ticket);
        pthread_mutex_lock(&shared->lock);
    }
    count_end(export);
    pthread_mutex_unlock(&shared->lock);
}

static void run_finishing(struct job *pooled)
{
    struct export_job *job = (void *)((char *)pooled - offsetof(struct export_job, finishing));
    struct export *export = job->export;
    if (enter_user(job, &(struct error){0}))
        job->job.run(&job->job);
    user_leave();
    job->job.done(&job->job);
    pthread_mutex_lock(&export->shared->lock);
    count_end(export);
    pthread_mutex_unlock(&export->shared->lock);
}

void exports_finish(struct export_job *job)
{
    struct export *export = job->export;
    struct shared *shared = export->shared;
    job->finishing = (struct job){.run = run_finishing};
    pthread_mutex_lock(&shared->lock);
    export->jobs++;
    pool_submit(export->threads, &job->finishing);
    pthread_mutex_unlock(&shared->lock);
}

static bool fail_stopping(struct error *err)
{
    return fail(err, STATUS_STOPPING, "the gateway is stopping");
}

static bool admit(struct export *export, bool opens, struct error *err)
{
    if (export->shared->hung_up)
        return fail_stopping(err);
    if (export_state(export, err) == EXPORT_HUNG)
        return false;
    if (opens && export->jobs >= MOST_JOBS)
        return fail(err, STATUS_UNAVAILABLE,
                    "%d requests wait for the export '%s' on %s already: try later", MOST_JOBS,
                    export->info.name, export->shared->node);
    if (!export->threads)
        export->threads = pool_start("export", EXPORT_THREADS, err);
    return export->threads;
}

static bool enqueue(struct export_job *job, bool opens, struct error *err)
{
    struct export *export = job->export;
    struct ticket *ticket = malloc(sizeof *ticket);
    if (!ticket)
        return fail_memory(err);
    *ticket = (struct ticket){.pooled.run = run_ticket,
                              .export = export,
                              .job = job,
                              .calls = job->job,
                              .answer = job->answer,
                              .opens = opens,
                              .lengthy = job->lengthy,
                              .holders = 1,
                              .since = clock_now()};
    if (ticket->answer)
        DL_APPEND(export->tickets, ticket);
    export->jobs++;
    pool_submit(export->threads, &ticket->pooled);
    return true;
}

void jobs_add(struct shared *shared, struct export_job *job, bool opens,
              const struct error *refusal)
{
    struct error err;
    if (!refusal && admit(job->export, opens, &err) && enqueue(job, opens, &err))
        return;
    void (*done)(struct job * job) = job->job.done;
    pthread_mutex_unlock(&shared->lock);
    if (job->answer)
        job->answer(job, refusal ? refusal : &err);
    if (done)
        done(&job->job);
    pthread_mutex_lock(&shared->lock);
}

static bool may_go_on(const struct ticket *ticket, struct error *err)
{
    const struct export *export = ticket->export;
    const struct shared *shared = export->shared;
    if (shared->hung_up)
        return fail_stopping(err);
    if (export_state(export, err) == EXPORT_HUNG)
        return false;
    return ticket->lengthy || clock_now() < ticket->since + shared->timeout ||
           fail(err, STATUS_UNAVAILABLE,
                "the export '%s' on %s hangs: it has not answered in %g s (export_timeout)",
                export->info.name, shared->node, shared->timeout);
}

void jobs_give_up(struct export *export)
{
    struct error err;
    for (struct ticket *ticket = export->tickets; ticket;) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): give_answer takes it off the list */
        if (may_go_on(ticket, &err)) {
            ticket = ticket->next;
            continue;
        }
        ticket->given_up = true;
        ticket->holders++;
        export->stuck += ticket->running;
        give_answer(ticket, &err);
        ticket = export->tickets; /* the list may have changed meanwhile */
    }
}

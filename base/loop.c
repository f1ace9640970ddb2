#include "base/loop.h"

#include "base/clock.h"
#include "base/file.h"

#include <assert.h>
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

/* A call, a reply or a plain function on its way to the loop. */
struct loop_message {
    struct loop_task task;
    struct loop *loop;
    json_t *json;
    call_fn *call;
    context_call_fn *context_call;
    void *context;
    struct callback callback;
    reply_fn *reply;
    uint64_t id;
    struct awaited *awaited; /* NULL once it is withdrawn */
    struct error err;
    void (*plain)(void);
    sem_t *finished;
};

/* Places for replies that could not be allocated. */
enum {
    SPARE_MESSAGES = 64
};

struct loop {
    struct loop *prev, *next;
    const char *name;
    _Atomic double busy_since; /* 0 while it waits */
    pthread_t thread;
    int epoll, bell;
    pthread_mutex_t lock; /* guards inbox and stopping */
    struct loop_task *inbox;
    bool stopping;
    struct timer *timers; /* soonest first */
    struct epoll_event ready[64];
    int ready_count;
    struct spare {
        struct loop_task task;
        reply_fn *_Atomic reply; /* NULL while the place is free */
        uint64_t id;
    } spares[SPARE_MESSAGES];
};

static const struct error no_memory = {STATUS_NO_MEMORY, "out of memory"};
static _Thread_local const struct loop *current;
static pthread_mutex_t loops_lock = PTHREAD_MUTEX_INITIALIZER;
static struct loop *loops; /* those that run */

const char *loop_find_stuck(double seconds)
{
    const char *name = NULL;
    pthread_mutex_lock(&loops_lock);
    for (struct loop *loop = loops; loop; loop = loop->next) {
        double since = loop->busy_since;
        if (since != 0 && since + seconds < clock_now())
            name = loop->name;
    }
    pthread_mutex_unlock(&loops_lock);
    return name;
}

bool loop_is_current(const struct loop *loop)
{
    return current == loop;
}

bool loop_post(struct loop *loop, struct loop_task *task)
{
    pthread_mutex_lock(&loop->lock);
    bool open = !loop->stopping, first = !loop->inbox;
    if (open)
        DL_APPEND(loop->inbox, task);
    pthread_mutex_unlock(&loop->lock);
    if (open && first)
        eventfd_write(loop->bell, 1);
    return open;
}

static void discard(struct loop_message *message)
{
    json_decref(message->json);
    free(message);
}

static void end_wait(struct awaited *awaited, json_t *result, const struct error *err)
{
    awaited_fn *fn = awaited->fn;
    await_cancel(awaited);
    fn(awaited->arg, result, err);
}

static void deliver(struct loop_task *task)
{
    struct loop_message *message = (struct loop_message *)task;
    const struct error *err = message->json ? NULL : &message->err;
    if (message->plain) {
        message->plain();
        sem_post(message->finished);
        return;
    }
    if (message->call)
        message->call(message->json, message->callback);
    else if (message->context_call)
        message->context_call(message->context, message->json, message->callback);
    else if (message->reply)
        message->reply(message->id, message->json, err);
    else if (message->awaited)
        end_wait(message->awaited, message->json, err);
    discard(message);
}

static bool post(struct loop *loop, struct loop_message *message)
{
    message->task.run = deliver;
    return loop_post(loop, &message->task);
}

/* Returns false once the loop is to stop. */
static bool read_inbox(struct loop *loop)
{
    eventfd_t rings;
    eventfd_read(loop->bell, &rings);
    pthread_mutex_lock(&loop->lock);
    struct loop_task *tasks = loop->inbox, *task, *after;
    loop->inbox = NULL;
    bool stopping = loop->stopping;
    pthread_mutex_unlock(&loop->lock);
    DL_FOREACH_SAFE(tasks, task, after) {
        task->run(task);
    }
    return !stopping;
}

/* Returns the milliseconds until the next timer, or -1. */
static int fire_timers(struct loop *loop)
{
    for (double now = clock_now(); loop->timers && loop->timers->due <= now;) {
        struct timer *timer = loop->timers;
        timer_cancel(loop, timer);
        timer->fire(timer->arg);
    }
    if (!loop->timers)
        return -1;
    /* A timer with no delay must not cost the millisecond that epoll rounds up to. */
    return (int)ceil(1000 * fmin(3600, fmax(0, loop->timers->due - clock_now() - 1e-5)));
}

static void *run(void *arg)
{
    struct loop *loop = arg;
    current = loop;
    for (bool running = true; running;) {
        int timeout = fire_timers(loop);
        loop->busy_since = 0;
        loop->ready_count = epoll_wait(loop->epoll, loop->ready, COUNT_OF(loop->ready), timeout);
        loop->busy_since = clock_now();
        for (int i = 0; i < loop->ready_count && running; i++) {
            struct watch *watch = loop->ready[i].data.ptr;
            if (loop->ready[i].data.ptr == loop)
                running = read_inbox(loop);
            else if (watch)
                watch->ready(watch->arg);
        }
        loop->ready_count = 0;
    }
    return NULL;
}

struct loop *loop_start(const char *thread_name, struct error *err)
{
    struct loop *loop = calloc(1, sizeof *loop);
    if (!loop) {
        fail_memory(err);
        return NULL;
    }
    pthread_mutex_init(&loop->lock, NULL);
    loop->epoll = epoll_create1(EPOLL_CLOEXEC);
    loop->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    struct epoll_event event = {.events = EPOLLIN, .data.ptr = loop};
    if (epoll_ctl(loop->epoll, EPOLL_CTL_ADD, loop->bell, &event) != 0 ||
        (errno = pthread_create(&loop->thread, NULL, run, loop))) {
        fail_errno(err, "cannot start the %s thread", thread_name);
        loop_free(loop);
        return NULL;
    }
    pthread_setname_np(loop->thread, thread_name);
    loop->name = thread_name;
    pthread_mutex_lock(&loops_lock);
    DL_APPEND(loops, loop);
    pthread_mutex_unlock(&loops_lock);
    return loop;
}

void loop_stop(struct loop *loop)
{
    pthread_mutex_lock(&loop->lock);
    loop->stopping = true;
    pthread_mutex_unlock(&loop->lock);
    eventfd_write(loop->bell, 1);
    pthread_join(loop->thread, NULL);
    pthread_mutex_lock(&loops_lock);
    DL_DELETE(loops, loop);
    pthread_mutex_unlock(&loops_lock);
}

void loop_free(struct loop *loop)
{
    if (!loop)
        return;
    close_fd(&loop->epoll);
    close_fd(&loop->bell);
    pthread_mutex_destroy(&loop->lock);
    free(loop);
}

static void post_call(struct loop *loop, struct loop_message call)
{
    struct loop_message *message = malloc(sizeof *message);
    if (!message) {
        json_decref(call.json);
        callback_error(call.callback, &no_memory);
        return;
    }
    *message = call;
    if (!post(loop, message)) {
        discard(message);
        callback_fail(call.callback, STATUS_STOPPING, "the gateway is stopping");
    }
}

void loop_call(struct loop *loop, call_fn *fn, json_t *args, struct callback callback)
{
    post_call(loop, (struct loop_message){.call = fn, .json = args, .callback = callback});
}

void loop_call_with(struct loop *loop, context_call_fn *fn, void *context, json_t *args,
                    struct callback callback)
{
    post_call(loop,
              (struct loop_message){
                  .context_call = fn, .context = context, .json = args, .callback = callback});
}

void loop_run(struct loop *loop, void (*fn)(void))
{
    sem_t finished;
    sem_init(&finished, 0, 0);
    struct loop_message message = {.plain = fn, .finished = &finished};
    if (post(loop, &message))
        TEMP_FAILURE_RETRY(sem_wait(&finished));
    sem_destroy(&finished);
}

static void post_reply(void *arg, json_t *result, const struct error *err)
{
    struct loop_message *message = arg;
    message->json = result;
    if (err)
        message->err = *err;
    if (!post(message->loop, message))
        discard(message);
}

static void deliver_spare(struct loop_task *task)
{
    struct spare *spare = (struct spare *)task;
    uint64_t id = spare->id;
    reply_fn *reply = atomic_exchange(&spare->reply, NULL);
    reply(id, NULL, &no_memory);
}

struct callback loop_callback(struct loop *loop, reply_fn *fn, uint64_t id)
{
    struct loop_message *message = malloc(sizeof *message);
    if (message) {
        *message = (struct loop_message){.loop = loop, .reply = fn, .id = id};
        return (struct callback){post_reply, message};
    }
    for (struct spare *spare = loop->spares; spare < loop->spares + SPARE_MESSAGES; spare++) {
        reply_fn *none = NULL;
        if (!atomic_compare_exchange_strong(&spare->reply, &none, fn))
            continue;
        spare->id = id;
        spare->task.run = deliver_spare;
        loop_post(loop, &spare->task);
        break;
    }
    return NO_CALLBACK;
}

static void end_wait_without_memory(void *awaited)
{
    end_wait(awaited, NULL, &no_memory);
}

struct callback loop_await(struct loop *loop, struct awaited *awaited, awaited_fn *fn, void *arg)
{
    await_cancel(awaited);
    *awaited = (struct awaited){loop, fn, arg, .message = malloc(sizeof *awaited->message)};
    if (!awaited->message) {
        timer_set(loop, &awaited->timer, 0, end_wait_without_memory, awaited);
        return NO_CALLBACK;
    }
    *awaited->message = (struct loop_message){.loop = loop, .awaited = awaited};
    return (struct callback){post_reply, awaited->message};
}

void await_cancel(struct awaited *awaited)
{
    if (!awaited->fn)
        return;
    if (awaited->message)
        awaited->message->awaited = NULL;
    timer_cancel(awaited->loop, &awaited->timer);
    awaited->fn = NULL;
}

void timer_set(struct loop *loop, struct timer *timer, double delay, void (*fire)(void *),
               void *arg)
{
    timer_cancel(loop, timer);
    *timer = (struct timer){.fire = fire, .arg = arg, .due = clock_now() + fmax(delay, 1e-6)};
    struct timer *later = loop->timers;
    if (later && later->prev->due <= timer->due)
        later = NULL;
    while (later && later->due <= timer->due)
        later = later->next;
    DL_PREPEND_ELEM(loop->timers, later, timer);
}

void timer_cancel(struct loop *loop, struct timer *timer)
{
    assert(loop_is_current(loop));
    if (timer->due != 0)
        DL_DELETE(loop->timers, timer);
    timer->due = 0;
}

bool watch_set(struct loop *loop, struct watch *watch, uint32_t events, struct error *err)
{
    assert(loop_is_current(loop));
    struct epoll_event event = {.events = events, .data.ptr = watch};
    return !epoll_ctl(loop->epoll, EPOLL_CTL_ADD, watch->fd, &event) ||
           (errno == EEXIST && !epoll_ctl(loop->epoll, EPOLL_CTL_MOD, watch->fd, &event)) ||
           fail_errno(err, "cannot watch a descriptor");
}

void watch_cancel(struct loop *loop, struct watch *watch)
{
    assert(loop_is_current(loop));
    epoll_ctl(loop->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
    for (int i = 0; i < loop->ready_count; i++)
        if (loop->ready[i].data.ptr == watch)
            loop->ready[i].data.ptr = NULL;
}

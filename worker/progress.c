/* The progress thread: it opens the endpoint, turns the loop, and closes it. */
#include "base/clock.h"
#include "base/cpuset.h"
#include "base/fields.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "transport/segments.h"
#include "worker/pace.h"
#include "worker/wire.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <utlist.h>

enum {
    /* Threads start as needed. There is one for each task that can exist, so none waits behind
     * another that is stuck. */
    IO_THREADS = 2 * WIRE_SLOTS + 3 * MOST_STREAMS + MOST_STUCK_TASKS,
    SPINNING_POLLS = 64
};
#define STUCK_SECONDS 0.25
#define LONGEST_PAUSE_SECONDS 0.016
#define POLL_SECONDS 30e-6
#define POLL_SECONDS_FOR_EACH_WAITING 60e-6

struct worker worker;

static struct pool *io;
static _Atomic(struct task *) finished;
static double wake_at, status_at, alert_until;
static double overslept; /* lately: how long the thread waits for a core after a pause */
static bool closing, at_once;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t posted = PTHREAD_COND_INITIALIZER;
static json_t *inbox;
static atomic_bool has_mail;
static struct endpoint *wakeable;

void progress_post(json_t *message)
{
    pthread_mutex_lock(&lock);
    inbox = inbox ? inbox : json_array();
    json_array_append_new(inbox, message);
    has_mail = true;
    pthread_cond_signal(&posted);
    if (wakeable)
        wakeable->ops->wake(wakeable);
    pthread_mutex_unlock(&lock);
}

static json_t *take_mail(void)
{
    pthread_mutex_lock(&lock);
    while (!inbox)
        pthread_cond_wait(&posted, &lock);
    json_t *mail = inbox;
    inbox = NULL;
    has_mail = false;
    pthread_mutex_unlock(&lock);
    return mail;
}

static void set_wakeable(struct endpoint *endpoint)
{
    pthread_mutex_lock(&lock);
    wakeable = endpoint;
    pthread_mutex_unlock(&lock);
}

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
    struct task *task = (struct task *)job, *first = finished;
    do
        task->next = first;
    while (!atomic_compare_exchange_weak(&finished, &first, task));
    if (first) /* whoever put that there wakes the loop */
        return;
    pthread_mutex_lock(&lock); /* a task that was stuck may outlive the endpoint */
    if (wakeable)
        wakeable->ops->wake(wakeable);
    pthread_mutex_unlock(&lock);
}

void task_start(struct task *task, struct stream *stream, struct job_group *group,
                void (*work)(struct task *), void (*then)(struct task *))
{
    *task = (struct task){.job = {.run = run_task, .done = hand_back, .group = group},
                          .work = work,
                          .then = then,
                          .stream = stream,
                          .started_at = worker.now};
    stream->uses++;
    DL_APPEND2(stream->tasks, task, older, newer);
    wait_begin(&stream->storage, worker.now);
    pool_submit(io, &task->job);
}

static void finish_task(struct task *task)
{
    struct stream *stream = task->stream;
    stream->uses--;
    DL_DELETE2(stream->tasks, task, older, newer);
    if (task->dropped)
        stream->storage.count--; /* which is no progress */
    else
        wait_end(&stream->storage, worker.now);
    task->then(task);
}

void tasks_drop_waiting(struct stream *stream)
{
    struct task *task, *after;
    DL_FOREACH_SAFE2(stream->tasks, task, after, newer)
    {
        task->dropped = pool_withdraw(io, &task->job);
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

static bool finish_tasks(void)
{
    if (!atomic_load_explicit(&finished, memory_order_relaxed))
        return false;
    struct task *oldest = NULL;
    for (struct task *task = atomic_exchange(&finished, NULL), *older; task; task = older) {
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

void wake_by(double time)
{
    wake_at = fmin(wake_at, time);
}

double pause_after_look(const struct task *task, double least)
{
    return fmax(least, fmin(8 * (clock_now() - task->started_at), 0.1));
}

static void report_status(void)
{
    json_t *details = json_object();
    worker.endpoint->ops->describe(worker.endpoint, details);
    control_send("status",
                 json_pack("{sI sI sI so so sb so ss* ss*}", "bytes_sent",
                           (json_int_t)worker.bytes_sent, "bytes_received",
                           (json_int_t)worker.bytes_received, "chunks_corrupt",
                           (json_int_t)worker.chunks_corrupt, "details", details, "streams",
                           streams_describe(), "stuck", streams_have_task_older(STUCK_SECONDS),
                           "stalled_exports", streams_stalled_exports(), "bulk_out",
                           liveness_of_bulk(OUTWARD), "bulk_in", liveness_of_bulk(INWARD)));
    status_at = worker.now + fmin(streams_exist() ? 0.1 : 1, worker.settings->stall_timeout / 4);
}

/*
 * A process cannot finish exiting while a thread of it is stuck in a file system, and until then
 * the kernel keeps its context. So the endpoint is closed first, and the server told.
 */
static _Noreturn void leave_threads_behind(int status)
{
    streams_abort_all();
    set_wakeable(NULL);
    worker.endpoint->ops->close(worker.endpoint, false);
    control_send("closed", json_object());
    _exit(status);
}

void progress_fail(const char *why)
{
    struct error err;
    error_set(&err, STATUS_LANE_FAILED, "%s", why);
    report_status();
    if (!streams_have_task_older(STUCK_SECONDS))
        control_fail(&err);
    control_send("failed", json_pack("{so}", "error", error_to_json(&err)));
    leave_threads_behind(EXIT_FAILURE);
}

/* By `prog_affinity`; else near the unit, within the cores that the process may use. */
static void pin(const json_t *near)
{
    struct error err;
    cpu_set_t allowed, cpus;
    sched_getaffinity(0, sizeof allowed, &allowed);
    worker.cores = (unsigned)CPU_COUNT(&allowed);
    CPU_ZERO(&cpus);
    for (size_t i = 0; i < json_array_size(near); i++)
        CPU_SET((size_t)json_integer_value(json_array_get(near, i)), &cpus);
    CPU_AND(&cpus, &cpus, &allowed);
    if (*worker.settings->prog_affinity &&
        !cpuset_usable(worker.settings->prog_affinity, &cpus, &err))
        control_fail(&err);
    if (CPU_COUNT(&cpus) && sched_setaffinity(0, sizeof cpus, &cpus) != 0)
        log_warn("worker", "cannot pin the progress thread: %m");
}

static void open_endpoint(const json_t *message)
{
    struct error err;
    struct endpoint_options options = {.settings = worker.settings,
                                       .lane_key = hex_at(message, "key"),
                                       .unit = (int)int_at(message, "unit"),
                                       .tag_layout = (int)int_at(message, "tag_layout"),
                                       .copy_mode = (int)int_at(message, "copy_mode"),
                                       .host = text_at(message, "host")};
    worker.chunk_size = (size_t)int_at(message, "chunk_size");
    worker.window = (unsigned)int_at(message, "window");
    pin(json_object_get(message, "cpus")); /* first, so that the buffers are near too */
    const char *secret = text_at(message, "secret");
    if (*secret && !wire_encrypt(secret, bool_at(message, "asked"), &err))
        control_fail(&err);
    if (!wire_allocate(&options, &err) || !pace_start(&err) ||
        !(io = pool_start("io", IO_THREADS, &err)) ||
        !(worker.endpoint = transport_open(worker.module, &options, &err)))
        control_fail(&err);
    set_wakeable(worker.endpoint);
    control_send("opened", json_pack("{ss}", "address", worker.endpoint->address));
}

static void connect_endpoint(const json_t *message)
{
    struct error err;
    if (!worker.endpoint->ops->connect(worker.endpoint, text_at(message, "address"), &err))
        control_fail(&err);
    wire_start();
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    control_send("connected", json_pack("{so si}", "cpus", cpuset_to_json(&cpus), "thread",
                                        (int)syscall(SYS_gettid)));
}

/* A small transfer is a few round trips, each of which a sleeping end would lengthen. */
static void start_stream(json_t *message)
{
    if (!streams_exist())
        alert_until = worker.now + 0.002;
    stream_start(message);
}

static void begin_closing(bool hurried)
{
    closing = true;
    at_once |= hurried;
}

static void read_mail(void)
{
    json_t *mail = take_mail(), *message;
    size_t index;
    json_array_foreach(mail, index, message) {
        const char *op = text_at(message, "op");
        if (!strcmp(op, "connect"))
            connect_endpoint(message);
        else if (!strcmp(op, "start"))
            start_stream(message);
        else if (!strcmp(op, "files"))
            stream_take_files(message);
        else if (!strcmp(op, "abort"))
            stream_abort(hex_at(message, "id"));
        else if (!strcmp(op, "pace"))
            pace_set_congested(bool_at(message, "congested"));
        else if (!strcmp(op, "close"))
            begin_closing(bool_at(message, "at_once"));
    }
    json_decref(mail);
    status_at = fmin(status_at, worker.now + 0.1);
}

/*
 * A long quiet stretches the default prog_interval: at 1,000 polls a second, a lane that only waits
 * takes over 1% of a core. A stream's waits add up along a chain of relays, so they are stretched
 * only while cores are short. A bulk message that is under way moves only while both ends poll.
 */
static double longest_pause(double quiet)
{
    double interval = (double)worker.settings->prog_interval / 1e6;
    if (worker.settings->origins[SETTING_prog_interval] != ORIGIN_DEFAULT ||
        *worker.settings->prog_affinity || wire_bulk(OUTWARD)->wait.count ||
        wire_bulk(INWARD)->wait.count)
        return interval;
    double stretched = streams_exist() ? fmin(quiet / 8, 8 * overslept) : quiet / 8;
    return fmin(fmax(interval, stretched), LONGEST_PAUSE_SECONDS);
}

/*
 * PSM2 cannot wake us, so an idle loop polls: at once while a core is to spare and the lane was
 * just busy, then with pauses that grow with the quiet, up to prog_interval. Where cores are few,
 * spinning would take time from the threads that read and write, and so would frequent polls: these
 * are the rarer, the more work the receiver's storage has in hand.
 */
static void pause_for(double quiet)
{
    struct endpoint *endpoint = worker.endpoint;
    bool spare_core = worker.cores > 4 || *worker.settings->prog_affinity;
    double pause = fmin(wake_at, status_at) - worker.now;
    if (worker.now < worker.spin_until || (spare_core && quiet < 100e-6) || pause <= 0)
        return;
    if (worker.now < alert_until) {
        sched_yield();
        return;
    }
    double shortest =
        fmax(POLL_SECONDS, spare_core ? 0 : POLL_SECONDS_FOR_EACH_WAITING * wire_backlog());
    if (!endpoint->ops->wakes_on_arrival(endpoint))
        pause = fmin(pause, fmin(fmax(shortest, quiet / 2), longest_pause(quiet)));
    endpoint->ops->wait(endpoint, pause);
    overslept = fmax(0.9 * overslept, clock_now() - worker.now - pause);
}

static void turn_until_closed(void)
{
    bool hidden = false;
    for (double busy_at = clock_now(); !closing || streams_exist();) {
        worker.now = clock_now();
        wake_at = INFINITY;
        bool busy = has_mail;
        if (busy)
            read_mail();
        if (at_once || (closing && streams_have_task_older(STUCK_SECONDS)))
            break;
        if (closing)
            streams_abort_all();
        busy |= finish_tasks();
        /* The rest of a turn takes longer than a poll, and would add to each message's delay. */
        busy |= wire_turn(!busy && worker.now < worker.spin_until ? SPINNING_POLLS : 1);
        streams_pump();
        liveness_turn();
        if (!hidden && (hidden = wire_heard_at() != 0))
            segment_remove(getpid()); /* the peer has it mapped, so now no death can leak it */
        if (worker.now >= status_at)
            report_status();
        if (busy)
            busy_at = worker.now;
        else
            pause_for(worker.now - busy_at);
    }
}

void *progress_run(void *open_message)
{
    pthread_setname_np(pthread_self(), "progress");
    prctl(PR_SET_TIMERSLACK, 1000);
    open_endpoint(open_message);
    json_decref(open_message);
    read_mail(); /* "connect": a lane that ends before that is killed, not closed */
    turn_until_closed();
    report_status();
    if (at_once && !streams_have_task_older(STUCK_SECONDS))
        _exit(EXIT_SUCCESS);
    if (streams_have_task_older(-INFINITY))
        leave_threads_behind(EXIT_SUCCESS);

    set_wakeable(NULL);
    pool_stop(io);
    clock_sleep(worker.settings->delay);
    worker.endpoint->ops->close(worker.endpoint, true);
    wire_free();
    exit(EXIT_SUCCESS);
}

/* The progress thread: it opens the endpoint, turns the loop, and closes it. */
#include "base/clock.h"
#include "base/cpuset.h"
#include "base/fields.h"
#include "base/log.h"
#include "base/text.h"
#include "transport/segments.h"
#include "worker/wire.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    /* Threads start as needed. There is one for each task that can exist, so none waits behind
     * another that is stuck. */
    IO_THREADS = 2 * WIRE_SLOTS + 3 * MOST_STREAMS + MOST_STUCK_TASKS,
    SPINNING_POLLS = 64
};
#define STUCK_SECONDS 0.25
#define LONGEST_PAUSE_SECONDS 0.05
#define POLL_SECONDS 30e-6
#define POLL_SECONDS_FOR_EACH_WAITING 60e-6

void wake_by(struct worker *worker, double time)
{
    worker->wake_at = fmin(worker->wake_at, time);
}

/*
 * A period, lengthened while the thread waits long for a core: else a node's lanes could spend all
 * of its share on polls and reports.
 */
static double when_crowded(const struct worker *worker, double period)
{
    return fmax(period, fmin(8 * worker->overslept, worker->settings->stall_timeout / 8));
}

static void report_status(struct worker *worker)
{
    json_t *details = json_object();
    worker->endpoint->ops->describe(worker->endpoint, details);
    control_send(
        "status",
        json_pack("{sI sI sI so so sb so ss* ss*}", "bytes_sent", (json_int_t)worker->bytes_sent,
                  "bytes_received", (json_int_t)worker->bytes_received, "chunks_corrupt",
                  (json_int_t)worker->chunks_corrupt, "details", details, "streams",
                  streams_describe(worker), "stuck", streams_have_task_older(worker, STUCK_SECONDS),
                  "stalled_exports", streams_stalled_exports(worker), "bulk_out",
                  liveness_of_bulk(worker, OUTWARD), "bulk_in", liveness_of_bulk(worker, INWARD)));
    worker->status_at = worker->now + fmin(when_crowded(worker, streams_exist(worker) ? 0.1 : 1),
                                           worker->settings->stall_timeout / 4);
}

/*
 * A process cannot finish exiting while a thread of it is stuck in a file system, and until then
 * the kernel keeps its context. So the endpoint is closed first, and the server told.
 */
static _Noreturn void leave_threads_behind(struct worker *worker, int status)
{
    streams_abort_all(worker);
    mailbox_set_endpoint(&worker->mailbox, NULL);
    worker->endpoint->ops->close(worker->endpoint, false);
    control_send("closed", json_object());
    _exit(status);
}

void progress_fail(struct worker *worker, const char *why)
{
    struct error err;
    error_set(&err, STATUS_LANE_FAILED, "%s", why);
    report_status(worker);
    if (!streams_have_task_older(worker, STUCK_SECONDS))
        control_fail(&err);
    control_send("failed", json_pack("{so}", "error", error_to_json(&err)));
    leave_threads_behind(worker, EXIT_FAILURE);
}

/* By `prog_affinity`; else near the unit, within the cores that the process may use. */
static void pin(struct worker *worker, const json_t *near)
{
    struct error err;
    cpu_set_t allowed, cpus;
    sched_getaffinity(0, sizeof allowed, &allowed);
    worker->cores = (unsigned)CPU_COUNT(&allowed);
    CPU_ZERO(&cpus);
    for (size_t i = 0; i < json_array_size(near); i++)
        CPU_SET((size_t)json_integer_value(json_array_get(near, i)), &cpus);
    CPU_AND(&cpus, &cpus, &allowed);
    if (*worker->settings->prog_affinity &&
        !cpuset_usable(worker->settings->prog_affinity, &cpus, &err))
        control_fail(&err);
    if (CPU_COUNT(&cpus) && sched_setaffinity(0, sizeof cpus, &cpus) != 0)
        log_warn("worker", "cannot pin the progress thread: %m");
}

static void open_endpoint(struct worker *worker, const json_t *message)
{
    struct error err;
    struct endpoint_options options = {.settings = worker->settings,
                                       .lane_key = hex_at(message, "key"),
                                       .unit = (int)int_at(message, "unit"),
                                       .tag_layout = (int)int_at(message, "tag_layout"),
                                       .copy_mode = (int)int_at(message, "copy_mode"),
                                       .host = text_at(message, "host")};
    worker->chunk_size = (size_t)int_at(message, "chunk_size");
    worker->window = (unsigned)int_at(message, "window");
    pin(worker, json_object_get(message, "cpus")); /* first, so that the buffers are near too */
    const char *secret = text_at(message, "secret");
    worker->io = pool_start("io", IO_THREADS, &err);
    worker->wire = worker->io ? wire_new(worker, &options, &err) : NULL;
    if (!worker->wire ||
        (*secret && !wire_encrypt(worker->wire, secret, bool_at(message, "asked"), &err)) ||
        !pace_start(&worker->pace, (double)worker->settings->rate_limit, worker->chunk_size, &err))
        control_fail(&err);
    worker->endpoint = transport_open(worker->module, &options, &err);
    if (!worker->endpoint)
        control_fail(&err);
    mailbox_set_endpoint(&worker->mailbox, worker->endpoint);
    control_send("opened", json_pack("{ss}", "address", worker->endpoint->address));
}

static void connect_endpoint(struct worker *worker, const json_t *message)
{
    struct error err;
    if (!worker->endpoint->ops->connect(worker->endpoint, text_at(message, "address"), &err))
        control_fail(&err);
    wire_start(worker->wire);
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    control_send("connected", json_pack("{so si}", "cpus", cpuset_to_json(&cpus), "thread",
                                        (int)syscall(SYS_gettid)));
}

/* A small transfer is a few round trips, each of which a sleeping end would lengthen. */
static void start_stream(struct worker *worker, json_t *message)
{
    if (!streams_exist(worker))
        worker->alert_until = worker->now + 0.002;
    stream_start(worker, message);
}

static void begin_closing(struct worker *worker, bool hurried)
{
    worker->closing = true;
    worker->at_once |= hurried;
}

static void read_mail(struct worker *worker)
{
    do {
        json_t *message = mailbox_take(&worker->mailbox);
        const char *op = text_at(message, "op");
        if (!strcmp(op, "connect"))
            connect_endpoint(worker, message);
        else if (!strcmp(op, "start"))
            start_stream(worker, message);
        else if (!strcmp(op, "files"))
            stream_take_files(worker, message);
        else if (!strcmp(op, "abort"))
            stream_abort(worker, hex_at(message, "id"));
        else if (!strcmp(op, "pace"))
            worker->pace.congested = bool_at(message, "congested");
        else if (!strcmp(op, "close"))
            begin_closing(worker, bool_at(message, "at_once"));
        json_decref(message);
    } while (worker->mailbox.has_mail);
    worker->status_at = fmin(worker->status_at, worker->now + 0.1);
}

/*
 * A long quiet stretches the default prog_interval: at 1,000 polls a second, a lane that only waits
 * takes over 1% of a core. A stream's waits add up along a chain of relays, so they are stretched
 * only while cores are short. A bulk message that is under way moves only while both ends poll, so
 * its pauses are no longer than the wait for a core.
 */
static double longest_pause(const struct worker *worker, double quiet)
{
    double interval = (double)worker->settings->prog_interval / 1e6;
    if (worker->settings->origins[SETTING_prog_interval] != ORIGIN_DEFAULT ||
        *worker->settings->prog_affinity)
        return interval;
    double stretched = quiet / 8;
    if (wire_bulk(worker->wire, OUTWARD)->wait.count || wire_bulk(worker->wire, INWARD)->wait.count)
        stretched = fmin(stretched, worker->overslept);
    else if (streams_exist(worker))
        stretched = fmin(stretched, 8 * worker->overslept);
    double longest =
        fmin(when_crowded(worker, LONGEST_PAUSE_SECONDS), worker->settings->stall_timeout / 8);
    return fmin(fmax(interval, stretched), longest);
}

/*
 * PSM2 cannot wake us, so an idle loop polls: at once while a core is to spare and the lane was
 * just busy, then with pauses that grow with the quiet, up to prog_interval. Where cores are few,
 * spinning would take time from the threads that read and write, and so would frequent polls: these
 * are the rarer, the more work the receiver's storage has in hand.
 */
static void pause_for(struct worker *worker, double quiet)
{
    struct endpoint *endpoint = worker->endpoint;
    bool spare_core = worker->cores > 4 || *worker->settings->prog_affinity;
    double pause = fmin(worker->wake_at, worker->status_at) - worker->now;
    if (worker->now < worker->spin_until || (spare_core && quiet < 100e-6) || pause <= 0)
        return;
    if (worker->now < worker->alert_until) {
        sched_yield();
        return;
    }
    double shortest = fmax(
        POLL_SECONDS, spare_core ? 0 : POLL_SECONDS_FOR_EACH_WAITING * wire_backlog(worker->wire));
    if (!endpoint->ops->wakes_on_arrival(endpoint))
        pause = fmin(pause, fmin(fmax(shortest, quiet / 2), longest_pause(worker, quiet)));
    endpoint->ops->wait(endpoint, pause);
    worker->overslept = fmax(0.9 * worker->overslept, clock_now() - worker->now - pause);
}

static void turn_until_closed(struct worker *worker)
{
    bool segment_removed = false;
    for (double busy_at = clock_now(); !worker->closing || streams_exist(worker);) {
        worker->now = clock_now();
        worker->wake_at = INFINITY;
        bool busy = worker->mailbox.has_mail;
        if (busy)
            read_mail(worker);
        if (worker->at_once || (worker->closing && streams_have_task_older(worker, STUCK_SECONDS)))
            break;
        if (worker->closing)
            streams_abort_all(worker);
        busy |= tasks_finish(worker);
        /* The rest of a turn takes longer than a poll, and would add to each message's delay. */
        busy |=
            wire_turn(worker->wire, !busy && worker->now < worker->spin_until ? SPINNING_POLLS : 1);
        streams_pump(worker);
        liveness_turn(worker);
        if (!segment_removed && wire_heard_at(worker->wire) != 0) {
            segment_remove(getpid()); /* the peer has mapped it, and a crash would leave its name */
            segment_removed = true;
        }
        if (worker->now >= worker->status_at)
            report_status(worker);
        if (busy)
            busy_at = worker->now;
        else
            pause_for(worker, worker->now - busy_at);
    }
}

void *progress_run(void *arg)
{
    struct worker *worker = arg;
    json_t *open_message = mailbox_take(&worker->mailbox);
    pthread_setname_np(pthread_self(), "progress");
    prctl(PR_SET_TIMERSLACK, 1000);
    open_endpoint(worker, open_message);
    json_decref(open_message);
    read_mail(worker); /* "connect": a lane that ends before that is killed, not closed */
    turn_until_closed(worker);
    report_status(worker);
    if (worker->at_once && !streams_have_task_older(worker, STUCK_SECONDS))
        _exit(EXIT_SUCCESS);
    if (streams_have_task_older(worker, -INFINITY))
        leave_threads_behind(worker, EXIT_SUCCESS);

    mailbox_set_endpoint(&worker->mailbox, NULL);
    pool_stop(worker->io);
    clock_sleep(worker->settings->delay);
    worker->endpoint->ops->close(worker->endpoint, true);
    wire_free(worker->wire);
    exit(EXIT_SUCCESS);
}

/* The receiving gateway's part: admitting attempts one at a time, and clearing up after them. */
#include "base/audit.h"
#include "base/clock.h"
#include "base/fields.h"
#include "server/lanes/streams.h"
#include "server/peers/peers.h"
#include "server/transfers/ends.h"
#include "storage/confine.h"
#include "storage/spool.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

struct intake {
    struct stream stream;
    uint64_t transfer, run;
    int stripe; /* -1 if it has the whole transfer */
    bool writes;
    struct callback callback; /* until the worker is ready */
    char path[PATH_MAX];      /* from the root of the file system */
    struct intake *prev, *next;
};

/* A call that waits for earlier intakes to end. */
struct deferred {
    call_fn *fn;
    json_t *args;
    struct callback callback;
    struct deferred *next;
};

static const struct settings *settings;
static struct pool *disk;
static struct intake *intakes;
static struct deferred *deferred;
static struct timer expiry;
static uint64_t released_runs[256]; /* a straggler of one of these would leave files behind */
static size_t released_count;

static void defer(call_fn *fn, json_t *args, struct callback callback)
{
    struct deferred *call = malloc(sizeof *call);
    if (!call) {
        callback_ok(callback, NULL);
        return;
    }
    *call = (struct deferred){fn, json_deep_copy(args), callback, NULL};
    LL_APPEND(deferred, call);
}

static void repeat_deferred(void)
{
    while (deferred) {
        struct deferred *call = deferred;
        deferred = call->next;
        loop_call(control_loop(), call->fn, call->args, call->callback);
        free(call);
    }
}

static void ended(struct stream *stream, json_t *progress, const struct error *err)
{
    struct intake *intake = (struct intake *)stream;
    struct error why = err ? *err : (struct error){STATUS_LANE_FAILED, "the attempt was stopped"};
    (void)progress;
    error_prefix(&why, "%s", peers_self());
    callback_error(intake->callback, &why);
    DL_DELETE(intakes, intake);
    free(intake);
    repeat_deferred();
}

static void heard(struct stream *stream, const char *op, json_t *message)
{
    struct intake *intake = (struct intake *)stream;
    (void)message;
    if (strcmp(op, "accepted"))
        return;
    callback_ok(intake->callback, json_object());
    intake->callback = NO_CALLBACK;
    legs_feed_begins(stream->id);
}

bool intake_is_feeding(uint64_t leg)
{
    for (const struct intake *intake = intakes; intake; intake = intake->next)
        if (intake->stream.id == leg && !intake->callback.give)
            return true;
    return false;
}

static bool is_wanted(const struct intake *intake, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(released_runs); i++)
        if (released_runs[i] == intake->run)
            return fail(err, STATUS_CANCELLED, "the transfer has ended");
    return true;
}

static bool same_work(const struct intake *one, const struct intake *other)
{
    return one->transfer == other->transfer && (one->run != other->run || one->stripe < 0 ||
                                                other->stripe < 0 || one->stripe == other->stripe);
}

/* A run numbers its legs upwards from its own id. Sets *waits if an older one must end first. */
static bool make_way(const struct intake *intake, bool *waits, struct error *err)
{
    for (struct intake *other = intakes; other; other = other->next) {
        if (other->transfer != intake->transfer && other->writes && intake->writes &&
            (path_within(other->path, intake->path) || path_within(intake->path, other->path)))
            return fail(err, STATUS_BUSY, "transfer %016" PRIx64 " is writing to the same path",
                        other->transfer);
        if (!same_work(intake, other))
            continue;
        if (other->run == intake->run &&
            other->stream.id - other->run >= intake->stream.id - intake->run)
            return fail(err, STATUS_LANE_FAILED, "a later attempt has begun");
        stream_stop(&other->stream);
        *waits = true;
    }
    return true;
}

static bool fill(struct intake *intake, const json_t *args, const json_t *message,
                 struct error *err)
{
    static const struct stream_calls calls = {.heard = heard, .ended = ended};
    char folder[PATH_MAX] = "/", path[PATH_MAX] = "";
    intake->stream = (struct stream){.calls = &calls, .id = hex_at(args, "leg")};
    COPY_TEXT(intake->stream.peer, text_at(args, "from"));
    intake->transfer = hex_at(message, "transfer");
    intake->run = hex_at(message, "round");
    intake->stripe = int_at(message, "stripes") > 1 ? (int)int_at(message, "stripe") : -1;
    intake->writes = !bool_at(message, "dry_run");
    bytes_at(message, "folder", folder, sizeof folder);
    bytes_at(message, "path", path, sizeof path);
    return path_join(intake->path, folder + 1, path, err);
}

static void audit_intake(const struct intake *intake)
{
    char path[PATH_MAX + 1];
    snprintf(path, sizeof path, "/%s", intake->path);
    if (intake->writes)
        audit_record("peer", json_pack("{ss ss so so}", "client", intake->stream.peer, "method",
                                       "RECEIVE", "target", json_bytes(path), "transfer",
                                       json_sprintf("%016" PRIx64, intake->transfer)));
}

/* {leg, lane, destination, common} -> {}, once our worker is ready for the sender's frames. */
static void serve_receive(json_t *args, struct callback callback)
{
    struct error err;
    bool waits = false;
    json_t *message = end_message(args, "destination", &err);
    struct intake *intake = calloc(1, sizeof *intake);
    bool ok = message && (intake || fail_memory(&err)) && fill(intake, args, message, &err) &&
              is_wanted(intake, &err) && make_way(intake, &waits, &err) &&
              (waits || stream_join(&intake->stream, hex_at(args, "lane"), &err));
    if (ok && !waits) {
        intake->callback = callback;
        DL_APPEND(intakes, intake);
        audit_intake(intake);
        stream_begin(&intake->stream, message);
        return;
    }
    json_decref(message);
    free(intake);
    if (ok) {
        defer(serve_receive, args, callback);
    } else {
        error_prefix(&err, "destination on %s", peers_self());
        callback_error(callback, &err);
    }
}

/* If a later run holds the spool, it is that run's to clear. */
static void release_on_disk(json_t *args, struct callback callback)
{
    spool_release(settings->state_dir, hex_at(args, "transfer"), bool_at(args, "sweep"),
                  bool_at(args, "remove"));
    callback_ok(callback, json_object());
}

static void release_when_ended(json_t *args, struct callback callback)
{
    bool waits = false;
    for (struct intake *intake = intakes; intake; intake = intake->next) {
        if (intake->run == hex_at(args, "round")) {
            stream_stop(&intake->stream);
            waits = true;
        }
    }
    if (waits)
        defer(release_when_ended, args, callback);
    else if (disk)
        pool_call(disk, release_on_disk, json_deep_copy(args), callback);
    else
        callback_fail(callback, STATUS_STOPPING, "the gateway is stopping");
}

/* {transfer, round, sweep, remove}: that run is over. */
static void serve_release(json_t *args, struct callback callback)
{
    released_runs[released_count++ % COUNT_OF(released_runs)] = hex_at(args, "round");
    release_when_ended(args, callback);
}

static void expire_on_disk(json_t *args, struct callback callback)
{
    (void)args;
    spools_expire(settings->state_dir, clock_wall() - settings->staging_timeout);
    callback_ok(callback, json_object());
}

static void expired(uint64_t id, json_t *result, const struct error *err);

static void expire(void *arg)
{
    (void)arg;
    pool_call(disk, expire_on_disk, NULL, loop_callback(control_loop(), expired, 0));
}

static void expired(uint64_t id, json_t *result, const struct error *err)
{
    (void)id, (void)result, (void)err;
    if (disk)
        timer_set(control_loop(), &expiry, fmin(600, settings->staging_timeout / 2), expire, NULL);
}

void intakes_start(const struct settings *loaded, struct pool *threads)
{
    settings = loaded;
    disk = threads;
    peers_serve("transfers.receive", control_loop(), serve_receive);
    peers_serve("transfers.release", control_loop(), serve_release);
    expired(0, NULL, NULL);
}

void intakes_stop(void)
{
    disk = NULL;
    timer_cancel(control_loop(), &expiry);
}

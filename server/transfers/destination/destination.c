#include "server/transfers/destination/destination.h"

#include "base/audit.h"
#include "base/pool.h"
#include "server/lanes/streams.h"
#include "server/peers/peers.h"
#include "server/transfers/destination/cleanup.h"
#include "storage/confine.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* This end of one attempt. */
struct incoming {
    struct stream stream;
    struct destination *destination;
    struct attempt_plan plan;
    struct callback callback; /* until the worker is ready */
    char path[PATH_MAX];      /* from the root of the file system */
    char export[NAME_SIZE];
    size_t folder_length; /* of the export's, in `path` */
    struct incoming *prev, *next;
};

/* A call that is served again when an earlier attempt has ended. */
struct deferred {
    context_call_fn *serve;
    json_t *args;
    struct callback callback;
    struct deferred *next;
};

static void defer(struct destination *destination, context_call_fn *serve, json_t *args,
                  struct callback callback)
{
    struct deferred *call = malloc(sizeof *call);
    if (!call) {
        callback_ok(callback, NULL);
        return;
    }
    *call = (struct deferred){serve, json_incref(args), callback, NULL};
    LL_APPEND(destination->deferred, call);
}

static void ended(struct stream *stream, json_t *progress, const struct error *err)
{
    struct incoming *attempt = (struct incoming *)stream;
    struct destination *destination = attempt->destination;
    struct error why = err ? *err : (struct error){STATUS_LANE_FAILED, "the attempt was stopped"};
    (void)progress;
    error_prefix(&why, "%s", peers_self());
    callback_error(attempt->callback, &why);
    DL_DELETE(destination->attempts, attempt);
    free(attempt);
    for (struct deferred *call; (call = destination->deferred); free(call)) {
        destination->deferred = call->next;
        loop_call_with(control_loop(), call->serve, destination, call->args, call->callback);
    }
}

static void heard(struct stream *stream, const char *op, json_t *message)
{
    struct incoming *attempt = (struct incoming *)stream;
    (void)message;
    if (strcmp(op, "accepted"))
        return;
    callback_ok(attempt->callback, json_object());
    attempt->callback = NO_CALLBACK;
    attempt->destination->feed_begins(attempt->destination->feed_context, stream->id);
}

bool destination_is_feeding(const struct destination *destination, uint64_t id)
{
    const struct incoming *attempt;
    DL_SEARCH_SCALAR(destination->attempts, attempt, stream.id, id);
    return attempt && !attempt->callback.give;
}

static bool run_is_live(const struct destination *destination, uint64_t run, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(destination->released_runs); i++)
        if (destination->released_runs[i] == run)
            return fail(err, STATUS_CANCELLED, "the transfer has ended");
    return true;
}

/* Only different stripes of one run may write for a transfer at the same time. */
static bool same_work(const struct attempt_plan *one, const struct attempt_plan *other)
{
    return one->transfer == other->transfer &&
           (one->run != other->run || one->stripes == 1 || other->stripes == 1 ||
            one->stripe == other->stripe);
}

/* Stops the older attempts at the same work, and sets *waits if there is one. */
static bool make_way(const struct incoming *attempt, bool *waits, struct error *err)
{
    const struct attempt_plan *plan = &attempt->plan;
    for (struct incoming *other = attempt->destination->attempts; other; other = other->next) {
        /* Users do not wait for each other, since one could then hold a whole export. */
        if (other->plan.transfer != plan->transfer &&
            !strcmp(actor_sees(&other->plan.actor), actor_sees(&plan->actor)) &&
            options_write(&other->plan.options) && options_write(&plan->options) &&
            (path_within(other->path, attempt->path) || path_within(attempt->path, other->path)))
            return fail(err, STATUS_BUSY, "transfer %016" PRIx64 " is writing to the same path",
                        other->plan.transfer);
        if (!same_work(plan, &other->plan))
            continue;
        /* A run numbers its attempts upwards from its own id. */
        if (other->plan.run == plan->run && other->stream.id >= attempt->stream.id)
            return fail(err, STATUS_LANE_FAILED, "a later attempt has begun");
        stream_stop(&other->stream);
        *waits = true;
    }
    return true;
}

static void audit_attempt(const struct incoming *attempt)
{
    if (!options_write(&attempt->plan.options))
        return;
    const char *user = attempt->plan.actor.user;
    char path[PATH_MAX + 1];
    snprintf(path, sizeof path, "/%s", attempt->path);
    audit_record("peer",
                 json_pack("{ss ss so so so*}", "client", attempt->stream.peer, "method", "RECEIVE",
                           "target", json_bytes(path), "transfer",
                           json_sprintf("%016" PRIx64, attempt->plan.id ? attempt->plan.id
                                                                        : attempt->plan.transfer),
                           "user", *user ? json_bytes(user) : NULL));
}

/* Takes the callback if it succeeds without *waits. */
static bool admit(struct destination *destination, const struct receive_call *call,
                  struct callback callback, bool *waits, struct error *err)
{
    static const struct stream_calls calls = {.heard = heard, .ended = ended};
    struct start start = {0};
    struct incoming *attempt = malloc(sizeof *attempt);
    if (!attempt)
        return fail_memory(err);
    *attempt = (struct incoming){{.calls = &calls, .id = call->attempt, .actor = call->plan.actor},
                                 destination,
                                 call->plan,
                                 .callback = callback};
    COPY_TEXT(attempt->stream.peer, call->from);
    bool ok = start_prepare(&start, ROLE_RECEIVE, &call->destination, &call->plan, err) &&
              path_join(attempt->path, start.folder + 1, start.path, err) &&
              run_is_live(destination, call->plan.run, err) && make_way(attempt, waits, err);
    if (!ok || *waits || !stream_join(&attempt->stream, call->lane, err)) {
        strings_free(&start.barred);
        free(attempt);
        return ok && *waits;
    }
    COPY_TEXT(attempt->export, start.export);
    attempt->folder_length = strlen(attempt->path) - strlen(start.path);
    start.send.exclude = call->exclude;
    DL_APPEND(destination->attempts, attempt);
    audit_attempt(attempt);
    stream_begin(&attempt->stream, codec_encode(&start_codec, &start));
    strings_free(&start.barred);
    return true;
}

static void serve_receive(void *destination, json_t *args, struct callback callback)
{
    struct error err;
    struct receive_call call;
    bool waits = false;
    if (!call_decode(&receive_call_codec, args, &call, callback))
        return;
    if (!admit(destination, &call, callback, &waits, &err)) {
        error_prefix(&err, "destination on %s", peers_self());
        callback_error(callback, &err);
    } else if (waits) {
        defer(destination, serve_receive, args, callback);
    }
    codec_clear(&receive_call_codec, &call);
}

static void serve_release(void *context, json_t *args, struct callback callback)
{
    struct destination *destination = context;
    struct release_call call;
    struct error ignored;
    bool waits = false;
    if (!call_decode(&release_call_codec, args, &call, callback))
        return;
    if (run_is_live(destination, call.run, &ignored))
        destination
            ->released_runs[destination->released_count++ % COUNT_OF(destination->released_runs)] =
            call.run;
    for (struct incoming *attempt = destination->attempts; attempt; attempt = attempt->next) {
        if (attempt->plan.run == call.run) {
            stream_stop(&attempt->stream);
            waits = true;
        }
    }
    if (waits)
        defer(destination, serve_release, args, callback);
    else if (destination->state_disk)
        cleanup_release(destination, &call, callback);
    else
        callback_fail(callback, STATUS_STOPPING, "the gateway is stopping");
}

void destination_list(const struct destination *destination, struct passing *list)
{
    for (const struct incoming *attempt = destination->attempts; attempt; attempt = attempt->next)
        passing_add(list, &attempt->plan, PASSING_RECEIVES, attempt->stream.peer, attempt->export,
                    attempt->path + attempt->folder_length);
}

bool destination_open(struct destination *destination, const struct settings *settings,
                      struct error *err)
{
    *destination = (struct destination){settings, .state_disk = pool_start("spools", 2, err)};
    return destination->state_disk;
}

void destination_start(struct destination *destination)
{
    peers_serve_with(CALL_RECEIVE, control_loop(), serve_receive, destination);
    peers_serve_with(CALL_RELEASE, control_loop(), serve_release, destination);
    cleanup_schedule(destination);
}

void destination_stop(struct destination *destination)
{
    destination->state_disk = NULL;
    timer_cancel(control_loop(), &destination->expiry);
}

/* Asking a sender for an attempt, following it, and deciding what its end means. */
#include "base/clock.h"
#include "base/log.h"
#include "server/control/control.h"
#include "server/peers/peers.h"
#include "server/transfers/driver/changes.h"
#include "server/transfers/driver/run.h"

#include <inttypes.h>
#include <math.h>

#define HOLD_SECONDS 0.25
#define HOLD_FOR_EACH_TARGET 0.005 /* keeps a broadcast to 200 calls a second */
#define HOLD_UNFED_SECONDS 0.05
enum {
    MOST_PASSES = 2 /* after a mirror's first */
};

/* Whether the error is a reason to wait that peer_timeout does not limit. */
static bool must_wait(const struct error *err)
{
    return err->code == STATUS_BUSY || err->code == STATUS_DRAINING || err->code == STATUS_STOPPING;
}

bool error_may_pass(const struct error *err)
{
    switch (err->code) {
    case STATUS_LANE_FAILED:
    case STATUS_PEER_UNREACHABLE:
    case STATUS_STALE_INSTANCE:
    case STATUS_BAD_REPLY:
    case STATUS_UNAVAILABLE:
    case STATUS_NOT_MOUNTED:
    case STATUS_TIMEOUT:
    case STATUS_LIMIT:
    case STATUS_NO_MEMORY:
        return true;
    default:
        return must_wait(err);
    }
}

double back_off(unsigned failures, double longest)
{
    return fmin(longest, 0.02 * exp2(fmin(failures, 20))) *
           (0.75 + (double)(random_u64() % 64) / 256);
}

bool within_patience(const struct run *run, struct failures *failures, struct error *err)
{
    if (failures->since == 0 || must_wait(err))
        failures->since = clock_now();
    return clock_now() - failures->since < run->settings->peer_timeout ||
           fail_within(err, "no progress for peer_timeout (%g s)", run->settings->peer_timeout);
}

static const char *sender_of(const struct attempt *attempt)
{
    const char *source = attempt->run->locations.source_node;
    return attempt->via ? attempt->via->result->node
           : *source    ? source
                        : attempt->target->result->node;
}

static struct attempt_plan plan_of(const struct attempt *attempt)
{
    const struct run *run = attempt->run;
    const struct transfer *transfer = run->transfer;
    const struct copy_options *options = &transfer->spec.options;
    struct attempt_plan plan = {
        .transfer = spool_id(transfer, attempt->target->result, run->locations.gathers),
        .run = run->id,
        .id = transfer->id,
        .finds_extras =
            options->delete || (options->kind == KIND_VERIFY && !transfer->files_listed),
        .options = *options,
        .actor = transfer->spec.actor,
        .resume = attempt->target->touched,
        .relay = transfer->topology != TOPOLOGY_DIRECT,
        .stripe = run->stripes > 1 ? (unsigned)(attempt - run->attempts) : 0,
        .stripes = run->stripes,
        .stripes_before = run->rechecks ? 0 : run->striped};
    COPY_TEXT(plan.driver, peers_self());
    return plan;
}

/* It borrows from the transfer. */
static void fill_spec(const struct attempt *attempt, struct attempt_spec *spec)
{
    const struct run *run = attempt->run;
    const struct spec *asked = &run->transfer->spec;
    struct locations ends;
    target_locations(attempt->target, &ends, &(struct error){0});
    *spec = (struct attempt_spec){.priority = asked->priority,
                                  .allow_fallback = asked->allow_fallback,
                                  .upstream = attempt->upstream,
                                  .source = attempt->via ? ends.destination : ends.source,
                                  .destination = ends.destination,
                                  .plan = plan_of(attempt),
                                  .send = {.rate_limit = (double)asked->rate_limit / run->stripes,
                                           .exclude = asked->exclude,
                                           .listed = attempt->via ? 0 : run->transfer->files_listed,
                                           .follow = attempt->via != NULL}};
    spec->rail = run->stripes > 1 ? (int)spec->plan.stripe : -1;
    COPY_TEXT(spec->to, ends.destination_node);
}

static void replied(void *arg, json_t *result, const struct error *err);

static void poll_sender(struct attempt *attempt, bool first)
{
    const struct run *run = attempt->run;
    struct attempt_call call;
    codec_init(&attempt_call_codec, &call);
    call.id = attempt->id;
    call.fed = !attempt->via || attempt->via->feed_begun;
    call.hold = fmax(call.fed ? HOLD_SECONDS : HOLD_UNFED_SECONDS,
                     HOLD_FOR_EACH_TARGET * (double)run->left);
    if (first)
        fill_spec(attempt, &call.spec);
    else if (!attempt->via)
        call.page = file_list_page(&run->transfer->list, &attempt->listed);
    struct attempt_plan plan = plan_of(attempt);
    call_with_plan(&plan, !attempt->via && run->transfer->files_listed, sender_of(attempt),
                   CALL_ATTEMPT, codec_encode(&attempt_call_codec, &call),
                   call.hold + run->settings->stall_timeout,
                   loop_await(control_loop(), &attempt->reply, replied, attempt));
}

void attempt_start(struct attempt *attempt, struct target *via)
{
    struct run *run = attempt->run;
    struct target *target = attempt->target;
    codec_clear(&progress_codec, &attempt->progress);
    attempt->id = run->id + ++run->attempts_made;
    attempt->via = via;
    attempt->upstream = via ? via->feed : 0;
    attempt->accepted_at = 0;
    attempt->listed = 0;
    attempt->stall = (struct failures){0};
    target->feed = attempt->id;
    target->feed_begun = false;
    target->moved_at = clock_now();
    string_set(&target->result->via, sender_of(attempt));
    if (target->touched)
        transfer_drop_notes(run->transfer, target->result->node);
    const struct copy_options *options = &run->transfer->spec.options;
    if (target->touched && (options->dry_run || options->kind == KIND_VERIFY))
        changes_drop(run->transfer, target->result);
    if (!via && !run->locations.gathers &&
        (!run->reporter || run->reporter == target || run->reporter->via_relay)) {
        run->reporter = target;
        transfer_drop_notes(run->transfer, NULL);
    }
    target->via_relay = via;
    poll_sender(attempt, true);
}

static void stop_following(struct attempt *attempt)
{
    await_cancel(&attempt->reply);
    attempt->id = 0;
    attempt->target->touched = true;
}

void attempt_halt(struct attempt *attempt)
{
    struct attempt_call call;
    codec_init(&attempt_call_codec, &call);
    call.id = attempt->id;
    peers_call(sender_of(attempt), CALL_HALT, codec_encode(&attempt_call_codec, &call),
               attempt->run->settings->stall_timeout, NO_CALLBACK);
    stop_following(attempt);
    attempt->target->feed = 0;
}

/* A stripe that resumes checks its own ranges, but one that is done does not look again. */
static bool some_stripe_is_done(const struct run *run)
{
    for (size_t i = 0; i < run->attempt_count; i++)
        if (run->attempts[i].stripe_done)
            return true;
    return run->striped;
}

static void try_again(struct attempt *attempt, struct error *err, bool senders_fault)
{
    struct run *run = attempt->run;
    struct target *target = attempt->target;
    if ((*run->locations.source_node ? !senders_fault : senders_fault) && target_skip(target, err))
        return;
    /* A long attempt may have spent its time checking staged data, which is no failure. */
    if (attempt->accepted_at != 0 && !attempt->progress.stalled &&
        clock_now() - attempt->accepted_at > 4 * run->settings->stall_timeout)
        target->failures = (struct failures){0};
    if (!within_patience(run, &target->failures, err)) {
        target_end(run, target, err);
        return;
    }
    log_info("transfers", "%016" PRIx64 " to %s: %s; trying again", run->transfer->id,
             target->result->node, err->detail);
    COPY_TEXT(target->waiting, err->detail);
    run->rechecks |= some_stripe_is_done(run);
    if (!must_wait(err) || attempt->accepted_at != 0)
        target->result->attempts++;
    if (must_wait(err))
        attempt->due = clock_now() + back_off(attempt->waits++, 1);
    else if (++target->failures.count > 1)
        attempt->due = clock_now() + back_off(target->failures.count, 5);
    /* A single lost lane may be either end's fault, so it demotes neither. */
    if (!senders_fault && (must_wait(err) || target->failures.count > 1)) {
        topology_demote(run, target);
        survey_hand_over(target);
    }
}

static void conclude(struct attempt *attempt, struct error *err, bool senders_fault)
{
    struct run *run = attempt->run;
    struct target *target = attempt->target, *via = attempt->via;
    if (err)
        target->feed = 0;
    if (err && via && senders_fault && via->position < run->relaying) {
        topology_demote(run, via);
    } else if (err && error_may_pass(err)) {
        /* If only the path from this relay is broken, the source can still reach it. */
        target->direct |= via && target->position >= run->relaying && target->failures.count > 3;
        try_again(attempt, err, senders_fault);
    } else if (via && (err || attempt->progress.incomplete || attempt->progress.again)) {
        target->direct = true;
        target->feed = 0;
    } else if (run->stripes > 1) {
        attempt->stripe_done = true; /* the last attempt sends, or reports, what this could not */
    } else if (!err && attempt->progress.again && target->passes < MOST_PASSES) {
        target->passes++;
        target->feed = 0;
    } else if (!err && attempt->progress.again) {
        target_end(run, target,
                   &(struct error){STATUS_CONFLICT,
                                   "entries at the destination keep changing their type"});
    } else {
        target_end(run, target, err);
    }
    run_advance(run);
}

/* Storage has stopped answering. The attempt waits for it, since another would meet the same. */
static void follow_stall(struct attempt *attempt)
{
    struct run *run = attempt->run;
    struct target *target = attempt->target;
    bool at_sender = attempt->progress.stalled == STALLED_SOURCE;
    bool at_source = at_sender && !attempt->via;
    const struct look *end = at_source   ? target_source(target)
                             : at_sender ? &attempt->via->look
                                         : &target->look;
    const struct export_path *asked =
        at_source ? &run->locations.source : &run->locations.destination;
    struct error err;
    error_set(&err, STATUS_UNAVAILABLE, "the export '%s' on %s does not answer",
              *end->facts->export ? end->facts->export : asked->export, end->node);
    COPY_TEXT(target->waiting, err.detail);
    if (!at_source)
        topology_demote(run, at_sender ? attempt->via : target);
    if (within_patience(run, &attempt->stall, &err))
        return;
    if (at_source && !run->locations.gathers)
        run_fail(run, &err);
    else
        target_end(run, target, &err);
}

static void replied(void *arg, json_t *result, const struct error *err)
{
    struct attempt *attempt = arg;
    struct attempt_status status;
    struct error why;
    /* The target has ended, or another is written in its place, since this call was made. */
    if (attempt->target->result->state != RUNNING || attempt->target->writer) {
        attempt_halt(attempt);
        return;
    }
    if (!reply_decode(&attempt_status_codec, result, err, &status, &why)) {
        attempt_halt(attempt);
        conclude(attempt, &why, true);
        return;
    }
    report_status(attempt, &status);
    if (status.ended) {
        stop_following(attempt);
        conclude(attempt, status.error.code ? &status.error : NULL, status.sender_at_fault);
    } else {
        poll_sender(attempt, false);
        if (attempt->progress.stalled)
            follow_stall(attempt);
        else
            attempt->stall = (struct failures){0};
    }
    codec_clear(&attempt_status_codec, &status);
}

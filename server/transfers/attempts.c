/* Ordering a leg from its sender, following it, and deciding what its end means. */
#include "base/clock.h"
#include "base/fields.h"
#include "base/log.h"
#include "server/lanes/streams.h"
#include "server/peers/peers.h"
#include "server/transfers/record.h"
#include "server/transfers/run.h"

#include <math.h>

#define HOLD_SECONDS 0.25
#define HOLD_FOR_EACH_TARGET 0.005 /* keeps a broadcast to 200 calls a second */
#define HOLD_UNFED_SECONDS 0.05

static struct part *parts; /* those with a leg, by its id */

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

bool within_patience(const struct run *run, double *since, struct error *err)
{
    if (*since == 0 || must_wait(err))
        *since = clock_now();
    return clock_now() - *since < run->settings->peer_timeout ||
           fail_within(err, "no progress for peer_timeout (%g s)", run->settings->peer_timeout);
}

static const char *sender_of(const struct part *part)
{
    return part->via ? part->via->node : part->run->from.nodes.items[0];
}

static json_t *order_of(const struct part *part)
{
    const struct run *run = part->run;
    const json_t *record = run->record;
    bool striping = run->stripes > 1;
    int stripe = striping ? (int)(part - run->parts) : 0;
    json_t *common = json_pack(
        "{so so ss sb sb sb si si si}", "transfer", json_hex(record_id(text_at(record, "id"))),
        "round", json_hex(run->id), "existing", text_at(record, "existing"), "dry_run",
        bool_at(record, "dry_run"), "resume", part->target->touched, "relay", run->relays, "stripe",
        stripe, "stripes", (int)run->stripes, "stripes_before",
        run->rechecks ? 0 : (int)run->striped);
    json_t *sender = json_pack(
        "{sf so sb}", "rate_limit", (double)int_at(record, "rate_limit") / run->stripes, "exclude",
        json_deep_copy(json_object_get(record, "exclude")), "follow", part->via != NULL);
    return json_pack("{ss si sI sb so so so so so}", "to", part->target->node, "rail",
                     striping ? stripe : ANY_RAIL, "priority",
                     (json_int_t)int_at(record, "priority"), "allow_fallback",
                     bool_at(record, "allow_fallback"), "upstream", json_hex(part->upstream),
                     "source", location_to_json(part->via ? &run->to : &run->from), "destination",
                     location_to_json(&run->to), "common", common, "sender", sender);
}

static void replied(uint64_t leg, json_t *news, const struct error *err);

static void poll_leg(const struct part *part, json_t *order)
{
    const struct run *run = part->run;
    bool fed = !part->via || part->via->feed_begun;
    double hold =
        fmax(fed ? HOLD_SECONDS : HOLD_UNFED_SECONDS, HOLD_FOR_EACH_TARGET * (double)run->left);
    peers_call(sender_of(part), "transfers.leg",
               json_pack("{so sf sb so*}", "leg", json_hex(part->leg), "hold", hold, "fed", fed,
                         "order", order),
               hold + run->settings->stall_timeout,
               loop_callback(control_loop(), replied, part->leg));
}

void attempt_start(struct part *part, struct target *via)
{
    struct run *run = part->run;
    struct target *target = part->target;
    json_decref(part->progress);
    part->progress = NULL;
    part->leg = run->id + ++run->legs;
    part->via = via;
    part->upstream = via ? via->feed : 0;
    part->accepted_at = 0;
    HASH_ADD(hh, parts, leg, sizeof part->leg, part);
    target->feed = part->leg;
    target->feed_begun = false;
    target->moved_at = clock_now();
    record_put_text(target->record, "via", sender_of(part));
    if (target->touched)
        record_clear_notes(run->record, "errors", target->node);
    if (!via && (!run->reporter || run->reporter == target || run->reporter->via_relay)) {
        run->reporter = target;
        record_clear_notes(run->record, "skipped", NULL);
    }
    target->via_relay = via;
    poll_leg(part, order_of(part));
}

static void let_go(struct part *part)
{
    HASH_DELETE(hh, parts, part);
    part->leg = 0;
    part->target->touched = true;
}

void attempt_halt(struct part *part)
{
    peers_call(sender_of(part), "transfers.halt", json_pack("{so}", "leg", json_hex(part->leg)),
               part->run->settings->stall_timeout, NO_CALLBACK);
    let_go(part);
    part->target->feed = 0;
}

static void count_attempt(const struct target *target)
{
    record_put_int(target->record, "attempts", int_at(target->record, "attempts") + 1);
}

/* A stripe that resumes checks its own ranges, but one that is done does not look again. */
static bool some_stripe_is_done(const struct run *run)
{
    for (size_t i = 0; i < run->part_count; i++)
        if (run->parts[i].done)
            return true;
    return run->striped;
}

static void try_again(struct part *part, struct error *err, bool senders_fault)
{
    struct run *run = part->run;
    struct target *target = part->target;
    /* Checking what is staged brings nothing new for a while, and is work all the same. */
    if (part->accepted_at != 0 &&
        clock_now() - part->accepted_at > 4 * run->settings->stall_timeout)
        target->failing_since = target->failures = 0;
    if (!within_patience(run, &target->failing_since, err)) {
        target_end(run, target, err);
        return;
    }
    log_info("transfers", "%s to %s: %s; trying again", text_at(run->record, "id"), target->node,
             err->detail);
    COPY_TEXT(target->waiting, err->detail);
    run->rechecks |= some_stripe_is_done(run);
    if (!must_wait(err) || part->accepted_at != 0)
        count_attempt(target);
    if (must_wait(err))
        part->due = clock_now() + back_off(part->waits++, 1);
    else if (target->failures++)
        part->due = clock_now() + back_off(target->failures, 5);
    /* One lost lane says nothing about either end. */
    if (!senders_fault && (must_wait(err) || target->failures > 1))
        shape_demote(run, target);
}

static void conclude(struct part *part, struct error *err, bool senders_fault)
{
    struct run *run = part->run;
    struct target *target = part->target, *via = part->via;
    if (err)
        target->feed = 0;
    if (err && via && senders_fault && via->position < run->sound) {
        shape_demote(run, via);
    } else if (err && error_may_pass(err)) {
        /* The fault may be between these two alone. */
        target->direct |= via && target->position >= run->sound && target->failures > 3;
        try_again(part, err, senders_fault);
    } else if (via && (err || bool_at(part->progress, "incomplete"))) {
        target->direct = true;
        target->feed = 0;
    } else if (run->stripes > 1) {
        part->done = true; /* the leg that finishes sends, or reports, what this one could not */
    } else {
        target_end(run, target, err);
    }
    run_advance(run);
}

static void replied(uint64_t leg, json_t *news, const struct error *err)
{
    struct part *part;
    struct error why;
    HASH_FIND(hh, parts, &leg, sizeof leg, part);
    if (!part)
        return;
    if (err) {
        why = *err;
        attempt_halt(part);
        conclude(part, &why, true);
        return;
    }
    report_news(part, news);
    if (!bool_at(news, "ended")) {
        poll_leg(part, NULL);
        return;
    }
    const json_t *error = json_object_get(news, "error");
    if (error)
        error_from_json(&why, error);
    let_go(part);
    conclude(part, error ? &why : NULL, bool_at(news, "sender_at_fault"));
}

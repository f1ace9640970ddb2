/* A run's course: the attempts that its topology calls for, and its end. */
#include "server/transfers/driver/run.h"

#include "base/clock.h"
#include "server/control/control.h"
#include "server/peers/peers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#define TICK_SECONDS 0.25
#define VACATE_SECONDS 3.0
enum {
    MOST_FROM_SOURCE = 16 /* attempts at once */
};

/* A whole copy tells what the source did not, if that froze before any report of it arrived. */
static void learn_totals(struct transfer *transfer, const struct result *whole)
{
    if (transfer->files_total < 0) {
        transfer->bytes_total = whole->done.bytes;
        transfer->files_total = whole->done.files;
    }
    if (!transfer->transport && whole->transport)
        string_set(&transfer->transport, whole->transport);
}

const struct look *target_source(const struct target *target)
{
    return target->run->locations.gathers ? &target->source : &target->run->source;
}

bool target_locations(const struct target *target, struct locations *locations, struct error *err)
{
    return locations_for(&target->run->locations, target->result->node,
                         target_source(target)->facts, locations, err);
}

uint64_t spool_id(const struct transfer *transfer, const struct result *result, bool gathers)
{
    return gathers ? XXH3_64bits_withSeed(result->node, strlen(result->node), transfer->id) | 1
                   : transfer->id;
}

static void name_skipped(struct transfer *transfer, const char *node)
{
    char detail[512];
    struct copy_warning *warning = transfer_warning(transfer, "nodes_skipped", "left out:");
    if (!warning)
        return;
    int length = snprintf(detail, sizeof detail, "%s%s %s", warning->detail ? warning->detail : "",
                          warning->count++ ? "," : "", node);
    if ((size_t)length < sizeof detail)
        string_set(&warning->detail, detail);
}

/* Gives it a last state. `err`, which may be NULL, is why. */
static void retire(struct target *target, enum state state, const struct error *err)
{
    state_move(&target->result->state, state);
    *target->waiting = '\0';
    target->run->left--;
    if (err) {
        target->result->error.code = err->code;
        string_set(&target->result->error.detail, err->detail);
    }
    run_advance(target->run);
}

bool target_skip(struct target *target, const struct error *err)
{
    struct run *run = target->run;
    if (!run->transfer->spec.skip_unavailable ||
        (err->code != STATUS_PEER_UNREACHABLE && err->code != STATUS_DRAINING &&
         err->code != STATUS_STOPPING && err->code != STATUS_NOT_MOUNTED))
        return false;
    retire(target, SKIPPED, err);
    name_skipped(run->transfer, target->result->node);
    topology_demote(run, target);
    survey_hand_over(target);
    return true;
}

void target_end(struct run *run, struct target *target, const struct error *err)
{
    struct result *result = target->result;
    struct error differs;
    if (target->writer && !err)
        result->differences = target->writer->result->differences;
    result->done = err              ? target->best
                   : target->writer ? target->writer->result->done
                                    : target_counts(run, target);
    const struct error *why = err;
    if (!err && result->differences) {
        error_set(&differs, STATUS_DIFFERS, "%" PRId64 " %s from the source", result->differences,
                  result->differences == 1 ? "path differs" : "paths differ");
        why = &differs;
    }
    retire(target, why || result->done.failed ? FAILED : SUCCEEDED, why);
    if (why)
        notes_add(&run->transfer->errors, result->node, NULL, why);
    if (err) {
        topology_demote(run, target);
        survey_hand_over(target);
    } else if (result->state == SUCCEEDED && !result->shared_with && !run->locations.gathers) {
        learn_totals(run->transfer, result);
    }
}

static void finish_stripes(struct run *run)
{
    for (size_t i = 0; i < run->attempt_count; i++)
        if (!run->attempts[i].stripe_done)
            return;
    for (size_t i = 0; i < run->attempt_count; i++)
        codec_clear(&progress_codec, &run->attempts[i].progress);
    run->attempts->stripe_done = false;
    run->striped = run->stripes;
    run->attempt_count = run->stripes = 1;
}

/* Returns when the attempt next needs a look. */
static double advance_attempt(struct attempt *attempt, size_t *from_source)
{
    struct target *feeder = topology_feeder(attempt->run, attempt->target);
    uint64_t feed = feeder ? feeder->feed : 0;
    const struct target *target = attempt->target;
    bool wanted = target->result->state == RUNNING && target->look.facts && !target->writer;
    if (attempt->id && (!wanted || attempt->via != feeder || attempt->upstream != feed)) {
        *from_source -= !attempt->via;
        attempt_halt(attempt);
    }
    if (attempt->id || attempt->stripe_done || !wanted || (feeder && !feed))
        return INFINITY;
    if (clock_now() < attempt->due)
        return attempt->due;
    if (feeder || *from_source < MOST_FROM_SOURCE || !attempt->run->transfer->spec.source) {
        *from_source += !feeder;
        attempt_start(attempt, feeder);
    }
    return INFINITY;
}

static enum state outcome_of(const struct transfer *transfer)
{
    unsigned states = 0;
    for (size_t i = 0; i < transfer->destinations.count; i++)
        states |= 1U << transfer->destinations.items[i].state;
    return (states & ~(1U << SKIPPED)) == 1U << SUCCEEDED ? SUCCEEDED : FAILED;
}

static void node_vacated(void *arg, json_t *result, const struct error *err)
{
    struct run *run = arg;
    (void)result, (void)err;
    run->vacating--;
    run_advance(run);
}

static void ask_to_vacate(struct run *run, struct look *look)
{
    if (!look->facts)
        return;
    run->vacating++;
    peers_call(look->node, "lanes.vacate", json_object(), VACATE_SECONDS,
               loop_await(control_loop(), &look->reply, node_vacated, run));
}

/* A job starts its ranks as soon as its copy has ended, and they need every context by then. */
static void vacate_nodes(struct run *run)
{
    run->vacated = true;
    ask_to_vacate(run, &run->source);
    for (size_t i = 0; i < run->count; i++) {
        ask_to_vacate(run, &run->targets[i].source);
        ask_to_vacate(run, &run->targets[i].look);
    }
}

/* Feeders come first in `order`, so one pass carries a change all the way down. */
static void advance(void *arg)
{
    struct run *run = arg;
    for (struct target *target = run->targets; target < run->targets + run->count; target++)
        if (target->result->state == RUNNING && target->writer &&
            target->writer->result->state != RUNNING)
            target_end(run, target, NULL);
    if (!run->left) {
        if (*run->transfer->spec.actor.job && !run->vacated)
            vacate_nodes(run);
        if (!run->vacating)
            run->changed(run->owner, outcome_of(run->transfer));
        return;
    }
    if (run->looks_under_way && run->roll_call.due != 0)
        return;
    if (run->stripes > 1)
        finish_stripes(run);
    size_t from_source = 0;
    double due = INFINITY;
    for (size_t i = 0; i < run->attempt_count; i++)
        from_source += run->attempts[i].id && !run->attempts[i].via;
    for (size_t i = 0; i < run->attempt_count; i++) {
        size_t index = run->count > 1 ? (size_t)(run->order[i] - run->targets) : i;
        due = fmin(due, advance_attempt(&run->attempts[index], &from_source));
    }
    if (isfinite(due))
        timer_set(control_loop(), &run->timer, due - clock_now(), advance, run);
}

void run_advance(struct run *run)
{
    timer_set(control_loop(), &run->timer, 0, advance, run);
}

void run_fail(struct run *run, const struct error *err)
{
    for (size_t i = 0; i < run->count; i++)
        if (run->targets[i].result->state == RUNNING)
            target_end(run, &run->targets[i], err);
}

static void tick(void *arg)
{
    struct run *run = arg;
    timer_set(control_loop(), &run->ticker, TICK_SECONDS, tick, run);
    topology_check_stalls(run);
    run_report_rates(run);
    run->changed(run->owner, RUNNING);
}

static void add_targets(struct run *run, bool resumes)
{
    for (size_t i = 0; i < run->transfer->destinations.count; i++) {
        struct result *result = &run->transfer->destinations.items[i];
        if (result->state > RUNNING)
            continue;
        state_move(&result->state, RUNNING);
        string_set(&result->shared_with, "");
        result->attempts++;
        run->order[run->count] = &run->targets[run->count];
        run->targets[run->count] =
            (struct target){run, result, .position = run->count, .touched = resumes,
                            .best = {result->done.bytes, result->done.files, 0, 0, 0}};
        run->left = ++run->count;
    }
}

struct run *run_start(const struct settings *settings, struct transfer *transfer,
                      struct first_looks *looks, bool resumes, run_changed_fn *changed, void *owner,
                      struct error *err)
{
    struct strings nodes = {0};
    struct run *run = malloc(sizeof *run);
    if (run)
        *run = (struct run){settings,
                            transfer,
                            changed,
                            owner,
                            .id = random_u64() >> 1 | 1,
                            .targets = calloc(transfer->destinations.count, sizeof(struct target)),
                            .order = calloc(transfer->destinations.count, sizeof(struct target *))};
    bool ok = run && run->targets && run->order
                  ? locations_parse(&transfer->spec, &run->locations, &nodes, err)
                  : fail_memory(err);
    strings_free(&nodes);
    if (!ok) {
        run_free(run);
        return NULL;
    }
    add_targets(run, resumes);
    run_report_rates(run);
    timer_set(control_loop(), &run->ticker, TICK_SECONDS, tick, run);
    if (run->count)
        survey_start(run, looks);
    else
        run_advance(run);
    return run;
}

void run_halt(struct run *run)
{
    look_clear(&run->source);
    for (size_t i = 0; i < run->count; i++) {
        look_clear(&run->targets[i].source);
        look_clear(&run->targets[i].look);
        timer_cancel(control_loop(), &run->targets[i].timer);
    }
    timer_cancel(control_loop(), &run->roll_call);
    timer_cancel(control_loop(), &run->timer);
    timer_cancel(control_loop(), &run->ticker);
    for (size_t i = 0; i < run->attempt_count; i++)
        if (run->attempts[i].id)
            attempt_halt(&run->attempts[i]);
}

void run_free(struct run *run)
{
    if (!run)
        return;
    run_halt(run);
    for (size_t i = 0; i < run->attempt_count; i++)
        codec_clear(&progress_codec, &run->attempts[i].progress);
    free(run->attempts);
    free(run->order);
    free(run->targets);
    free(run);
}

/* A run's course: the look at the source, the legs that its shape calls for, and its end. */
#include "server/transfers/run.h"

#include "base/clock.h"
#include "base/fields.h"
#include "server/lanes/streams.h"
#include "server/peers/peers.h"
#include "server/transfers/record.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TICK_SECONDS 0.25
#define LOOK_SECONDS 30.0
#define RELEASE_SECONDS 30.0
enum {
    MOST_DIRECT_LEGS = 16
};

static struct run *runs;

void target_end(struct run *run, struct target *target, const struct error *err)
{
    struct counts counts = err ? target->best : target_counts(run, target);
    target->ended = true;
    *target->waiting = '\0';
    run->left--;
    target_report(target, &counts);
    record_put_text(target->record, "state", err || counts.failed ? "failed" : "succeeded");
    if (err) {
        record_put(target->record, "error", error_to_json(err));
        record_add_error(run->record, target->node, err);
        shape_demote(run, target);
    } else if (!counts.failed) {
        run_report_whole(run, target, &counts);
    }
    run_advance(run);
}

static void finish_stripes(struct run *run)
{
    for (size_t i = 0; i < run->part_count; i++)
        if (!run->parts[i].done)
            return;
    for (size_t i = 0; i < run->part_count; i++) {
        json_decref(run->parts[i].progress);
        run->parts[i].progress = NULL;
    }
    run->parts->done = false;
    run->striped = run->stripes;
    run->stripes = 1;
    run->part_count = 1;
}

/* Returns when the part next needs a look. */
static double advance_part(struct part *part, size_t *direct_legs)
{
    struct target *feeder = shape_feeder(part->run, part->target);
    uint64_t feed = feeder ? feeder->feed : 0;
    if (part->leg && (part->target->ended || part->via != feeder || part->upstream != feed)) {
        *direct_legs -= !part->via;
        attempt_halt(part);
    }
    if (part->leg || part->done || part->target->ended || (feeder && !feed))
        return INFINITY;
    if (clock_now() < part->due)
        return part->due;
    if (feeder || *direct_legs < MOST_DIRECT_LEGS) {
        *direct_legs += !feeder;
        attempt_start(part, feeder);
    }
    return INFINITY;
}

/* Feeders come first in `order`, so one pass carries a change all the way down. */
static void advance(void *arg)
{
    struct run *run = arg;
    if (!run->left) {
        run_report(run);
        run->changed(run->owner, true);
        return;
    }
    if (run->stripes > 1)
        finish_stripes(run);
    size_t direct_legs = 0;
    double due = INFINITY;
    for (size_t i = 0; i < run->part_count; i++)
        direct_legs += run->parts[i].leg && !run->parts[i].via;
    for (size_t i = 0; i < run->part_count; i++) {
        size_t index = run->count > 1 ? (size_t)(run->order[i] - run->targets) : i;
        due = fmin(due, advance_part(&run->parts[index], &direct_legs));
    }
    if (isfinite(due))
        timer_set(control_loop(), &run->timer, due - clock_now(), advance, run);
}

void run_advance(struct run *run)
{
    timer_set(control_loop(), &run->timer, 0, advance, run);
}

static void fail_all(struct run *run, const struct error *err)
{
    for (size_t i = 0; i < run->count; i++)
        if (!run->targets[i].ended)
            target_end(run, &run->targets[i], err);
}

static void begin(struct run *run, const json_t *facts)
{
    *run->targets->waiting = '\0';
    if (!shape_choose(run, facts)) {
        fail_all(run, &(struct error){STATUS_NO_MEMORY, "out of memory"});
        return;
    }
    if (!bool_at(facts, "folder")) {
        record_put_int(run->record, "bytes_total", int_at(facts, "size"));
        record_put_int(run->record, "files_total", 1);
    }
    run_advance(run);
}

void ask_about(const struct location *location, const char *node, bool writing, bool measure,
               double timeout, struct callback callback)
{
    json_t *args = location_to_json(location);
    record_put(args, "writing", json_boolean(writing));
    record_put(args, "measure", json_boolean(measure));
    peers_call(node, "transfers.inspect", args, timeout, callback);
}

static void look(void *arg);

static void looked(uint64_t id, json_t *facts, const struct error *err)
{
    struct run *run;
    HASH_FIND(hh, runs, &id, sizeof id, run);
    if (!run)
        return;
    if (!err) {
        begin(run, facts);
        return;
    }
    struct error why = *err;
    if (error_may_pass(&why) && within_patience(run, &run->failing_since, &why)) {
        COPY_TEXT(run->targets->waiting, why.detail);
        timer_set(control_loop(), &run->timer, back_off(run->failures++, 5), look, run);
    } else {
        fail_all(run, &why);
    }
}

static void look(void *arg)
{
    struct run *run = arg;
    ask_about(&run->from, run->from.nodes.items[0], false, run->count > 1, LOOK_SECONDS,
              loop_callback(control_loop(), looked, run->id));
}

static void tick(void *arg)
{
    struct run *run = arg;
    timer_set(control_loop(), &run->ticker, TICK_SECONDS, tick, run);
    shape_check_stalls(run);
    run_report(run);
    run_report_rates(run);
    run->changed(run->owner, false);
}

static void add_targets(struct run *run, bool resumes)
{
    size_t index;
    json_t *entry;
    json_array_foreach(json_object_get(run->record, "destinations"), index, entry) {
        if (record_is(entry, "succeeded") || record_is(entry, "failed"))
            continue;
        struct target *target = run->order[run->count] = &run->targets[run->count];
        *target = (struct target){
            .record = entry,
            .node = text_at(entry, "node"),
            .position = run->count++,
            .touched = resumes,
            .best = {.bytes = int_at(entry, "bytes_done"), .files = int_at(entry, "files_done")}};
        record_put_text(entry, "state", "running");
        record_put_int(entry, "attempts", int_at(entry, "attempts") + 1);
    }
    run->left = run->count;
}

struct run *run_start(const struct settings *settings, json_t *record, json_t *facts, bool resumes,
                      void (*changed)(void *owner, bool ended), void *owner)
{
    struct error err;
    size_t most = json_array_size(json_object_get(record, "destinations"));
    struct run *run = calloc(1, sizeof *run);
    if (run) {
        *run = (struct run){.settings = settings,
                            .record = record,
                            .changed = changed,
                            .owner = owner,
                            .id = random_u64() >> 1 | 1,
                            .targets = calloc(most, sizeof(struct target)),
                            .order = calloc(most, sizeof(struct target *))};
        HASH_ADD(hh, runs, id, sizeof run->id, run);
    }
    if (run && run->targets && run->order && location_parse(record, "source", &run->from, &err) &&
        location_parse(record, "destination", &run->to, &err)) {
        strings_free(&run->to.nodes);
        add_targets(run, resumes);
        run_report(run);
        run_report_rates(run);
        timer_set(control_loop(), &run->ticker, TICK_SECONDS, tick, run);
        if (!run->count)
            run_advance(run);
        else if (facts)
            begin(run, facts);
        else
            look(run);
    } else {
        run_free(run);
        run = NULL;
    }
    json_decref(facts);
    return run;
}

void run_halt(struct run *run)
{
    struct run *known;
    HASH_FIND(hh, runs, &run->id, sizeof run->id, known);
    if (known)
        HASH_DELETE(hh, runs, run);
    timer_cancel(control_loop(), &run->timer);
    timer_cancel(control_loop(), &run->ticker);
    for (size_t i = 0; i < run->part_count; i++)
        if (run->parts[i].leg)
            attempt_halt(&run->parts[i]);
}

/* What is staged for a destination that failed stays for a retry, until staging_timeout. */
void run_release(const struct run *run, const json_t *record, bool sweep)
{
    size_t index;
    json_t *entry;
    json_array_foreach(json_object_get(record, "destinations"), index, entry) {
        bool succeeded = record_is(entry, "succeeded");
        peers_call(text_at(entry, "node"), "transfers.release",
                   json_pack("{so so sb sb}", "transfer",
                             json_hex(record_id(text_at(record, "id"))), "round",
                             json_hex(run ? run->id : 0), "sweep", sweep && !succeeded, "remove",
                             succeeded),
                   RELEASE_SECONDS, NO_CALLBACK);
    }
}

void run_free(struct run *run)
{
    if (!run)
        return;
    run_halt(run);
    for (size_t i = 0; i < run->part_count; i++)
        json_decref(run->parts[i].progress);
    strings_free(&run->from.nodes);
    strings_free(&run->to.nodes);
    free(run->parts);
    free(run->order);
    free(run->targets);
    free(run);
}

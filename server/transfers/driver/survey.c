/*
 * What a run finds out before it sends anything: what the source is, which destinations are the
 * source itself, and which share their storage with another and so are written once.
 */
#include "server/control/control.h"
#include "server/transfers/driver/run.h"

#include <string.h>
#include <sys/param.h>

#define LOOK_SECONDS 30.0
/* How long the others wait for a destination's answer, so that the topology settles at once. */
#define ROLL_CALL_SECONDS 1.0

static void warn_of_links(struct run *run, const struct target *target)
{
    const char *from = run->source.facts->link, *to = target->look.facts->link;
    char detail[768];
    if (!from || !to || !strcmp(from, to))
        return;
    snprintf(
        detail, sizeof detail,
        "both ends are symlinks, so the copy of '%.200s' goes into '%.200s' on %s: to copy the "
        "link itself, use --no-dereference (\"dereference\": false)",
        from, to, target->result->node);
    struct copy_warning *warning = transfer_warning(run->transfer, "links_differ", detail);
    run->links_differ++;
    if (warning)
        warning->count = MAX(warning->count, run->links_differ);
}

static void set_writer(struct target *target, struct target *writer)
{
    target->writer = writer;
    *target->waiting = '\0';
    string_set(&target->result->shared_with, writer ? writer->result->node : "");
    if (writer)
        topology_demote(target->run, target);
}

static void find_writer(struct target *target)
{
    const struct run *run = target->run;
    for (struct target *other = run->targets; other < run->targets + run->count; other++) {
        if (other != target && other->look.facts && !other->result->shared_with &&
            other->result->state != FAILED &&
            position_same(&other->look.facts->position, &target->look.facts->position)) {
            set_writer(target, other);
            return;
        }
    }
}

/* The search goes on from the target's own place, so each gets its turn. */
bool survey_hand_over(struct target *target)
{
    struct run *run = target->run;
    struct target *next = NULL;
    for (size_t step = 1; step < run->count; step++) {
        struct target *other = &run->targets[((size_t)(target - run->targets) + step) % run->count];
        if (other->writer == target && other->result->state == RUNNING) {
            set_writer(other, next);
            next = next ? next : other;
        }
    }
    if (next && target->result->state == RUNNING)
        set_writer(target, next);
    return next;
}

static void judge(struct target *target)
{
    struct run *run = target->run;
    struct error err;
    bool same;
    *target->waiting = '\0';
    if (!ends_apart(&run->source, &target->look, run->locations.broadcast, &same, &err)) {
        target_end(run, target, &err);
    } else if (same) {
        string_set(&target->result->shared_with, run->locations.source_node);
        topology_demote(run, target);
        target_end(run, target, NULL);
    } else {
        warn_of_links(run, target);
        find_writer(target);
    }
}

/* Sets `timer` for another look, unless the error is final or has lasted too long. */
static bool look_again(struct run *run, struct look *look, struct failures *failures,
                       struct timer *timer, void (*again)(void *arg))
{
    if (!error_may_pass(&look->err) || !within_patience(run, failures, &look->err))
        return false;
    timer_set(control_loop(), timer, back_off(failures->count++, 5), again, look->arg);
    return true;
}

static void look_at_target(void *arg);

static void target_looked_at(void *arg)
{
    struct target *target = arg;
    struct run *run = target->run;
    run->looks_under_way -= !target->failures.count;
    if (target->result->state != RUNNING) {
        look_clear(&target->look);
    } else if (target->look.facts) {
        target->failures = (struct failures){0};
        judge(target);
    } else if (look_again(run, &target->look, &target->failures, &target->timer, look_at_target)) {
        COPY_TEXT(target->waiting, target->look.err.detail);
        topology_demote(run, target);
    } else {
        target_end(run, target, &target->look.err);
    }
    run_advance(run);
}

static void look_at_target(void *arg)
{
    struct target *target = arg;
    const struct run *run = target->run;
    look_start(&target->look, run->transfer, &run->locations, target->result->node,
               run->settings->stall_timeout, target_looked_at, target);
}

static void end_roll_call(void *arg)
{
    struct run *run = arg;
    for (struct target *target = run->targets; target < run->targets + run->count; target++)
        if (!target->look.facts)
            topology_demote(run, target);
    run_advance(run);
}

static void take_facts(struct look *to, struct look *from, const char *node)
{
    to->node = node;
    to->facts = from->facts;
    from->facts = NULL;
}

static void look_at_targets(struct run *run, struct first_looks *looks)
{
    const struct facts *source = run->source.facts;
    struct error err;
    *run->targets->waiting = '\0';
    if (!locations_complete(&run->locations, source, &err) ||
        !(topology_choose(run, source) || fail_memory(&err))) {
        run_fail(run, &err);
        return;
    }
    if (!source->folder) {
        run->transfer->bytes_total = source->size;
        run->transfer->files_total = 1;
    }
    run->looks_under_way = run->count;
    if (looks && looks->destination.facts && run->count == 1) {
        take_facts(&run->targets->look, &looks->destination, run->targets->result->node);
        target_looked_at(run->targets);
        return;
    }
    for (size_t i = 0; i < run->count; i++)
        look_at_target(&run->targets[i]);
    timer_set(control_loop(), &run->roll_call, ROLL_CALL_SECONDS, end_roll_call, run);
}

static void look_at_source(void *arg);

static void source_looked_at(void *arg)
{
    struct run *run = arg;
    if (run->source.facts)
        look_at_targets(run, NULL);
    else if (look_again(run, &run->source, &run->source_failures, &run->timer, look_at_source))
        COPY_TEXT(run->targets->waiting, run->source.err.detail);
    else
        run_fail(run, &run->source.err);
}

static void look_at_source(void *arg)
{
    struct run *run = arg;
    look_start(&run->source, run->transfer, &run->locations, NULL, LOOK_SECONDS, source_looked_at,
               run);
}

void survey_start(struct run *run, struct first_looks *looks)
{
    if (!looks || !looks->source.facts) {
        look_at_source(run);
        return;
    }
    take_facts(&run->source, &looks->source, run->locations.source_node);
    look_at_targets(run, looks);
}

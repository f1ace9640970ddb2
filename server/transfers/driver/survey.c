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
    const char *from = target_source(target)->facts->link, *to = target->look.facts->link;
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
            other->result->state <= SUCCEEDED &&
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
    const struct look *source = target_source(target);
    /* The first release cannot tell what a dry run would change. */
    run->transfer->changes_cut |=
        run->transfer->spec.options.dry_run && source->facts &&
        (!source->facts->options.count || !target->look.facts->options.count);
    if (!source->facts) {
        find_writer(target);
    } else if (!ends_apart(source, &target->look, run->locations.broadcast, &same, &err)) {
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

static void look_failed(struct target *target, struct look *look)
{
    struct run *run = target->run;
    bool own_node = !run->locations.gathers || look->at_source;
    if (own_node && target_skip(target, &look->err))
        return;
    if (look_again(run, look, &target->failures, &target->timer, look_at_target)) {
        COPY_TEXT(target->waiting, look->err.detail);
        topology_demote(run, target);
    } else {
        target_end(run, target, &look->err);
    }
}

static void target_looked_at(void *arg)
{
    struct target *target = arg;
    struct run *run = target->run;
    run->looks_under_way -= run->looks_under_way && !target->failures.count;
    if (target->result->state != RUNNING) {
        look_clear(&target->look);
    } else if (target->look.facts) {
        target->failures = (struct failures){0};
        judge(target);
    } else {
        look_failed(target, &target->look);
    }
    run_advance(run);
}

static void own_source_looked_at(void *arg)
{
    struct target *target = arg;
    if (target->source.facts)
        look_at_target(target);
    else if (target->result->state == RUNNING)
        look_failed(target, &target->source);
}

static void look_at_target(void *arg)
{
    struct target *target = arg;
    struct run *run = target->run;
    struct locations locations;
    struct error err;
    bool source_first = run->locations.gathers && !target->source.facts;
    if (target->result->state != RUNNING)
        return;
    if (!target_locations(target, &locations, &err))
        target_end(run, target, &err);
    else
        look_start(source_first ? &target->source : &target->look, run->transfer, &locations,
                   source_first ? LOOK_SOURCE : LOOK_DESTINATION, run->settings->stall_timeout,
                   source_first ? own_source_looked_at : target_looked_at, target);
}

static void end_roll_call(void *arg)
{
    struct run *run = arg;
    for (struct target *target = run->targets; target < run->targets + run->count; target++)
        if (!target->look.facts)
            topology_demote(run, target);
    run_advance(run);
}

static void take_facts(struct look *to, struct look *from)
{
    COPY_TEXT(to->node, from->node);
    to->facts = from->facts;
    from->facts = NULL;
}

static void look_at_targets(struct run *run, struct first_looks *looks)
{
    const struct facts *source = run->source.facts;
    *run->targets->waiting = '\0';
    if (!topology_choose(run, source)) {
        run_fail(run, &(struct error){STATUS_NO_MEMORY, "out of memory"});
        return;
    }
    if (source && !source->folder) {
        run->transfer->bytes_total = source->size;
        run->transfer->files_total = 1;
    }
    run->looks_under_way = run->locations.gathers ? 0 : run->count;
    if (looks && looks->destination.facts && run->count == 1 && !run->locations.gathers) {
        take_facts(&run->targets->look, &looks->destination);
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
    look_start(&run->source, run->transfer, &run->locations, LOOK_SOURCE, LOOK_SECONDS,
               source_looked_at, run);
}

void survey_start(struct run *run, struct first_looks *looks)
{
    if (looks && looks->source.facts)
        take_facts(&run->source, &looks->source);
    if (*run->locations.source_node && !run->source.facts)
        look_at_source(run);
    else
        look_at_targets(run, looks);
}

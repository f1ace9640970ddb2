/*
 * Who sends to whom. One destination gets stripes over the source's rails; several form a chain or
 * a binary tree of relays.
 */
#include "base/clock.h"
#include "base/fields.h"
#include "base/log.h"
#include "server/transfers/record.h"
#include "server/transfers/run.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    SMALLEST_STRIPED = 16 << 20,
    MOST_STRIPES = 16,
    /* A chain costs a hop's delay for each node, a tree a second copy: about equal at this size. */
    CHAIN_BYTES_FOR_EACH_NODE = 512 << 10,
    TREE_ENDPOINTS = 3
};

bool shape_choose(struct run *run, const json_t *facts)
{
    int64_t size = int_at(facts, "size");
    bool writes = !bool_at(run->record, "dry_run");
    run->stripes = writes && run->count == 1 && size >= SMALLEST_STRIPED
                       ? (unsigned)MAX(1, MIN(MOST_STRIPES, int_at(facts, "rails")))
                       : 1;
    size_t count = MAX(run->count, run->stripes);
    run->parts = calloc(count, sizeof *run->parts);
    if (!run->parts)
        return false;
    run->part_count = count;
    for (size_t i = 0; i < count; i++)
        run->parts[i] = (struct part){.run = run, .target = &run->targets[i % run->count]};

    run->relays = writes && run->count > 1;
    run->sound = run->relays ? run->count : 0;
    run->tree = run->count > 2 && size / (int64_t)run->count < CHAIN_BYTES_FOR_EACH_NODE &&
                int_at(facts, "max_endpoints") >= TREE_ENDPOINTS;
    for (struct target *target = run->targets; target < run->targets + run->count; target++) {
        /* A copy on the source's own node would have that node send twice. */
        target->direct = !strcmp(target->node, run->from.nodes.items[0]);
        if (target->direct)
            shape_demote(run, target);
    }
    record_put_text(run->record, "topology",
                    !run->relays ? "direct"
                    : run->tree  ? "tree"
                                 : "chain");
    return true;
}

struct target *shape_feeder(const struct run *run, const struct target *target)
{
    size_t position = target->position;
    if (target->direct || !run->sound)
        return NULL;
    /* The demoted hang on as leaves, spread out, each on the same feeder for as long as it can. */
    if (position >= run->sound)
        return run->order[(size_t)(target - run->targets) % run->sound];
    if (run->tree)
        return position < 2 ? NULL : run->order[position / 2 - 1];
    return position ? run->order[position - 1] : NULL;
}

void shape_demote(struct run *run, struct target *target)
{
    if (target->position >= run->sound)
        return;
    struct target *last = run->order[--run->sound];
    last->position = target->position;
    target->position = run->sound;
    run->order[last->position] = last;
    run->order[target->position] = target;
    run_advance(run);
}

static bool feeds_others(const struct run *run, size_t position)
{
    return (run->tree ? 2 * position + 2 : position + 1) < run->sound;
}

void shape_check_stalls(struct run *run)
{
    double patience = run->settings->stall_timeout + 0.005 * (double)run->left;
    for (size_t position = 0; feeds_others(run, position); position++) {
        struct target *target = run->order[position], *feeder = shape_feeder(run, target);
        if (target->ended || !target->feed || clock_now() - target->moved_at < patience)
            continue;
        /* With nobody ahead of it, the source may be the slow one: that is tried only once. */
        if (feeder ? !feeder->ended && feeder->moved_at < target->moved_at + patience / 2
                   : run->suspects_source)
            continue;
        run->suspects_source |= !feeder;
        log_info("transfers", "%s: routing around %s, which has stalled",
                 text_at(run->record, "id"), target->node);
        shape_demote(run, target);
        return;
    }
}

/*
 * Who sends to whom. One destination gets stripes over the source's rails; several form a chain or
 * a binary tree of relays.
 */
#include "base/clock.h"
#include "base/log.h"
#include "server/transfers/driver/model.h"
#include "server/transfers/driver/run.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    SMALLEST_STRIPED = 16 << 20,
    TREE_ENDPOINTS = 3
};

bool topology_choose(struct run *run, const struct facts *source)
{
    bool writes = source && options_write(&run->transfer->spec.options);
    run->stripes = writes && run->count == 1 && source->size >= SMALLEST_STRIPED
                       ? (unsigned)MAX(1, MIN(MOST_STRIPES, source->rails))
                       : 1;
    size_t count = MAX(run->count, run->stripes);
    run->attempts = calloc(count, sizeof *run->attempts);
    if (!run->attempts)
        return false;
    run->attempt_count = count;
    for (size_t i = 0; i < count; i++)
        run->attempts[i] = (struct attempt){.run = run, .target = &run->targets[i % run->count]};

    bool tree = writes && model_prefers_tree(source->size, run->count) &&
                source->max_endpoints >= TREE_ENDPOINTS;
    run->relaying = writes && run->count > 1 ? run->count : 0;
    run->transfer->topology = !run->relaying ? TOPOLOGY_DIRECT
                              : tree         ? TOPOLOGY_TREE
                                             : TOPOLOGY_CHAIN;
    for (struct target *target = run->targets; target < run->targets + run->count; target++) {
        /* As a relay, a copy on the source's own node would have that node send twice. */
        target->direct = !strcmp(target->result->node, run->locations.source_node);
        if (target->direct)
            topology_demote(run, target);
    }
    return true;
}

struct target *topology_feeder(const struct run *run, const struct target *target)
{
    size_t position = target->position;
    if (target->direct || !run->relaying)
        return NULL;
    /* Demoted targets are leaves, spread over the relays by an index that does not change. */
    if (position >= run->relaying)
        return run->order[(size_t)(target - run->targets) % run->relaying];
    if (run->transfer->topology == TOPOLOGY_TREE)
        return position < 2 ? NULL : run->order[position / 2 - 1];
    return position ? run->order[position - 1] : NULL;
}

void topology_demote(struct run *run, struct target *target)
{
    if (target->position >= run->relaying)
        return;
    struct target *last = run->order[--run->relaying];
    last->position = target->position;
    target->position = run->relaying;
    run->order[last->position] = last;
    run->order[target->position] = target;
    run_advance(run);
}

static bool feeds_others(const struct run *run, size_t position)
{
    bool tree = run->transfer->topology == TOPOLOGY_TREE;
    return (tree ? 2 * position + 2 : position + 1) < run->relaying;
}

/*
 * Replacing a relay restarts all the nodes after it. Where many are merely slow, that would slow
 * them further, so each replacement makes the next less hasty.
 */
void topology_check_stalls(struct run *run)
{
    double patience =
        (run->settings->stall_timeout + 0.005 * (double)run->left) * (1 + 0.5 * run->stalls);
    for (size_t position = 0; feeds_others(run, position); position++) {
        struct target *target = run->order[position], *feeder = topology_feeder(run, target);
        if (feeder && target->fed_at <= target->moved_at)
            target->fed_at = feeder->moved_at;
        double since = fmax(target->moved_at, target->fed_at);
        double set_up = target->feed_begun ? 0 : run->settings->conn_timeout;
        if (target->result->state != RUNNING || !target->feed ||
            clock_now() - since < patience + set_up)
            continue;
        /* A relay is not to blame if its feeder stalled too. The first is replaced only once,
         * since the source itself may be slow. */
        if (feeder ? feeder->result->state == RUNNING && feeder->moved_at < since + patience / 2
                   : run->suspects_source)
            continue;
        run->suspects_source |= !feeder;
        run->stalls++;
        log_info("transfers", "%016" PRIx64 ": routing around %s, which has stalled",
                 run->transfer->id, target->result->node);
        topology_demote(run, target);
        return;
    }
}

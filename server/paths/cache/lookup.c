#include "server/paths/cache/lookup.h"

#include "base/clock.h"
#include "server/paths/cache/fetch.h"

#include <inttypes.h>
#include <utlist.h>

static void proceed(struct lookup *lookup);

static void conclude(struct lookup *lookup, const struct error *err)
{
    bool missed = err || lookup->asked_node || lookup->asked_paths;
    counter_add(missed ? COUNTER_MISSES : COUNTER_HITS, 1);
    counter_add(COUNTER_ANSWERS_STALE, !err && lookup->source->state == SOURCE_STALE);
    lookup->done(lookup, err);
}

static void resume(struct waiter *waiter, const struct error *err)
{
    struct lookup *lookup = (struct lookup *)waiter;
    lookup->node = NULL;
    if (err)
        conclude(lookup, err);
    else
        proceed(lookup);
}

static struct waiter *waiter_of(struct lookup *lookup)
{
    return lookup->hurry ? NULL : &lookup->waiter;
}

/* Ends a look-up whose fetch was refused, or that does not wait for it. */
static void after_asking(struct lookup *lookup, bool accepted)
{
    const struct source *source = lookup->source;
    struct error err = source->trouble;
    if (accepted && !lookup->hurry)
        return;
    if (!accepted)
        fetch_refusal(source, &err);
    else if (source->state != SOURCE_STALE)
        error_set(&err, STATUS_NOT_FOUND, "the path is not cached yet");
    conclude(lookup, &err);
}

static void miss_node(struct lookup *lookup, const struct error *err)
{
    struct source *source = lookup->source;
    bool unknown = err->code == STATUS_NOT_FOUND;
    if (unknown && !lookup->asked_node) {
        lookup->asked_node = true;
        after_asking(lookup, fetch_node(source, &lookup->destination, waiter_of(lookup)));
    } else if (unknown && *lookup->destination.name && !source->scans && source->scan &&
               !lookup->awaited_scan) {
        /* The SA matches only whole descriptions; a host's name is found by a scan. */
        lookup->awaited_scan = true;
        LL_PREPEND(source->scan_waiters, &lookup->waiter);
    } else {
        conclude(lookup, err);
    }
}

static void fail_no_path(struct lookup *lookup)
{
    const struct source *source = lookup->source;
    const struct group_key *key = &lookup->key;
    char service[48] = "", partition[32] = "";
    if (key->service_id)
        snprintf(service, sizeof service, " for service id 0x%" PRIx64, key->service_id);
    if (key->partition)
        snprintf(partition, sizeof partition, " in partition 0x%04x", key->partition);
    bool shunned = source->owner->settings->default_fabric == DEFAULT_FABRIC_NONE;
    struct error err;
    error_set(&err, STATUS_NOT_FOUND,
              "the SA has no path from %s to '%s' (LID %u)%s%s: both ports must be members of its "
              "partition%s",
              source->port.unit, lookup->node->record.description, lookup->node->record.lid,
              service, partition, shunned ? ", and default_fabric is none" : "");
    conclude(lookup, &err);
}

/* The absence of a path is cached only briefly, since no trap says when one appears. */
static bool group_serves(const struct lookup *lookup)
{
    const struct group *group = lookup->group;
    const struct source *source = lookup->source;
    return group && !lookup->fresh &&
           (group->count ||
            clock_now() - group->fetched_at < source->owner->settings->scan_min_interval);
}

/* Routine scans ask only for a sample of the paths, so those in use are renewed by their use. */
static void refresh_if_old(const struct lookup *lookup)
{
    struct source *source = lookup->source;
    if (source->state == SOURCE_LIVE &&
        clock_now() - lookup->group->fetched_at > source->owner->settings->scan_interval)
        fetch_group(source, lookup->node, lookup->key, NULL);
}

static void proceed(struct lookup *lookup)
{
    struct error err;
    lookup->node = table_find(&lookup->source->table, &lookup->destination, &err);
    if (!lookup->node) {
        miss_node(lookup, &err);
        return;
    }
    lookup->group = node_group(lookup->node, lookup->key);
    if (!lookup->asked_paths && !group_serves(lookup)) {
        lookup->asked_paths = true;
        after_asking(lookup,
                     fetch_group(lookup->source, lookup->node, lookup->key, waiter_of(lookup)));
    } else if (lookup->group && lookup->group->count) {
        refresh_if_old(lookup);
        conclude(lookup, NULL);
    } else {
        fail_no_path(lookup);
    }
}

void lookup_start(struct lookup *lookup)
{
    const struct source *source = lookup->source;
    lookup->waiter.done = resume;
    lookup->node = NULL;
    lookup->asked_node = lookup->asked_paths = lookup->awaited_scan = false;
    if (gid_on_subnet(lookup->destination.gid, source->port.gid.prefix)) {
        proceed(lookup);
        return;
    }
    struct error err;
    error_set(&err, STATUS_NOT_FOUND,
              "the GID is on the subnet 0x%" PRIx64 ", and %s port %d is on 0x%" PRIx64,
              lookup->destination.gid.prefix, source->port.unit, source->port.number,
              source->port.gid.prefix);
    conclude(lookup, &err);
}

#include "server/fabric/snapshots.h"

#include "base/clock.h"
#include "server/fabric/link_log.h"

#include <assert.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const struct settings *settings;
static pthread_mutex_t publishing = PTHREAD_MUTEX_INITIALIZER;
static link_fn *listeners[8];
static struct observer observer;

/* Readers take only this lock, and only to add a reference to the snapshot. */
static pthread_mutex_t swapping = PTHREAD_MUTEX_INITIALIZER;
static struct snapshot empty = {.references = 2};
static struct snapshot *current = &empty;

const struct snapshot *fabric_snapshot(void)
{
    pthread_mutex_lock(&swapping);
    struct snapshot *snapshot = current;
    atomic_fetch_add(&snapshot->references, 1);
    pthread_mutex_unlock(&swapping);
    return snapshot;
}

void snapshot_release(const struct snapshot *snapshot)
{
    if (atomic_fetch_sub(&((struct snapshot *)snapshot)->references, 1) > 1 || snapshot == &empty)
        return;
    for (size_t i = 0; i < snapshot->unit_count; i++)
        unit_unref(snapshot->units[i]);
    free((struct snapshot *)snapshot);
}

const struct unit *snapshot_unit(const struct snapshot *snapshot, const char *name)
{
    for (size_t i = 0; i < snapshot->unit_count; i++)
        if (!strcmp(snapshot->units[i]->name, name))
            return snapshot->units[i];
    return NULL;
}

double unit_age(const struct unit *unit)
{
    return clock_now() - unit->sampled_mono;
}

bool unit_is_stale(const struct unit *unit)
{
    return unit_age(unit) > fmax(settings->stale_after, 3 * settings->sample_interval);
}

static void swap_in(struct snapshot *next)
{
    pthread_mutex_lock(&swapping);
    struct snapshot *old = current;
    current = next;
    pthread_mutex_unlock(&swapping);
    snapshot_release(old);
}

void snapshots_start(const struct settings *loaded)
{
    settings = loaded;
    empty.simulated = strcmp(settings->sysfs_root, "/sys") != 0;
}

void snapshots_stop(void)
{
    swap_in(&empty);
}

const struct settings *fabric_settings(void)
{
    return settings;
}

void snapshots_lock(void)
{
    pthread_mutex_lock(&publishing);
}

void snapshots_unlock(void)
{
    pthread_mutex_unlock(&publishing);
}

/* The current snapshot without one unit. If memory is short, readers keep what they have. */
static struct snapshot *copy_without(const char *name)
{
    struct snapshot *next = calloc(1, sizeof *next);
    if (!next)
        return NULL;
    atomic_init(&next->references, 1);
    next->simulated = current->simulated;
    for (size_t i = 0; i < MOST_LOST_UNITS; i++)
        if (strcmp(current->lost[i].name, name))
            next->lost[i] = current->lost[i];
    for (size_t i = 0; i < current->unit_count; i++)
        if (strcmp(current->units[i]->name, name))
            next->units[next->unit_count++] = unit_ref(current->units[i]);
    return next;
}

void snapshots_put_unit(const struct unit *unit)
{
    struct snapshot *next = copy_without(unit->name);
    if (!next)
        return;
    if (next->unit_count < MOST_UNITS) {
        size_t at = next->unit_count++;
        for (; at && strverscmp(next->units[at - 1]->name, unit->name) > 0; at--)
            next->units[at] = next->units[at - 1];
        next->units[at] = unit_ref(unit);
    }
    swap_in(next);
}

void snapshots_put_sample(const struct unit *unit)
{
    snapshots_put_unit(unit);
    if (observer.sampled)
        observer.sampled(observer.arg, current, unit);
}

void fabric_observe(struct observer wanted)
{
    snapshots_lock();
    observer = wanted;
    snapshots_unlock();
}

void snapshots_remove_unit(const char *name)
{
    const struct unit *unit = snapshot_unit(current, name);
    bool missed = !unit || unit_counts(current, unit);
    struct snapshot *next = copy_without(name);
    if (!next)
        return;
    struct lost_unit *oldest = next->lost;
    for (size_t i = 0; i < MOST_LOST_UNITS; i++)
        if (next->lost[i].at < oldest->at)
            oldest = &next->lost[i];
    if (missed) {
        COPY_TEXT(oldest->name, name);
        oldest->at = clock_wall();
    }
    swap_in(next);
}

void link_announce(const struct link_event *event)
{
    link_log_add(event, current->simulated);
    for (size_t i = 0; i < COUNT_OF(listeners); i++)
        if (listeners[i])
            listeners[i](event);
}

static bool replace_listener(link_fn *old, link_fn *new)
{
    size_t i = 0;
    snapshots_lock();
    while (i < COUNT_OF(listeners) && listeners[i] != old)
        i++;
    if (i < COUNT_OF(listeners))
        listeners[i] = new;
    snapshots_unlock();
    return i < COUNT_OF(listeners);
}

void fabric_listen(link_fn *fn)
{
    bool added = replace_listener(NULL, fn);
    assert(added);
    (void)added;
}

void fabric_unlisten(link_fn *fn)
{
    replace_listener(fn, NULL);
}

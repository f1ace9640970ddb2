/* Finds the units, and keeps a sampler on each. */
#include "server/fabric/fabric.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/loop.h"
#include "server/fabric/holders.h"
#include "server/fabric/link_log.h"
#include "server/fabric/neighbors.h"
#include "server/fabric/rings.h"
#include "server/fabric/sampler.h"
#include "server/fabric/snapshots.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const double PATIENCE = 2; /* for a read, at start and at stop */

static struct loop *loop;
static struct timer search_timer;
static struct sampling sampling;
static struct watched {
    char name[NAME_SIZE];
    struct sampler *sampler;
    bool present;
} watched[MOST_UNITS];
static size_t watched_count;
static bool searched;

static void found(const char *name)
{
    for (size_t i = 0; i < watched_count; i++) {
        if (!strcmp(watched[i].name, name)) {
            watched[i].present = true;
            return;
        }
    }
    if (watched_count == MOST_UNITS) {
        log_warn("fabric", "%s is left out: at most %d units are sampled", name, MOST_UNITS);
        return;
    }
    struct error err;
    struct watched *entry = &watched[watched_count];
    COPY_TEXT(entry->name, name);
    entry->present = true;
    if ((entry->sampler = sampler_start(name, &sampling, searched, &err)))
        watched_count++;
    else
        log_warn("fabric", "%s", err.detail);
}

static void lose(struct watched *entry)
{
    struct link_event event = {.change = LINK_UNIT_REMOVED, .detail = "it has left sysfs"};
    COPY_TEXT(event.unit, entry->name);
    sampler_retire(entry->sampler);
    snapshots_lock();
    snapshots_remove_unit(entry->name);
    link_announce(&event);
    snapshots_unlock();
    rings_forget(entry->name);
    sampler_free(entry->sampler, clock_now() + 0.1);
    *entry = watched[--watched_count];
}

/* The class folder is the kernel's own: listing it calls no driver, so it cannot hang. */
static void search(void *arg)
{
    timer_set(loop, &search_timer, sampling.interval, search, arg);
    DIR *dir = opendir(sampling.class_path);
    if (!dir && errno != ENOENT) {
        log_warn("fabric", "cannot list %s: %s", sampling.class_path, strerror(errno));
        return;
    }
    for (size_t i = 0; i < watched_count; i++)
        watched[i].present = false;
    for (const struct dirent *entry; dir && (entry = readdir(dir));) {
        struct stat status;
        if (entry->d_name[0] != '.' && strlen(entry->d_name) < NAME_SIZE &&
            !fstatat(dirfd(dir), entry->d_name, &status, 0) && S_ISDIR(status.st_mode))
            found(entry->d_name);
    }
    if (dir)
        closedir(dir);
    for (size_t i = watched_count; i--;)
        if (!watched[i].present)
            lose(&watched[i]);
    searched = true;
}

static void first_search(void)
{
    search(NULL);
}

static bool all_read(void)
{
    const struct snapshot *snapshot = fabric_snapshot();
    bool read = true;
    for (size_t i = 0; i < snapshot->unit_count; i++)
        read &= snapshot->units[i]->sampled_at != 0;
    snapshot_release(snapshot);
    return read;
}

/* libpsm2 gives up the fabric's table if one of these is set, whatever its value. */
static const char *cca_override(void)
{
    static const char *const names[] = {"PSM2_CCTI_INCREMENT", "PSM2_CCTI_TIMER",
                                        "PSM2_CCTI_TABLE_SIZE"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (getenv(names[i]))
            return names[i];
    return NULL;
}

static bool plan_sampling(const struct settings *settings, struct error *err)
{
    sampling = (struct sampling){
        .interval = settings->sample_interval,
        .health_window = settings->health_window,
        .becn_threshold = settings->congestion_becn_rate,
        .wait_threshold = settings->congestion_wait_rate,
        .verbs_events = settings->verbs_events,
        .cca = {.disabled = settings->disable_cca != 0, .override = cca_override()},
    };
    snprintf(sampling.class_path, sizeof sampling.class_path, "%s/class/infiniband",
             settings->sysfs_root);
    if (strlen(settings->dev_root) >= sizeof sampling.dev_root)
        return fail(err, STATUS_INVALID, "dev_root is longer than %zu bytes",
                    sizeof sampling.dev_root - 1);
    COPY_TEXT(sampling.dev_root, settings->dev_root);
    COPY_TEXT(sampling.ignore_ports, settings->ignore_ports);
    if (!error_limits_parse(settings->error_limits, &sampling.error_limits, err))
        return false;
    /* A container may have no /sys, but any other folder that is missing is a slip. */
    struct stat status;
    if (strcmp(settings->sysfs_root, "/sys") &&
        (stat(settings->sysfs_root, &status) != 0 || !S_ISDIR(status.st_mode)))
        return fail(err, STATUS_INVALID,
                    "sysfs_root %s is not a folder: name the one that holds class/infiniband",
                    settings->sysfs_root);
    return true;
}

/* Workers keep these two from libpsm2: see transport/registry.c. */
static void warn_of_replaced_settings(const struct settings *settings)
{
    if (settings->cca_prescan)
        log_warn("fabric", "cca_prescan is left off, because libpsm2 crashes with it: lanes answer "
                           "each congestion mark as its packet is read");
    if (settings->path_rec == PATH_REC_UMAD)
        log_warn("fabric", "path_rec umad acts as none, because libpsm2 does not implement it: "
                           "lanes use hfi_sl and pkey. For the fabric's own paths, set opp");
}

bool fabric_start(const struct settings *settings, struct error *err)
{
    warn_of_replaced_settings(settings);
    snapshots_start(settings);
    if (!plan_sampling(settings, err) || !link_log_start(err) ||
        !(loop = loop_start("fabric", err)))
        return false;
    holders_start(loop);
    loop_run(loop, first_search);
    for (double end = clock_now() + PATIENCE; !all_read() && clock_now() < end;)
        clock_sleep(0.002);
    return true;
}

static void wind_down(void)
{
    timer_cancel(loop, &search_timer);
    for (size_t i = 0; i < watched_count; i++)
        sampler_retire(watched[i].sampler);
    double deadline = clock_now() + PATIENCE;
    while (watched_count)
        sampler_free(watched[--watched_count].sampler, deadline);
    holders_stop(deadline);
}

void fabric_stop(void)
{
    if (loop) {
        loop_run(loop, wind_down);
        loop_stop(loop);
        loop_free(loop);
    }
    rings_forget(NULL);
    neighbors_forget();
    snapshots_stop();
}

#include "server/transfers/destination/cleanup.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "server/control/control.h"
#include "server/exports/exports.h"
#include "storage/spool.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

struct cleanup {
    struct export_job job;
    const struct settings *settings;
    struct release_call call;
    struct callback callback;
    bool released;
};

static void release(struct job *job)
{
    struct cleanup *cleanup = (struct cleanup *)job;
    const struct release_call *call = &cleanup->call;
    cleanup->released =
        spool_release(cleanup->settings->state_dir, call->transfer, call->sweep, call->remove);
}

static void answer(struct export_job *job, const struct error *err)
{
    const struct cleanup *cleanup = (struct cleanup *)job;
    if (err)
        callback_error(cleanup->callback, err);
    else if (cleanup->released)
        callback_ok(cleanup->callback, json_object());
    else
        callback_fail(cleanup->callback, STATUS_BUSY, "a worker still holds the transfer's files");
}

static void discard(struct job *job)
{
    free(job);
}

/* Staged files are removed on their export's threads, since the export may hang. */
static void release_anywhere(const struct cleanup *wanted)
{
    char folder[PATH_MAX] = "", export[NAME_SIZE];
    struct error ignored;
    struct cleanup *cleanup = malloc(sizeof *cleanup);
    if (!cleanup) {
        callback_ok(wanted->callback, NULL);
        return;
    }
    *cleanup = *wanted;
    cleanup->job = (struct export_job){
        .job = {.run = release, .done = discard}, .answer = answer, .lengthy = true};
    int fd = spool_peek(wanted->settings->state_dir, wanted->call.transfer, "user");
    bool as_user = fd >= 0 && read_at(fd, cleanup->job.actor.user, NAME_SIZE - 1, 0) > 0;
    if (as_user)
        cleanup->job.actor.rights = RIGHTS_FOR_USER;
    close_fd(&fd);
    if (wanted->call.sweep)
        fd = spool_peek(wanted->settings->state_dir, wanted->call.transfer, "export");
    cleanup->call.sweep = fd >= 0 && read_at(fd, folder, sizeof folder - 1, 0) > 0 &&
                          exports_find_folder(folder, as_user, export, &ignored);
    close_fd(&fd);
    if (cleanup->call.sweep) {
        exports_submit(export, &cleanup->job);
        return;
    }
    release(&cleanup->job.job);
    answer(&cleanup->job, NULL);
    free(cleanup);
}

static void release_unused(void *settings, uint64_t transfer)
{
    log_info("transfers", "removing what the abandoned transfer %016" PRIx64 " left", transfer);
    release_anywhere(
        &(struct cleanup){.settings = settings, .call = {transfer, .sweep = true, .remove = true}});
}

/* With no transfer, it is for every spool that has expired. */
static void run_on_state_disk(struct job *job)
{
    const struct cleanup *cleanup = (struct cleanup *)job;
    const struct settings *settings = cleanup->settings;
    if (cleanup->call.transfer)
        release_anywhere(cleanup);
    else
        spools_find_unused(settings->state_dir, clock_wall() - settings->staging_timeout,
                           release_unused, (void *)settings);
}

void cleanup_release(const struct destination *destination, const struct release_call *call,
                     struct callback callback)
{
    struct cleanup *cleanup = malloc(sizeof *cleanup);
    if (!cleanup) {
        callback_ok(callback, NULL);
        return;
    }
    *cleanup = (struct cleanup){.job.job = {.run = run_on_state_disk, .done = discard},
                                .settings = destination->settings,
                                .call = *call,
                                .callback = callback};
    pool_submit(destination->state_disk, &cleanup->job.job);
}

static void expire(void *destination)
{
    cleanup_release(destination, &(struct release_call){0}, NO_CALLBACK);
    cleanup_schedule(destination);
}

void cleanup_schedule(struct destination *destination)
{
    timer_set(control_loop(), &destination->expiry,
              fmin(600, destination->settings->staging_timeout / 2), expire, destination);
}

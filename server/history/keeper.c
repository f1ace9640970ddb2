#include "server/history/keeper.h"

#include "base/clock.h"
#include "base/log.h"
#include "server/history/archive.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

enum {
    MOST_READINGS = 64,
    TRIM_EVERY = 1024, /* records */
};
static const double READ_SECONDS = 3, STOP_SECONDS = 2, RETRY_SECONDS = 1;

struct reading {
    struct window window;
    digest_fn *present;
    struct callback callback;
    double deadline;
    uint64_t id;
    struct reading *prev, *next;
};

struct keeper {
    struct archive archive;
    pthread_t thread;
    double step;

    pthread_mutex_t lock;
    pthread_cond_t work;
    struct recorder recorder;
    struct reading *readings; /* oldest first; whoever unlists one answers it */
    uint64_t last_id;
    double retry_at; /* after a write that failed; else 0 */
    bool stopping, abandoned;
};

struct recorder *keeper_lock(struct keeper *keeper)
{
    pthread_mutex_lock(&keeper->lock);
    return &keeper->recorder;
}

static bool has_work(const struct keeper *keeper)
{
    return keeper->stopping || keeper->readings ||
           (keeper->recorder.unwritten_count && clock_now() >= keeper->retry_at);
}

void keeper_unlock(struct keeper *keeper)
{
    if (has_work(keeper))
        pthread_cond_signal(&keeper->work);
    pthread_mutex_unlock(&keeper->lock);
}

/* ---- The thread. These hold the lock, but let go of it for the disk. ---- */

static void note_neighbor(void *arg, const struct span *span)
{
    struct keeper *keeper = arg;
    const struct step *step = (const struct step *)span;
    pthread_mutex_lock(&keeper->lock);
    if (step->neighbor.guid && !keeper->stopping)
        neighbor_restore(step->unit, step->port, &step->neighbor);
    pthread_mutex_unlock(&keeper->lock);
}

static void trim(struct keeper *keeper)
{
    int64_t ports = MAX(1, (int64_t)keeper->recorder.tracks.count);
    pthread_mutex_unlock(&keeper->lock);
    archive_trim(&keeper->archive,
                 ports * BYTES_PER_PORT - TRIM_EVERY * (int64_t)sizeof(struct step));
    pthread_mutex_lock(&keeper->lock);
}

static bool write_oldest(struct keeper *keeper)
{
    struct error err;
    struct record record = keeper->recorder.unwritten[0];
    pthread_mutex_unlock(&keeper->lock);
    bool written = archive_append(&keeper->archive, &record, &err);
    pthread_mutex_lock(&keeper->lock);
    if (written)
        recorder_drop_oldest(&keeper->recorder);
    else if (keeper->retry_at == 0)
        log_warn("fabric", "the history is kept in memory for now: %s", err.detail);
    keeper->retry_at = written ? 0 : clock_now() + RETRY_SECONDS;
    return written;
}

/* Only this thread moves records from memory to the files, so each is seen exactly once. */
static void answer_oldest(struct keeper *keeper)
{
    struct reading asked = *keeper->readings;
    struct digest digest = {.window = asked.window};
    enum record_kind kind = asked.window.job ? RECORD_STAY : RECORD_STEP;
    record_fn *add = asked.window.job ? digest_add_stay : digest_add_step;
    /* A record may have begun well before the window. */
    double from = asked.window.job ? 0 : asked.window.from - 2 * keeper->step;
    struct error err;
    pthread_mutex_unlock(&keeper->lock);
    bool ok = archive_read(&keeper->archive, kind, from, asked.window.to, add, &digest, &err);
    pthread_mutex_lock(&keeper->lock);
    struct reading *reading = keeper->readings;
    if (reading && reading->id == asked.id) {
        recorder_visit(&keeper->recorder, kind, add, &digest);
        DL_DELETE(keeper->readings, reading);
        free(reading);
        pthread_mutex_unlock(&keeper->lock);
        if (ok)
            callback_ok(asked.callback, digest.short_of_memory ? NULL : asked.present(&digest));
        else
            callback_error(asked.callback, &err);
        pthread_mutex_lock(&keeper->lock);
    }
    digest_free(&digest);
}

static void *run(void *arg)
{
    struct keeper *keeper = arg;
    struct error ignored; /* a reading meets the same fault, and reports it */
    pthread_setname_np(pthread_self(), "keeper");
    archive_read(&keeper->archive, RECORD_STEP, 0, INFINITY, note_neighbor, keeper, &ignored);
    pthread_mutex_lock(&keeper->lock);
    double trim_at = clock_now() + keeper->step; /* by then, the ports have been counted */
    for (unsigned written = 0; !keeper->stopping;) {
        if (!has_work(keeper)) {
            pthread_cond_wait(&keeper->work, &keeper->lock);
        } else if (keeper->readings) {
            answer_oldest(keeper);
        } else if (written == TRIM_EVERY || clock_now() > trim_at) {
            trim(keeper);
            written = 0;
            trim_at = clock_now() + 10 * keeper->step;
        } else {
            written += write_oldest(keeper);
        }
    }
    while (keeper->recorder.unwritten_count && !keeper->abandoned && write_oldest(keeper))
        continue;
    pthread_mutex_unlock(&keeper->lock);
    return NULL;
}

/* ---- The other threads ---- */

void keeper_read(struct keeper *keeper, struct window window, digest_fn *present,
                 struct callback callback)
{
    struct reading *reading = malloc(sizeof *reading), *each;
    if (!reading) {
        callback_ok(callback, NULL);
        return;
    }
    size_t count;
    keeper_lock(keeper);
    *reading = (struct reading){window, present, callback, clock_now() + READ_SECONDS,
                                .id = ++keeper->last_id};
    DL_COUNT(keeper->readings, each, count);
    if (count < MOST_READINGS)
        DL_APPEND(keeper->readings, reading);
    keeper_unlock(keeper);
    if (count < MOST_READINGS)
        return;
    free(reading);
    callback_fail(callback, STATUS_BUSY, "%d readings of the history wait already", MOST_READINGS);
}

static void fail_readings(struct keeper *keeper, double until, const struct error *err)
{
    struct reading *late = NULL, *reading, *after;
    keeper_lock(keeper);
    while ((reading = keeper->readings) && reading->deadline <= until) {
        DL_DELETE(keeper->readings, reading);
        LL_PREPEND(late, reading);
    }
    keeper_unlock(keeper);
    LL_FOREACH_SAFE(late, reading, after) {
        callback_error(reading->callback, err);
        free(reading);
    }
}

void keeper_tend(struct keeper *keeper)
{
    static const struct error hung = {STATUS_TIMEOUT, "the disk of its state_dir does not answer"};
    fail_readings(keeper, clock_now(), &hung);
}

struct keeper *keeper_start(const char *state_dir, struct recorder recorder, struct error *err)
{
    struct keeper *keeper = malloc(sizeof *keeper);
    if (!keeper) {
        fail_memory(err);
        return NULL;
    }
    *keeper = (struct keeper){.archive.keep = recorder.keep,
                              .step = recorder.step,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .work = PTHREAD_COND_INITIALIZER,
                              .recorder = recorder};
    snprintf(keeper->archive.folder, sizeof keeper->archive.folder, "%s/history", state_dir);
    errno = pthread_create(&keeper->thread, NULL, run, keeper);
    if (!errno)
        return keeper;
    error_set_errno(err, "cannot start the history's thread");
    free(keeper);
    return NULL;
}

void keeper_stop(struct keeper *keeper)
{
    fail_readings(keeper, INFINITY, &(struct error){STATUS_STOPPING, "the gateway is stopping"});
    recorder_flush(keeper_lock(keeper));
    keeper->stopping = true;
    keeper_unlock(keeper);
    struct timespec until = clock_timespec(clock_wall() + STOP_SECONDS);
    if (!pthread_timedjoin_np(keeper->thread, NULL, &until)) {
        recorder_free(&keeper->recorder);
        free(keeper);
        return;
    }
    keeper_lock(keeper);
    keeper->abandoned = true;
    keeper_unlock(keeper);
    pthread_detach(keeper->thread);
}

/* Feeds the recorder with each sample, and with the jobs that hold contexts or have a mark. */
#include "server/history/history.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/loop.h"
#include "server/fabric/describe.h"
#include "server/fabric/holders.h"
#include "server/jobs/jobs.h"
#include "server/lanes/lanes.h"

#include <math.h>
#include <string.h>

enum {
    FINE_STEPS = 12, /* of history_step, in a stored one */
    DAY = 86400,
    WEEK_POINTS = 336,
};
/* Between searches of /proc: at least, after the contexts have changed; at most, while any is
 * taken. */
static const double SEARCH_PAUSE_SAMPLES = 2, SEARCH_SECONDS = 30;

static struct history {
    const struct settings *settings;
    struct keeper *keeper; /* NULL if none is kept */
    struct loop *loop;

    /* The loop's own. */
    struct timer ticker;
    double ticked_at;
    int64_t taken;     /* contexts, at the last tick */
    double changed_at; /* the tick before that count last changed */
    double searched_at;
} instance;

const struct settings *history_settings(void)
{
    return instance.settings;
}

static void sampled(void *arg, const struct snapshot *snapshot, const struct unit *unit)
{
    struct history *history = arg;
    struct lane_stats lanes = lanes_stats();
    recorder_sample(keeper_lock(history->keeper), snapshot, unit,
                    lanes.bytes_sent + lanes.bytes_received);
    keeper_unlock(history->keeper);
}

/* An active unit that does not count its contexts may have holders at any time. */
static int64_t contexts_taken(const struct snapshot *snapshot)
{
    int64_t taken = 0;
    for (size_t i = 0; i < snapshot->unit_count; i++) {
        const struct unit *unit = snapshot->units[i];
        bool counted = unit->contexts != UNKNOWN && unit->free_contexts != UNKNOWN;
        taken +=
            counted ? unit->contexts - unit->free_contexts : unit->active && *unit->device_node;
    }
    return taken;
}

/* A search costs a system call for each descriptor on the node, so an idle node makes none. */
static void search_if_due(struct history *history, int64_t taken, double now)
{
    if (taken != history->taken)
        history->changed_at = history->ticked_at;
    bool changed = taken != history->taken || history->searched_at <= history->changed_at;
    double pause =
        changed ? SEARCH_PAUSE_SAMPLES * history->settings->sample_interval : SEARCH_SECONDS;
    history->taken = taken;
    if (taken && fabs(now - history->searched_at) >= pause) {
        history->searched_at = now;
        holders_refresh();
    }
}

struct sighting {
    uint32_t jobs[MOST_STAYS];
    size_t count;
};

static void note_holder(void *arg, int64_t job)
{
    struct sighting *sighting = arg;
    for (size_t i = 0; i < sighting->count; i++)
        if (sighting->jobs[i] == job)
            return;
    if (sighting->count < MOST_STAYS && job <= UINT32_MAX)
        sighting->jobs[sighting->count++] = (uint32_t)job;
}

static void record_marks(struct recorder *recorder, const json_t *marks, double now)
{
    for (size_t i = 0; i < json_array_size(marks); i++) {
        const json_t *mark = json_array_get(marks, i);
        int64_t job;
        double since;
        if (parse_int(text_at(mark, "job"), &job) && job > 0 && job <= UINT32_MAX &&
            clock_parse(text_at(mark, "since"), &since))
            recorder_see_job(recorder, (uint32_t)job, false, fmin(since, now), now);
    }
}

static void record_jobs(struct history *history, double now)
{
    struct sighting holders = {0};
    double found_at = history->taken ? holders_jobs(note_holder, &holders) : now;
    json_t *marks = jobs_describe();
    struct recorder *recorder = keeper_lock(history->keeper);
    record_marks(recorder, marks, now);
    json_decref(marks);
    /* Until a search has seen the latest change, the stays that are open go on and none begins. */
    bool current = found_at > history->changed_at;
    for (size_t i = 0; i < recorder->stays.count && !current; i++)
        recorder->stays.items[i].seen |= recorder->stays.items[i].stay.held_contexts;
    double since = found_at - history->changed_at < SEARCH_SECONDS ? history->changed_at : found_at;
    for (size_t i = 0; i < holders.count && current; i++)
        recorder_see_job(recorder, holders.jobs[i], true, since, now);
    recorder_end_jobs(recorder, history->taken ? history->changed_at : history->ticked_at);
    keeper_unlock(history->keeper);
}

static void tick(void *arg)
{
    struct history *history = arg;
    double now = clock_wall();
    const struct snapshot *snapshot = fabric_snapshot();
    search_if_due(history, contexts_taken(snapshot), now);
    record_jobs(history, now);
    struct recorder *recorder = keeper_lock(history->keeper);
    for (size_t i = 0; i < MOST_LOST_UNITS; i++)
        if (*snapshot->lost[i].name)
            recorder_miss_unit(recorder, snapshot->lost[i].name);
    keeper_unlock(history->keeper);
    snapshot_release(snapshot);
    keeper_tend(history->keeper);
    history->ticked_at = now;
    timer_set(history->loop, &history->ticker, fmin(history->settings->sample_interval, 1), tick,
              history);
}

static void start_ticking(void)
{
    instance.ticked_at = clock_wall();
    tick(&instance);
}

bool history_start(const struct settings *settings, struct error *err)
{
    struct history *history = &instance;
    double keep = settings->history_days * DAY;
    history->settings = settings;
    if (keep == 0)
        return true;
    struct recorder recorder = {
        .interval = settings->sample_interval,
        .keep = keep,
        .step = fmax(FINE_STEPS * settings->history_step, recorder_least_step(keep))};
    history->keeper = keeper_start(settings->state_dir, recorder, err);
    history->loop = history->keeper ? loop_start("history", err) : NULL;
    if (!history->loop)
        return false;
    fabric_observe((struct observer){sampled, history});
    loop_run(history->loop, start_ticking);
    return true;
}

void history_stop(void)
{
    fabric_observe((struct observer){0});
    if (instance.loop) {
        loop_stop(instance.loop);
        loop_free(instance.loop);
    }
    if (instance.keeper)
        keeper_stop(instance.keeper);
}

void history_read(struct window window, digest_fn *present, struct callback callback)
{
    if (instance.keeper)
        keeper_read(instance.keeper, window, present, callback);
    else
        callback_fail(callback, STATUS_UNAVAILABLE, "it keeps no history: history_days is 0");
}

static json_t *present_week(const struct digest *digest)
{
    const struct window *window = &digest->window;
    double step = (window->to - window->from) / window->points;
    json_t *times = json_array(), *series = json_object(), *peaks = json_object();
    for (size_t i = 0; i < window->points; i++)
        json_array_append_new(times, json_measure(window->from + (double)i * step));
    for (enum port_rate rate = 0; rate < RATE_COUNT; rate++) {
        set_per_second(series, port_rate_names[rate], digest_series(digest, rate, false));
        set_per_second(peaks, port_rate_names[rate], digest_series(digest, rate, true));
    }
    return json_pack("{so si sb sf so so so}", "unit", json_bytes(window->unit), "port",
                     window->port, "simulated", strcmp(instance.settings->sysfs_root, "/sys") != 0,
                     "step_seconds", step, "times", times, "series", series, "peaks", peaks);
}

void history_week(const char *unit, int port, struct callback callback)
{
    double step = 7.0 * DAY / WEEK_POINTS, end = ceil(clock_wall() / step) * step;
    struct window window = {.from = end - 7 * DAY, .to = end, .points = WEEK_POINTS, .port = port};
    COPY_TEXT(window.unit, unit);
    history_read(window, present_week, callback);
}

/* Turning what the legs say into the transfer's record. */
#include "base/clock.h"
#include "base/fields.h"
#include "server/transfers/record.h"
#include "server/transfers/run.h"
#include "worker/messages/messages.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define RATE_MEMORY_SECONDS 2.0

struct counts target_counts(const struct run *run, const struct target *target)
{
    struct counts sum = {0};
    const struct part *first = &run->parts[target - run->targets];
    for (const struct part *part = first; part < first + run->stripes; part++) {
        sum.bytes += int_at(part->progress, "bytes_done");
        sum.files += int_at(part->progress, "files_done");
        sum.skipped += int_at(part->progress, "files_skipped");
        sum.failed += int_at(part->progress, "files_failed");
    }
    return sum;
}

void target_report(const struct target *target, const struct counts *counts)
{
    record_put_int(target->record, "bytes_done", counts->bytes);
    record_put_int(target->record, "files_done", counts->files);
    record_put_int(target->record, "files_skipped", counts->skipped);
    record_put_int(target->record, "files_failed", counts->failed);
}

void run_report_whole(struct run *run, const struct target *target, const struct counts *counts)
{
    if (!json_is_integer(json_object_get(run->record, "files_total"))) {
        record_put_int(run->record, "bytes_total", counts->bytes);
        record_put_int(run->record, "files_total", counts->files);
    }
    if (!*text_at(run->record, "transport"))
        record_put_text(run->record, "transport", text_at(target->record, "transport"));
}

static void take_notes(const struct part *part, const json_t *news)
{
    const struct run *run = part->run;
    size_t index;
    json_t *message;
    json_array_foreach(json_object_get(news, "notes"), index, message) {
        bool skipped = !strcmp(text_at(message, "kind"), "skipped");
        json_t *list = json_object_get(run->record, skipped ? "skipped" : "errors");
        if (json_array_size(list) >= MOST_NOTES || (skipped && run->reporter != part->target))
            continue;
        json_t *note = json_pack("{ss?}", "node", skipped ? NULL : part->target->node);
        json_object_update(note, json_object_get(message, "note"));
        json_array_append_new(list, note);
    }
}

static void add_growth(json_t *record, const char *key, const json_t *before, const json_t *now)
{
    record_put_int(record, key, int_at(record, key) + int_at(now, key) - int_at(before, key));
}

static void add_seconds(json_t *spent, const json_t *before, const json_t *now)
{
    static const char *const stages[] = {"source_disk", "transport", "destination_disk",
                                         "throttle"};
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        double more = json_number_value(json_array_get(json_object_get(now, "seconds"), i)) -
                      json_number_value(json_array_get(json_object_get(before, "seconds"), i));
        record_put(spent, stages[i],
                   json_real(round((number_at(spent, stages[i]) + more) * 1e6) / 1e6));
    }
}

/* What a worker sent after its last report is lost with it, until the next finds it arrived. */
static void count_unreported(const struct run *run, const struct target *target)
{
    int64_t least = 0;
    const struct part *first = &run->parts[target - run->targets];
    for (const struct part *part = first; part < first + run->stripes; part++)
        least += int_at(part->progress, "bytes_found") + int_at(part->progress, "bytes_sent");
    if (least > int_at(run->record, "bytes_sent"))
        record_put_int(run->record, "bytes_sent", least);
}

static void take_progress(struct part *part, json_t *progress)
{
    struct run *run = part->run;
    struct target *target = part->target;
    json_t *before = part->progress;
    add_growth(run->record, "chunks_resent", before, progress);
    if (!part->via)
        add_growth(run->record, "bytes_sent", before, progress);
    /* The legs run side by side, so one of them stands for the clock. */
    if (run->count > 1 ? target == *run->order : part == run->parts)
        add_seconds(json_object_get(run->record, "time_spent"), before, progress);
    if (json_object_get(progress, "bytes_total")) {
        record_put_int(run->record, "bytes_total", int_at(progress, "bytes_total"));
        record_put_int(run->record, "files_total", int_at(progress, "files_total"));
    }
    if (int_at(progress, "bytes_done") != int_at(before, "bytes_done") ||
        int_at(progress, "files_done") != int_at(before, "files_done")) {
        target->moved_at = clock_now();
        run->suspects_source = false;
    }
    part->progress = json_incref(progress);
    json_decref(before);
    if (!part->via)
        count_unreported(run, target);

    /* A new attempt counts from nothing as it finds what is there. Users see the furthest. */
    struct counts now = target_counts(run, target);
    if (now.bytes > target->best.bytes || now.files > target->best.files)
        target->failing_since = target->failures = part->waits = 0;
    now.bytes = MAX(now.bytes, target->best.bytes);
    now.files = MAX(now.files, target->best.files);
    target->best = now;
    target_report(target, &now);
}

static void take_lane(const struct part *part, const json_t *news)
{
    struct run *run = part->run;
    const char *transport = text_at(news, "transport");
    record_put_text(part->target->record, "transport", transport);
    if (*text_at(news, "fallback"))
        json_object_set(run->record, "fallback", json_object_get(news, "fallback"));
    if (!part->via) {
        run->rails |= 1U << (run->stripes > 1 || run->striped ? int_at(news, "rail") & 31 : 0);
        record_put_text(run->record, "transport", transport);
        record_put_int(run->record, "lanes", __builtin_popcount(run->rails));
    }
}

void report_news(struct part *part, const json_t *news)
{
    struct target *target = part->target;
    json_t *progress = json_object_get(news, "progress");
    if (bool_at(news, "accepted") && part->accepted_at == 0) {
        part->accepted_at = clock_now();
        target->feed_begun = true;
        take_lane(part, news);
    }
    if (bool_at(news, "accepted") || *text_at(news, "waiting"))
        COPY_TEXT(target->waiting, text_at(news, "waiting"));
    if (progress)
        take_progress(part, progress);
    take_notes(part, news);
}

void run_report(struct run *run)
{
    const json_t *destinations = json_object_get(run->record, "destinations"), *entry;
    double count = (double)json_array_size(destinations), bytes = 0;
    int64_t files = 0, skipped = 0, failed = 0, attempts = 0;
    size_t index;
    json_array_foreach(destinations, index, entry) {
        bytes += (double)int_at(entry, "bytes_done");
        files += int_at(entry, "files_done");
        skipped += int_at(entry, "files_skipped");
        failed += int_at(entry, "files_failed");
        attempts = MAX(attempts, int_at(entry, "attempts"));
    }
    record_put_int(run->record, "bytes_done", (int64_t)(bytes / count));
    record_put_int(run->record, "files_done", (int64_t)((double)files / count));
    record_put_int(run->record, "files_skipped", (int64_t)((double)skipped / count));
    record_put_int(run->record, "files_failed", failed);
    record_put_int(run->record, "attempts", attempts);

    const char *waiting = "";
    bool congested = false;
    for (size_t i = 0; i < run->count && !*waiting; i++)
        waiting = run->order[i]->waiting;
    for (size_t i = 0; i < run->part_count; i++)
        congested |= run->parts[i].leg && bool_at(run->parts[i].progress, "congested");
    record_put_text(run->record, "waiting", waiting);
    record_put(run->record, "congested", json_boolean(congested));
}

/* The mean over the run at first, and then one that forgets. */
static double smooth(struct run *run, const char *key, double grown, double seconds)
{
    double age = clock_now() - run->sample.started_at;
    double weight = fmin(1, seconds / fmin(age, RATE_MEMORY_SECONDS));
    double rate = (1 - weight) * number_at(run->record, key) + weight * grown / seconds;
    record_put(run->record, key, json_real(floor(rate * 10) / 10));
    return rate;
}

void run_report_rates(struct run *run)
{
    const json_t *total = json_object_get(run->record, "bytes_total");
    double now = clock_now(), bytes = (double)int_at(run->record, "bytes_done");
    double files = (double)int_at(run->record, "files_done"), seconds = now - run->sample.at;
    if (run->sample.at == 0) {
        run->sample.started_at = now;
    } else {
        double rate = smooth(run, "bytes_per_second", fmax(0, bytes - run->sample.bytes), seconds);
        smooth(run, "files_per_second", fmax(0, files - run->sample.files), seconds);
        record_put(run->record, "seconds_left",
                   json_is_integer(total) && rate >= 1
                       ? json_real(ceil(fmax(0, json_number_value(total) - bytes) / rate))
                       : json_null());
    }
    run->sample.at = now;
    run->sample.bytes = bytes;
    run->sample.files = files;
}

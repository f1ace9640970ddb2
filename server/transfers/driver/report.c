/* Turning what the senders say into what the transfer shows. */
#include "base/clock.h"
#include "server/transfers/driver/changes.h"
#include "server/transfers/driver/run.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#define RATE_MEMORY_SECONDS 2.0

static void add_counts(struct file_counts *sum, const struct file_counts *more)
{
    sum->bytes += more->bytes;
    sum->files += more->files;
    sum->skipped += more->skipped;
    sum->failed += more->failed;
    sum->bytes_skipped += more->bytes_skipped;
}

struct file_counts target_counts(const struct run *run, const struct target *target)
{
    struct file_counts sum = {0};
    for (unsigned stripe = 0; stripe < run->stripes; stripe++)
        add_counts(&sum, &run->attempts[target - run->targets + stripe].progress.done);
    return sum;
}

static bool has_error(const struct transfer *transfer, const char *node, const char *path)
{
    for (size_t i = 0; i < transfer->errors.count; i++) {
        const struct note *note = &transfer->errors.items[i];
        if (note->node && note->path && path && !strcmp(note->node, node) &&
            !strcmp(note->path, path))
            return true;
    }
    return false;
}

static void take_note(const struct attempt *attempt, const struct file_note *note)
{
    const struct run *run = attempt->run;
    struct transfer *transfer = run->transfer;
    const char *own = attempt->target->result->node, *path = note->about.path;
    const char *node =
        (note->at_source ? target_source(attempt->target) : &attempt->target->look)->node;
    /* Every target meets the same special files and faults of one source. */
    bool reports = run->locations.gathers || run->reporter == attempt->target;
    if (path && !strcmp(path, ".") && *run->locations.source.path)
        path = basename(run->locations.source.path);
    if (note->kind == NOTE_SKIPPED && transfer->skipped.count < MOST_NOTES && reports)
        notes_add(&transfer->skipped, run->locations.gathers ? own : NULL, path,
                  &note->about.error);
    if (note->kind != NOTE_ERROR || transfer->errors.count >= MOST_NOTES ||
        (note->at_source && has_error(transfer, node, path)))
        return;
    struct note *added = notes_add(&transfer->errors, node, path, &note->about.error);
    if (added && strcmp(node, own))
        string_set(&added->target, own);
}

static void add_growth(const struct attempt *attempt, const struct progress *now)
{
    struct run *run = attempt->run;
    const struct progress *before = &attempt->progress;
    struct transfer *transfer = run->transfer;
    run->sample.bytes_found += (double)(now->bytes_found - before->bytes_found) /
                               (run->locations.gathers ? 1 : (double)run->count);
    transfer->chunks_resent += now->chunks_resent - before->chunks_resent;
    if (!attempt->via)
        transfer->bytes_sent += now->bytes_sent - before->bytes_sent;
    /* The attempts run side by side, so only the first one's time is counted. */
    bool first = run->count > 1 ? attempt->target == *run->order : attempt == run->attempts;
    for (int stage = 0; first && stage < WAIT_STAGES; stage++) {
        double *spent = &transfer->time_spent.seconds[stage];
        *spent =
            fmax(0, round((*spent + now->seconds[stage] - before->seconds[stage]) * 1e6) / 1e6);
    }
    attempt->target->result->deleted += now->deleted - before->deleted;
    attempt->target->result->differences += now->differences - before->differences;
    if (now->bytes_total >= 0 && !run->locations.gathers) {
        transfer->bytes_total = now->bytes_total;
        transfer->files_total = now->files_total;
    }
}

static void add_warnings(const struct attempt *attempt, const struct progress *now)
{
    const struct progress *before = &attempt->progress;
    for (size_t i = 0; i < now->warnings.count; i++) {
        const struct copy_warning *seen = &now->warnings.items[i];
        struct copy_warning *sum =
            transfer_warning(attempt->run->transfer, seen->code, seen->detail);
        int64_t counted = 0;
        for (size_t k = 0; k < before->warnings.count; k++)
            if (!strcmp(before->warnings.items[k].code, seen->code))
                counted = before->warnings.items[k].count;
        if (sum)
            sum->count += MAX(0, seen->count - counted);
    }
}

static void take_progress(struct attempt *attempt, struct progress *progress)
{
    struct run *run = attempt->run;
    struct target *target = attempt->target;
    struct progress before = attempt->progress;
    add_growth(attempt, progress);
    add_warnings(attempt, progress);
    if (progress->done.bytes != before.done.bytes || progress->done.files != before.done.files) {
        target->moved_at = clock_now();
        run->suspects_source = false;
    }
    attempt->progress = *progress;
    *progress = before;

    /* What a worker sent after its last report is lost with it, until the next finds it arrived. */
    int64_t sent = 0;
    for (unsigned stripe = 0; !attempt->via && stripe < run->stripes; stripe++) {
        const struct progress *other = &run->attempts[target - run->targets + stripe].progress;
        sent += other->bytes_found + other->bytes_sent;
    }
    run->transfer->bytes_sent = MAX(run->transfer->bytes_sent, sent);

    /* A new attempt counts from nothing as it finds what is there. Users see the furthest. */
    struct file_counts now = target_counts(run, target);
    if (now.bytes > target->best.bytes || now.files > target->best.files) {
        target->failures = (struct failures){0};
        attempt->waits = 0;
    }
    now.bytes = MAX(now.bytes, target->best.bytes);
    now.files = MAX(now.files, target->best.files);
    target->result->done = target->best = now;
}

static bool has_used_a_lane(const struct transfer *transfer)
{
    for (size_t i = 0; i < transfer->destinations.count; i++)
        if (transfer->destinations.items[i].transport)
            return true;
    return transfer->transport;
}

static void take_encryption(const struct attempt *attempt, const struct attempt_status *status)
{
    struct transfer *transfer = attempt->run->transfer;
    const struct target *target = attempt->target;
    const char *why_clear = status->why_clear;
    char too_old[NAME_SIZE + 32];
    transfer->encrypted = status->encrypted && (transfer->encrypted || !has_used_a_lane(transfer));
    /* A sender of the first release gives no reason. */
    if (!why_clear && !status->encrypted && target->look.facts->encrypts_ip && status->transport &&
        !text_starts(status->transport, "psm2/")) {
        snprintf(too_old, sizeof too_old, "%s is too old to encrypt lanes", target->result->via);
        why_clear = too_old;
    }
    struct copy_warning *warning =
        why_clear ? transfer_warning(transfer, "not_encrypted", why_clear) : NULL;
    if (warning)
        warning->count++;
}

static void take_lane(const struct attempt *attempt, const struct attempt_status *status)
{
    struct run *run = attempt->run;
    const char *transport = status->transport ? status->transport : "";
    const char *fallback = status->fallback ? status->fallback : "";
    take_encryption(attempt, status);
    string_set(&attempt->target->result->transport, transport);
    /* It is cleared when the work has moved back, which one attempt of several does not show. */
    if (*fallback || run->attempt_count == 1)
        string_set(&run->transfer->fallback, fallback);
    if (!attempt->via) {
        run->rails |= 1U << (run->stripes > 1 || run->striped ? status->rail : 0);
        string_set(&run->transfer->transport, transport);
        run->transfer->lanes = __builtin_popcount(run->rails);
    }
}

void report_status(struct attempt *attempt, struct attempt_status *status)
{
    struct target *target = attempt->target;
    if (status->accepted && attempt->accepted_at == 0) {
        attempt->accepted_at = target->moved_at = clock_now();
        target->feed_begun = true;
        take_lane(attempt, status);
    }
    if (status->accepted)
        take_progress(attempt, &status->progress);
    /* The last failure stays the reason until this attempt has got further, or outlasts a stall. */
    bool recovered = !target->failures.count ||
                     clock_now() - attempt->accepted_at > 2 * attempt->run->settings->stall_timeout;
    if (status->waiting || (status->accepted && recovered))
        COPY_TEXT(target->waiting, status->waiting ? status->waiting : "");
    for (size_t i = 0; i < status->notes.count; i++)
        take_note(attempt, &status->notes.items[i]);
    changes_store(attempt->run->transfer, target->result, &status->changes);
}

/* A gather's totals are known once each of its sources has been counted, or has ended. */
static void add_up_totals(const struct run *run)
{
    struct transfer *transfer = run->transfer;
    int64_t bytes = transfer->done.bytes, files = transfer->done.files;
    for (size_t i = 0; i < run->count; i++) {
        const struct result *result = run->targets[i].result;
        const struct progress *progress = &run->attempts[i].progress;
        if (result->state != RUNNING)
            continue;
        if (!run->attempts[i].id || run->attempts[i].accepted_at == 0 || progress->bytes_total < 0)
            return;
        bytes += progress->bytes_total - result->done.bytes;
        files += progress->files_total - result->done.files;
    }
    transfer->bytes_total = bytes;
    transfer->files_total = files;
}

/* The copies of a broadcast give their mean. What is gathered or removed adds up. */
static void add_up_results(const struct run *run)
{
    struct transfer *transfer = run->transfer;
    struct file_counts sum = {0};
    double bytes = 0, skipped = 0; /* thousands of huge sparse files could overflow a sum */
    int64_t copies = 0;
    transfer->attempts = transfer->deleted = transfer->differences = 0;
    for (size_t i = 0; i < transfer->destinations.count; i++) {
        const struct result *result = &transfer->destinations.items[i];
        struct file_counts done = result->done;
        transfer->attempts = MAX(transfer->attempts, result->attempts);
        if (result->shared_with || result->state == SKIPPED)
            continue;
        copies++;
        bytes += (double)done.bytes;
        skipped += (double)done.bytes_skipped;
        done.bytes = done.bytes_skipped = 0;
        add_counts(&sum, &done);
        transfer->deleted += result->deleted;
        transfer->differences += result->differences;
    }
    copies = *run->locations.source_node ? MAX(1, copies) : 1;
    transfer->done = (struct file_counts){(int64_t)fmin(bytes / (double)copies, 0x1p62),
                                          sum.files / copies, sum.skipped / copies, sum.failed,
                                          (int64_t)fmin(skipped / (double)copies, 0x1p62)};
}

void run_report(struct run *run)
{
    struct transfer *transfer = run->transfer;
    add_up_results(run);
    if (run->locations.gathers && run->attempts)
        add_up_totals(run);
    const char *waiting = "";
    for (size_t i = 0; i < run->count && !*waiting; i++)
        waiting = run->order[i]->waiting;
    string_set(&transfer->waiting, waiting);
    transfer->congested = false;
    for (size_t i = 0; run->attempts && i < run->attempt_count; i++)
        transfer->congested |= run->attempts[i].id && run->attempts[i].progress.congested;
}

/* The mean over the run at first, and then a moving one. */
static double smooth(const struct run *run, double rate, double grown, double seconds)
{
    double age = clock_now() - run->sample.started_at;
    double weight = fmin(1, seconds / fmin(age, RATE_MEMORY_SECONDS));
    return floor(((1 - weight) * fmax(0, rate) + weight * fmax(0, grown) / seconds) * 10) / 10;
}

void run_report_rates(struct run *run)
{
    struct transfer *transfer = run->transfer;
    run_report(run);
    double now = clock_now(), seconds = now - run->sample.at;
    double bytes = (double)transfer_bytes_moved(transfer), files = (double)transfer->done.files;
    if (run->sample.at == 0) {
        run->sample.started_at = now;
    } else {
        double sent = bytes - run->sample.bytes - run->sample.bytes_found;
        double rate = smooth(run, transfer->bytes_per_second, sent, seconds);
        transfer->bytes_per_second = rate;
        transfer->files_per_second =
            smooth(run, transfer->files_per_second, files - run->sample.files, seconds);
        transfer->seconds_left =
            transfer->bytes_total >= 0 && rate >= 1
                ? ceil(fmax(0, (double)(transfer->bytes_total - transfer->done.bytes)) / rate)
                : -1;
    }
    run->sample.at = now;
    run->sample.bytes = bytes;
    run->sample.files = files;
    run->sample.bytes_found = 0;
}

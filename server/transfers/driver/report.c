/* Turning what the senders say into what the transfer shows. */
#include "base/clock.h"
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
}

struct file_counts target_counts(const struct run *run, const struct target *target)
{
    struct file_counts sum = {0};
    for (unsigned stripe = 0; stripe < run->stripes; stripe++)
        add_counts(&sum, &run->attempts[target - run->targets + stripe].progress.done);
    return sum;
}

static void take_note(const struct attempt *attempt, const struct file_note *note)
{
    struct transfer *transfer = attempt->run->transfer;
    if (note->kind == NOTE_ERROR && transfer->errors.count < MOST_NOTES)
        notes_add(&transfer->errors, attempt->target->result->node, note->about.path,
                  &note->about.error);
    if (note->kind == NOTE_SKIPPED && transfer->skipped.count < MOST_NOTES &&
        attempt->run->reporter == attempt->target)
        notes_add(&transfer->skipped, NULL, note->about.path, &note->about.error);
}

static void add_growth(const struct attempt *attempt, const struct progress *now)
{
    const struct run *run = attempt->run;
    const struct progress *before = &attempt->progress;
    struct transfer *transfer = run->transfer;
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
    if (now->bytes_total >= 0) {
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

static void take_encryption(struct transfer *transfer, const struct attempt_status *status)
{
    transfer->encrypted = status->encrypted && (transfer->encrypted || !has_used_a_lane(transfer));
    struct copy_warning *warning =
        status->why_clear ? transfer_warning(transfer, "not_encrypted", status->why_clear) : NULL;
    if (warning)
        warning->count++;
}

static void take_lane(const struct attempt *attempt, const struct attempt_status *status)
{
    struct run *run = attempt->run;
    const char *transport = status->transport ? status->transport : "";
    const char *fallback = status->fallback ? status->fallback : "";
    take_encryption(run->transfer, status);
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
        attempt->accepted_at = clock_now();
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
}

void run_report(struct run *run)
{
    struct transfer *transfer = run->transfer;
    int64_t count = 0;
    struct file_counts sum = {0};
    double bytes = 0; /* thousands of huge sparse files could overflow the sum */
    transfer->attempts = 0;
    for (size_t i = 0; i < transfer->destinations.count; i++) {
        struct file_counts done = transfer->destinations.items[i].done;
        transfer->attempts = MAX(transfer->attempts, transfer->destinations.items[i].attempts);
        if (transfer->destinations.items[i].shared_with)
            continue;
        count++;
        bytes += (double)done.bytes;
        done.bytes = 0;
        add_counts(&sum, &done);
    }
    count = MAX(1, count);
    transfer->done = (struct file_counts){(int64_t)(bytes / (double)count), sum.files / count,
                                          sum.skipped / count, sum.failed};

    const char *waiting = "";
    for (size_t i = 0; i < run->count && !*waiting; i++)
        waiting = run->order[i]->waiting;
    string_set(&transfer->waiting, waiting);
    transfer->congested = false;
    for (size_t i = 0; i < run->attempt_count; i++)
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
    double bytes = (double)transfer->done.bytes, files = (double)transfer->done.files;
    if (run->sample.at == 0) {
        run->sample.started_at = now;
    } else {
        double rate = smooth(run, transfer->bytes_per_second, bytes - run->sample.bytes, seconds);
        transfer->bytes_per_second = rate;
        transfer->files_per_second =
            smooth(run, transfer->files_per_second, files - run->sample.files, seconds);
        transfer->seconds_left = transfer->bytes_total >= 0 && rate >= 1
                                     ? ceil(fmax(0, (double)transfer->bytes_total - bytes) / rate)
                                     : -1;
    }
    run->sample.at = now;
    run->sample.bytes = bytes;
    run->sample.files = files;
}

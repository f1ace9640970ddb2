/* A sender's course from start to end, its pacing, and its accounts. */
#include "worker/sender.h"

#include "base/fields.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

enum {
    MOST_HELD = 2,
    MOST_WAITING_FILES = 256,
    CENSUS_STEP = 2048
};
#define CENSUS_AFTER_SECONDS 0.5

static void spend(struct slot *slot, enum wait_stage stage)
{
    sender_of(slot)->slot_seconds[stage] += slot->worker->now - slot->since;
    slot->since = slot->worker->now;
}

static bool goes_on(struct slot *slot)
{
    if (!slot->stream->ending)
        return true;
    slot_release(slot);
    return false;
}

void sender_work(struct slot *slot, struct job_group *group, void (*work)(struct task *),
                 void (*then)(struct task *))
{
    slot->err.code = STATUS_OK;
    task_start(&slot->task, slot->stream, group, work, then);
}

bool sender_worked(struct slot *slot)
{
    spend(slot, WAIT_SOURCE);
    slot->err_is_own = true;
    if (slot->err.code == STATUS_UNAVAILABLE)
        stream_end(slot->stream, &slot->err);
    return goes_on(slot);
}

bool sender_replied(struct slot *slot, const struct frame *reply, const uint8_t *payload)
{
    struct sender *sender = sender_of(slot);
    double busy = fmin(reply->busy_us / 1e6, sender->stream.worker->now - slot->since);
    sender->slot_seconds[WAIT_DESTINATION] += busy;
    slot->since += busy;
    spend(slot, WAIT_TRANSPORT);
    sender->resent += slot->resends;
    sender->bytes_sent += (uint64_t)slot->resends * slot->content;
    sender->stream.worker->bytes_sent += (uint64_t)slot->resends * slot->content;
    slot->content = 0;
    slot->err_is_own = false;
    slot->err.code = STATUS_OK;
    if (reply->span && reply->span <= reply->length)
        warnings_decode(&sender->receiver_warnings, payload + reply->length - reply->span,
                        reply->span);
    if (reply->outcome == OUTCOME_FAILED || reply->outcome == OUTCOME_GONE)
        error_decode(&slot->err, payload, reply->length);
    if (reply->outcome == OUTCOME_GONE)
        stream_end(slot->stream, &slot->err);
    return goes_on(slot);
}

static void send_now(struct slot *slot)
{
    sender_of(slot)->bytes_sent += slot->content;
    slot->worker->bytes_sent += slot->content;
    wire_call(slot, slot->when_replied);
}

void sender_send(struct slot *slot, size_t bytes, slot_reply_fn *replied)
{
    struct sender *sender = sender_of(slot);
    slot->content = bytes;
    slot->when_replied = replied;
    slot->due = bytes ? pace_book(&sender->stream.worker->pace, &sender->bucket, bytes,
                                  sender->stream.worker->now)
                      : 0;
    if (slot->due > sender->stream.worker->now)
        DL_APPEND(sender->held, slot);
    else
        send_now(slot);
}

/* Returns how many are still held. */
static unsigned send_due(struct sender *sender)
{
    struct slot *slot, *after;
    unsigned count = 0;
    DL_FOREACH_SAFE(sender->held, slot, after) {
        spend(slot, WAIT_THROTTLE);
        if (slot->due > sender->stream.worker->now && !sender->stream.ending) {
            wake_by(sender->stream.worker, slot->due);
            count++;
            continue;
        }
        DL_DELETE(sender->held, slot);
        if (goes_on(slot))
            send_now(slot);
    }
    return count;
}

uint64_t sender_share(const struct sender *sender, const struct entry_head *head)
{
    const struct tree *tree = &sender->source.tree;
    if (head->type != ENTRY_FILE)
        return 0;
    return head->flags & ENTRY_STRIPED
               ? stripe_share(head->size, tree->plan.stripe, tree->plan.stripes)
               : head->size;
}

static void mark_not_arrived(struct sender *sender, const char *path)
{
    uint64_t bit = path_hash(path) % (8 * sizeof sender->not_arrived);
    if (!sender->links_allowed) /* from then on, the I/O thread reads it */
        sender->not_arrived[bit / 8] |= (uint8_t)(1U << bit % 8);
}

void sender_defer(struct sender *sender, struct entry *entry)
{
    sender->deferred = true;
    entry->head.flags |= ENTRY_TRIED;
    if (entry->head.type == ENTRY_FILE && !sender->source.follows && !sends_ahead(sender))
        outfile_add(sender, entry);
    mark_not_arrived(sender, entry->path);
}

bool sender_has_arrived(const struct sender *sender, const char *path)
{
    uint64_t bit = path_hash(path) % (8 * sizeof sender->not_arrived);
    return !(sender->not_arrived[bit / 8] >> bit % 8 & 1);
}

void sender_finish(struct sender *sender, const struct entry *entry, enum outcome outcome,
                   uint64_t bytes)
{
    sender->done.bytes += bytes;
    /* Holes were never sent, and neither was a file that a checksum showed to be there. */
    if (outcome == OUTCOME_PRESENT && !(entry->head.flags & ENTRY_SPARSE) &&
        sender->source.tree.plan.options.existing != EXISTING_CHECKSUM)
        sender->bytes_found += bytes;
    if (outcome == OUTCOME_SKIPPED)
        sender->bytes_skipped += sender_share(sender, &entry->head);
    if (entry->head.type == ENTRY_FOLDER || entry->head.flags & ENTRY_STRIPED)
        return;
    sender->done.files++;
    sender->skipped += outcome == OUTCOME_SKIPPED;
    if (outcome == OUTCOME_SKIPPED && (sender->source.tree.plan.options.existing == EXISTING_KEEP ||
                                       sender->source.tree.plan.options.existing == EXISTING_NEWER))
        mark_not_arrived(sender, entry->path);
}

void sender_fail(struct sender *sender, const struct entry *entry, const struct error *err,
                 bool at_source)
{
    bool special = entry->head.type == ENTRY_SPECIAL;
    mark_not_arrived(sender, entry->path);
    /* What a stripe or a relay fails to send is tried again by an attempt that reports it. */
    if (sends_ahead(sender) || sender->source.follows) {
        sender->incomplete = true;
        return;
    }
    if ((special ? sender->specials++ : sender->failed++) >= MOST_NOTES)
        return;
    struct file_note note = {special ? NOTE_SKIPPED : NOTE_ERROR,
                             at_source,
                             {*entry->path ? (char *)entry->path : ".", *err}};
    json_t *message = codec_encode(&file_note_codec, &note);
    json_object_set_new(message, "id", json_hex(sender->stream.id));
    control_send("note", message);
}

/* A second walk that only counts, so that a long copy can say how much is left. */
static void census_work(struct task *task)
{
    struct sender *sender = (struct sender *)task->stream;
    struct entry entry;
    for (int i = 0; i < CENSUS_STEP && !sender->census.reached_end; i++) {
        sender->census.reached_end = !walk_next(sender->census.walk, &entry);
        if (sender->census.reached_end || entry.head.type == ENTRY_FOLDER ||
            entry.head.type > ENTRY_HARDLINK)
            continue;
        sender->census.counted.files++;
        sender->census.counted.bytes += entry.head.type == ENTRY_FILE ? entry.head.size : 0;
    }
}

static void census_then(struct task *task)
{
    struct sender *sender = (struct sender *)task->stream;
    sender->census.busy = false;
    sender->census.finished = sender->census.reached_end;
}

static void take_census(struct sender *sender)
{
    bool needed =
        sends_ahead(sender) ? sender->source.tree.plan.stripe == 0 : !sender->gathered_all;
    if (!needed || sender->source.follows || sender->census.busy || sender->census.finished ||
        sender->stream.worker->now - sender->started_at < CENSUS_AFTER_SECONDS)
        return;
    if (!sender->census.walk)
        sender->census.walk = walk_new(&sender->source.tree, &sender->source.excludes);
    sender->census.busy = sender->census.walk;
    if (sender->census.busy)
        task_start(&sender->task, &sender->stream, NULL, census_work, census_then);
}

static void open_work(struct task *task)
{
    struct sender *sender = (struct sender *)task->stream;
    if (stream_enter_user(task->stream, &sender->source.tree.plan.actor, &sender->opening) &&
        source_open(&sender->source, sender->stream.worker->settings->state_dir, &sender->opening))
        sender->opening.code = STATUS_OK;
}

static void open_then(struct task *task)
{
    struct sender *sender = (struct sender *)task->stream;
    sender->phase = SENDER_SENDING;
    if (sender->opening.code)
        stream_end(&sender->stream, &sender->opening);
}

static void end_replied(struct slot *slot, const struct frame *reply, const uint8_t *payload)
{
    if (!sender_replied(slot, reply, payload))
        return;
    if (slot->err.code)
        sender_fail(sender_of(slot), &(struct entry){.path = ""}, &slot->err, false);
    stream_end(slot->stream, NULL);
    slot_release(slot);
}

static bool all_arrived(const struct sender *sender)
{
    return !sender->stream.slots && !sender->waiting_count && !sender->open_count;
}

static bool may_gather(struct sender *sender)
{
    if (sender->gathering || sender->gathered_all || sender->waiting_count > MOST_WAITING_FILES)
        return false;
    if (sender->stream.worker->now < sender->gather_at) {
        wake_by(sender->stream.worker, sender->gather_at);
        return false;
    }
    if (sender->carries && sender->carried.head.type == ENTRY_HARDLINK && !sender->links_allowed) {
        sender->links_allowed = all_arrived(sender);
        return sender->links_allowed;
    }
    return true;
}

static bool step(struct sender *sender)
{
    struct slot *slot = may_gather(sender) ? slot_take(&sender->stream) : NULL;
    if (slot) {
        batch_gather(slot);
        return true;
    }
    if (outfiles_step(sender))
        return true;
    slot = sender->gathered_all && all_arrived(sender) ? slot_take(&sender->stream) : NULL;
    if (slot) {
        sender->incomplete |= sender->source.upstream_failed;
        if (sender_prune(slot))
            return false;
        sender->phase = SENDER_ENDING;
        slot->frame.offset = sender->failed || sender->incomplete || sender->deferred;
        slot_seal(slot, FRAME_END, 0);
        sender_send(slot, 0, end_replied);
    }
    return false;
}

static void pump(struct stream *stream)
{
    struct sender *sender = (struct sender *)stream;
    unsigned held = send_due(sender);
    sender_flush_changes(sender);
    if (stream->ending)
        return;
    if (sender->phase == SENDER_NEW) {
        sender->phase = SENDER_OPENING;
        task_start(&sender->task, stream, NULL, open_work, open_then);
    }
    if (sender->phase != SENDER_SENDING)
        return;
    take_census(sender);
    /* A throttled transfer must not sit on slots that others could use. */
    while (held < MOST_HELD && (!held || stream->slots < 2 * MOST_HELD) &&
           stream_allowance(stream) && step(sender))
        continue;
}

/* Divides the elapsed time among the stages, in proportion to the time that slots spent in each. */
static void share_out_time(struct sender *sender)
{
    double sum = 0;
    for (int stage = 0; stage < WAIT_STAGES; stage++)
        sum += sender->slot_seconds[stage];
    for (int stage = 0; stage < WAIT_STAGES && sum > 0; stage++) {
        sender->seconds[stage] += (sender->stream.worker->now - sender->seconds_until) *
                                  sender->slot_seconds[stage] / sum;
        sender->slot_seconds[stage] = 0;
        if (stage == WAIT_STAGES - 1)
            sender->seconds_until = sender->stream.worker->now;
    }
}

static json_t *describe(struct stream *stream)
{
    struct sender *sender = (struct sender *)stream;
    struct progress progress = {.done = {(int64_t)sender->done.bytes, (int64_t)sender->done.files,
                                         (int64_t)sender->skipped, (int64_t)sender->failed,
                                         (int64_t)sender->bytes_skipped},
                                .bytes_total = -1,
                                .files_total = -1,
                                .bytes_sent = (int64_t)sender->bytes_sent,
                                .chunks_resent = (int64_t)sender->resent,
                                .bytes_found = (int64_t)sender->bytes_found,
                                .incomplete = sender->incomplete,
                                .again = sender->deferred && !sender->failed,
                                .deleted = (int64_t)sender->deleted,
                                .differences = (int64_t)sender->differences,
                                .congested = pace_backing_off(&sender->stream.worker->pace)};
    share_out_time(sender);
    memcpy(progress.seconds, sender->seconds, sizeof progress.seconds);
    warnings_sum(&sender->warnings, &sender->receiver_warnings, &progress);
    bool exact = sender->gathered_all && !sends_ahead(sender);
    if (!sender->source.follows && (exact || sender->census.finished)) {
        const struct counts *total = exact ? &sender->seen : &sender->census.counted;
        progress.bytes_total = (int64_t)total->bytes;
        progress.files_total = (int64_t)total->files;
    }
    json_t *encoded = codec_encode(&progress_codec, &progress);
    codec_clear(&progress_codec, &progress);
    return encoded;
}

static void release(struct stream *stream)
{
    struct sender *sender = (struct sender *)stream;
    outfiles_free(sender);
    codec_clear(&changes_codec, &sender->changes);
    walk_free(sender->census.walk);
    source_close(&sender->source);
}

struct stream *sender_new(struct worker *worker, const struct start *start)
{
    static const struct stream_ops ops = {.pump = pump, .describe = describe, .release = release};
    struct sender *sender = calloc(1, sizeof *sender);
    if (!sender)
        return NULL;
    struct source *source = &sender->source;
    sender->stream.ops = &ops;
    sender->stream.worker = worker;
    sender->warnings = WARNINGS_NONE;
    sender->receiver_warnings = WARNINGS_NONE;
    sender->started_at = sender->seconds_until = sender->stream.worker->now;
    sender->readers.width = MAX(1, sender->stream.worker->cores / 2);
    sender->direct_readers.width = DIRECT_DEPTH;
    sender->bucket.rate = start->send.rate_limit;
    tree_init(&source->tree, start);
    source->tree.list = worker->next_list;
    worker->next_list = (struct file_list){0};
    source->follows = start->send.follow;
    source->feed = RECORDS_CLOSED;
    for (size_t i = 0; i < start->send.exclude.count; i++)
        if (!excludes_add(&source->excludes, start->send.exclude.items[i], &sender->opening))
            stream_end(&sender->stream, &sender->opening);
    if ((int64_t)source->tree.list.files.count != start->send.listed)
        stream_end(&sender->stream,
                   &(struct error){STATUS_NO_MEMORY, "its list of files is not whole"});
    return &sender->stream;
}

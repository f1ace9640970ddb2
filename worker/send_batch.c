/*
 * Sending a batch, all in one slot: gather entries into its scratch buffer, offer them, pack those
 * that are wanted, and read the outcomes.
 */
#include "base/file.h"
#include "worker/sender.h"

#include <string.h>
#include <unistd.h>

#define FEED_POLL_SECONDS 0.002

/* Of each entry of the batch, in slot->states. */
enum {
    SETTLED,
    WANTED,
    PACKED,
    ALONE
};

struct batch {
    struct entry entries[MOST_BATCH];
    int count;
};

static void read_batch(const struct slot *slot, struct batch *batch)
{
    struct error err;
    batch->count = entries_decode(batch->entries, slot->scratch, slot->manifest_size, &err);
    if (batch->count < 0)
        control_fail(&err);
}

static bool is_small(const struct entry_head *head)
{
    return head->type != ENTRY_FILE || (head->size <= SMALL_FILE && !(head->flags & ENTRY_SPARSE));
}

/* A stripe takes its ranges of each large file, and of the other files those that hash to it. */
static bool take_for_stripe(const struct tree *tree, struct entry *entry)
{
    if (entry->head.type != ENTRY_FILE)
        return false;
    if (entry->head.size >= 2 * STRIPE_SIZE && !(entry->head.flags & ENTRY_SPARSE)) {
        entry->head.flags |= ENTRY_STRIPED;
        return true;
    }
    return path_hash(entry->path) % tree->plan.stripes == tree->plan.stripe;
}

static void gather_work(struct task *task)
{
    struct slot *slot = (struct slot *)task;
    struct sender *sender = sender_of(slot);
    struct entry *entry = &sender->carried;
    size_t content = 0, most_content = slot->frame.span;
    enum record_result result = RECORD_ENTRY;
    slot->manifest_size = 0;
    for (int count = 0, looked = 0; count < MOST_BATCH && looked < 16 * MOST_BATCH; looked++) {
        result = sender->carries ? RECORD_ENTRY : source_next(&sender->source, entry, &slot->err);
        if (result != RECORD_ENTRY)
            break;
        if (sends_ahead(sender) && !take_for_stripe(&sender->source.tree, entry))
            continue;
        size_t size = entry_size(entry);
        content += size + (is_small(&entry->head) ? entry->head.size : 0);
        bool link = entry->head.type == ENTRY_HARDLINK;
        sender->carries = (count && content > most_content) || (link && !sender->links_allowed);
        if (sender->carries)
            break;
        if (link && !sender_has_arrived(sender, entry->link)) {
            entry->head.type = ENTRY_FILE;
            entry->head.flags |= sender->source.follows ? ENTRY_ABSENT : 0;
        }
        slot->manifest_size += entry_encode(entry, slot->scratch + slot->manifest_size);
        count++;
    }
    slot->frame.offset = result;
}

/* Reads a small file behind its entry. False if it does not fit in this pack. */
static bool pack_entry(struct slot *slot, struct cursor *cursor, struct entry *entry,
                       uint8_t *state)
{
    const struct source *source = &sender_of(slot)->source;
    struct attributes attributes;
    double wait;
    struct error err;
    uint64_t walked_size = entry->head.size, available = 0;
    bool file = entry->head.type == ENTRY_FILE;
    bool opens = file || (entry->head.type == ENTRY_FOLDER && !source->follows);
    int fd = opens ? source_open_entry(source, cursor, entry, &attributes, &wait, NULL, &err) : -1;
    entry->head.data_size = file ? (uint32_t)walked_size : 0;
    entry->data = NULL;

    size_t size = entry_size(entry);
    bool fits = slot->frame.length + size <= slot->worker->chunk_size;
    bool good = !opens || fd >= 0;
    if (file && good && fits) {
        uint8_t *data = slot->payload + slot->frame.length + size - walked_size;
        /* Asking for one byte more shows a file that is longer than its size says. */
        good = entry->head.size == walked_size &&
               pread(fd, data, walked_size + 1, 0) == (ssize_t)walked_size &&
               source_check(source, fd, &entry->head, &available, NULL, &err) &&
               available == walked_size;
    }
    close_fd(&fd);
    if (!fits && good && slot->frame.length)
        return false;
    /* A file that cannot be packed is sent like a large one, which waits, retries and reports. */
    *state = good && fits ? PACKED : ALONE;
    if (*state == PACKED) {
        slot->frame.length += (uint32_t)entry_encode(entry, slot->payload + slot->frame.length);
        slot->content += entry->head.data_size;
        if (opens)
            attributes_warn(&attributes, entry, &sender_of(slot)->warnings);
    } else if (!file && !good) {
        slot->err = err;
    }
    return true;
}

/* For a verify: a small file's checksum stands for its content. Any other is compared later. */
static bool pack_checksum(struct slot *slot, struct cursor *cursor, struct entry *entry,
                          uint8_t *state)
{
    const struct source *source = &sender_of(slot)->source;
    uint8_t content[SMALL_FILE + 1];
    uint64_t checksum, available;
    struct entry opened = *entry;
    struct attributes attributes;
    struct error err;
    double wait;
    if (slot->frame.length + entry_size(entry) + sizeof checksum > slot->worker->chunk_size)
        return false;
    int fd = entry->head.type == ENTRY_FILE && entry->head.size <= SMALL_FILE
                 ? source_open_entry(source, cursor, &opened, &attributes, &wait, NULL, &err)
                 : -1;
    if (fd >= 0)
        direct_pass_cache(NULL, fd);
    if (fd >= 0 && pread(fd, content, entry->head.size + 1, 0) == (ssize_t)entry->head.size &&
        source_check(source, fd, &opened.head, &available, NULL, &err)) {
        checksum = hash_bytes(content, entry->head.size, 0);
        entry->data = (const uint8_t *)&checksum;
        entry->head.data_size = sizeof checksum;
    }
    close_fd(&fd);
    slot->frame.length += (uint32_t)entry_encode(entry, slot->payload + slot->frame.length);
    entry->data = NULL;
    *state = PACKED;
    return true;
}

static bool verifies(const struct sender *sender)
{
    return sender->source.tree.plan.options.kind == KIND_VERIFY;
}

static void pack_work(struct task *task)
{
    struct slot *slot = (struct slot *)task;
    struct batch batch;
    struct cursor cursor;
    read_batch(slot, &batch);
    cursor_init(&cursor);
    slot->frame.length = 0;
    for (int i = 0; i < batch.count && !slot->err.code; i++)
        if (slot->states[i] == WANTED && !(verifies(sender_of(slot)) ? pack_checksum : pack_entry)(
                                             slot, &cursor, &batch.entries[i], &slot->states[i]))
            break;
    cursor_close(&cursor);
    slot->frame.offset = verifies(sender_of(slot));
    slot_seal(slot, verifies(sender_of(slot)) ? FRAME_OFFER : FRAME_PACK, slot->frame.length);
}

static void pack_then(struct task *task);

static void pack_rest(struct slot *slot, int count)
{
    if (memchr(slot->states, WANTED, (size_t)count))
        sender_work(slot, NULL, pack_work, pack_then);
    else
        slot_release(slot);
}

static void want(struct slot *slot, int index, struct entry *entry, enum outcome outcome)
{
    struct sender *sender = sender_of(slot);
    bool compare = outcome == OUTCOME_COMPARE, dry_run = sender->source.tree.plan.options.dry_run;
    if (entry->head.flags & ENTRY_ABSENT) {
        sender_fail(sender, entry, &(struct error){STATUS_NOT_FOUND, "the relay lacks it"}, true);
    } else if (compare && entry->head.flags & ENTRY_STRIPED) {
        return; /* left to the attempt that finishes the stripes' work */
    } else if (dry_run && entry->head.type != ENTRY_FILE) {
        sender_finish(sender, entry, OUTCOME_DONE, sender_share(sender, &entry->head));
    } else if (dry_run || compare || !is_small(&entry->head)) {
        entry->head.flags |= compare ? ENTRY_COMPARE : 0;
        outfile_add(sender, entry);
    } else {
        slot->states[index] = WANTED;
    }
}

/* `tells_absent` is false for a receiver of the first release, whose plan is then not known. */
static void take_outcome(struct slot *slot, int index, struct entry *entry, enum outcome outcome,
                         bool tells_absent)
{
    struct sender *sender = sender_of(slot);
    bool absent = outcome == OUTCOME_ABSENT, wanted = absent || outcome == OUTCOME_SEND;
    if (verifies(sender) && (absent || outcome == OUTCOME_DIFFERS))
        sender_change(sender, entry->path, absent ? CHANGE_MISSING : CHANGE_DIFFERS);
    else if (wanted && tells_absent && sender->source.tree.plan.options.dry_run)
        sender_change(sender, entry->path, absent ? CHANGE_CREATE : CHANGE_REPLACE);
    if (outcome == OUTCOME_DEFERRED)
        sender_defer(sender, entry);
    else if (outcome == OUTCOME_COMPARE || (wanted && !verifies(sender)))
        want(slot, index, entry, outcome);
    else
        sender_finish(sender, entry, outcome, sender_share(sender, &entry->head));
}

/* The reply to an offer or a pack: an outcome for each entry sent, then the errors. */
static void batch_replied(struct slot *slot, const struct frame *reply, const uint8_t *payload)
{
    struct sender *sender = sender_of(slot);
    if (!sender_replied(slot, reply, payload))
        return;
    struct batch batch;
    read_batch(slot, &batch);
    size_t errors = 0, next = 0;
    for (int i = 0; i < batch.count; i++)
        errors += slot->states[i] == PACKED;
    if (!slot->err.code && reply->length < errors)
        error_set(&slot->err, STATUS_BAD_REPLY, "the destination's reply is cut short");
    if (slot->err.code) {
        stream_end(slot->stream, &slot->err);
        slot_release(slot);
        return;
    }
    for (int i = 0; i < batch.count; i++) {
        if (slot->states[i] != PACKED)
            continue;
        struct entry *entry = &batch.entries[i];
        enum outcome outcome = payload[next++];
        slot->states[i] = SETTLED;
        if (outcome == OUTCOME_FAILED) {
            errors += error_decode(&slot->err, payload + errors, reply->length - errors);
            sender_fail(sender, entry, &slot->err, false);
        } else if (entry->head.type != ENTRY_SPECIAL) {
            take_outcome(slot, i, entry, outcome, reply->offset);
        }
    }
    pack_rest(slot, batch.count);
}

static void pack_then(struct task *task)
{
    struct slot *slot = (struct slot *)task;
    if (!sender_worked(slot))
        return;
    struct batch batch;
    read_batch(slot, &batch);
    for (int i = 0; i < batch.count; i++) {
        if (slot->states[i] != ALONE)
            continue;
        slot->states[i] = SETTLED;
        if (batch.entries[i].head.type == ENTRY_FILE)
            outfile_add(sender_of(slot), &batch.entries[i]);
        else
            sender_fail(sender_of(slot), &batch.entries[i], &slot->err, true);
    }
    if (slot->frame.length)
        sender_send(slot, slot->content, batch_replied);
    else
        pack_rest(slot, batch.count);
}

/* A first attempt that replaces everything has nothing to ask. */
static bool must_offer(const struct sender *sender)
{
    const struct tree *tree = &sender->source.tree;
    return tree->plan.resume || tree->plan.finds_extras || tree->plan.options.dry_run ||
           tree->plan.options.existing != EXISTING_REPLACE;
}

static void take_batch(struct slot *slot)
{
    struct sender *sender = sender_of(slot);
    struct batch batch;
    size_t offered = 0;
    read_batch(slot, &batch);
    for (int i = 0; i < batch.count; i++) {
        struct entry *entry = &batch.entries[i];
        slot->states[i] = SETTLED;
        if (entry->head.type > ENTRY_HARDLINK && !sender->source.follows) {
            error_set(&slot->err, (enum status)entry->head.mode, "%s", entry->link);
            sender_fail(sender, entry, &slot->err, true);
        }
        /* A special file is not copied, but one of that name at the destination is no extra. */
        if (entry->head.type == ENTRY_ERROR ||
            (entry->head.type == ENTRY_SPECIAL && !sender->source.tree.plan.finds_extras))
            continue;
        sender->seen.files += entry->head.type != ENTRY_FOLDER && entry->head.type != ENTRY_SPECIAL;
        sender->seen.bytes += sender_share(sender, &entry->head);
        if (verifies(sender)) {
            slot->states[i] = WANTED;
        } else if (must_offer(sender)) {
            slot->states[i] = PACKED;
            offered += entry_encode(entry, slot->payload + offered);
        } else {
            want(slot, i, entry, OUTCOME_SEND);
        }
    }
    if (offered) {
        slot->frame.offset = 1;
        slot_seal(slot, FRAME_OFFER, offered);
        sender_send(slot, 0, batch_replied);
    } else {
        pack_rest(slot, batch.count);
    }
}

static void gather_then(struct task *task)
{
    struct slot *slot = (struct slot *)task;
    struct sender *sender = sender_of(slot);
    enum record_result result = (enum record_result)slot->frame.offset;
    sender->gathering = false;
    if (result == RECORD_FAILED)
        stream_end(slot->stream, &slot->err);
    if (!sender_worked(slot))
        return;
    sender->gathered_all = result == RECORD_LAST;
    if (result == RECORD_NOT_YET)
        sender->gather_at =
            slot->worker->now +
            (slot->manifest_size ? FEED_POLL_SECONDS : pause_after_look(task, FEED_POLL_SECONDS));
    slot->frame.offset = slot->frame.span = 0;
    take_batch(slot);
}

void batch_gather(struct slot *slot)
{
    sender_of(slot)->gathering = true;
    slot->frame.span = pace_chunk(&slot->worker->pace, &sender_of(slot)->bucket);
    sender_work(slot, NULL, gather_work, gather_then);
}

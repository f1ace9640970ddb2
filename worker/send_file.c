/*
 * Sending a file chunk by chunk: open, chunks and holes, commit. Where the receiver has something
 * already, a chunk's checksum goes first, and the chunk only if that differs.
 *
 * A file that grows meanwhile, as a log does, is sent up to the size that it had, and then read
 * again. If every checksum is the same, it was only appended to.
 */
#include "base/file.h"
#include "worker/sender.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

#define RELAY_LONGEST_POLL 0.01

struct outfile {
    struct outfile *prev, *next;
    struct entry entry;
    enum {
        FILE_CLOSED,
        FILE_SENDING,
        FILE_CLOSING
    } phase;
    uint16_t item;
    int fd;
    struct direct direct;
    unsigned tries, waits;
    double wait; /* that the last try to open it asks for */
    bool warned;
    unsigned busy;  /* slots at work for it */
    bool exclusive; /* one of them may change this structure */
    double not_before;
    double grew_at, growth_gap; /* of a relay's copy */
    uint64_t have;              /* what the receiver holds ends here */
    uint64_t offset, data_end;  /* the next chunk, and the end of what is known to follow it */
    uint64_t counted, expected; /* its bytes in the sender's `done` and `seen` */
    struct error err;
    bool err_is_own;
    atomic_bool grew;
    bool confirming; /* this is the second reading of one that grew */
    bool differs;    /* from the existing file that it is compared with */
    uint8_t encoded[];
};

void outfile_add(struct sender *sender, const struct entry *entry)
{
    struct error err;
    size_t size = entry_size(entry);
    struct outfile *file = calloc(1, sizeof *file + size);
    if (!file) {
        fail_memory(&err);
        sender_fail(sender, entry, &err, true);
        return;
    }
    const uint8_t *at = file->encoded;
    entry_decode(&file->entry, &at, at + entry_encode(entry, file->encoded), &err);
    file->fd = -1;
    file->direct = DIRECT_CLOSED;
    file->expected = sender_share(sender, &entry->head);
    DL_APPEND(sender->waiting, file);
    sender->waiting_count++;
}

static void close_later(struct sender *sender, struct outfile *file)
{
    stream_close_fd(&sender->stream, &file->fd);
    stream_close_fd(&sender->stream, &file->direct.fd);
}

static void forget(struct sender *sender, struct outfile *file)
{
    sender->open[file->item] = NULL;
    sender->open_count--;
    close_later(sender, file);
    free(file);
}

void outfiles_free(struct sender *sender)
{
    for (struct outfile *file = sender->waiting, *after; file; file = after) {
        after = file->next;
        free(file);
    }
    for (size_t i = 0; i < MOST_OPEN_FILES; i++) {
        if (!sender->open[i])
            continue;
        close_fd(&sender->open[i]->fd);
        close_fd(&sender->open[i]->direct.fd);
        free(sender->open[i]);
    }
}

/* Ends a slot's work for its file, keeping the first error. */
static struct outfile *let_go(struct slot *slot)
{
    struct outfile *file = slot->item;
    if (slot->err.code && !file->err.code) {
        file->err = slot->err;
        file->err_is_own = slot->err_is_own || slot->err.code == STATUS_SOURCE_CHANGED;
    }
    file->busy--;
    file->exclusive &= file->busy > 0;
    slot_release(slot);
    return file;
}

static void count(struct sender *sender, struct outfile *file, uint64_t bytes)
{
    file->counted += bytes;
    sender->done.bytes += bytes;
}

/* NULL for a file that must not grow. */
static atomic_bool *growth_of(const struct slot *slot)
{
    struct outfile *file = slot->item;
    bool strict = sends_ahead(sender_of(slot)) || file->entry.head.flags & ENTRY_COMPARE;
    return strict ? NULL : &file->grew;
}

static bool awaits_confirming(const struct outfile *file)
{
    return file->grew && !file->confirming && !file->err.code;
}

static bool tries_again(const struct sender *sender, const struct outfile *file)
{
    return file->err.code == STATUS_SOURCE_CHANGED && !sender->source.follows &&
           !sends_ahead(sender) && file->tries < MOST_FILE_TRIES;
}

/* After a try that did not end in a commit. */
static void give_up_or_repeat(struct sender *sender, struct outfile *file)
{
    sender->done.bytes -= file->counted;
    file->counted = 0;
    if (file->differs && !file->err.code && sender->source.tree.plan.options.dry_run) {
        bool verifies = sender->source.tree.plan.options.kind == KIND_VERIFY;
        sender_change(sender, file->entry.path, verifies ? CHANGE_DIFFERS : CHANGE_REPLACE);
        sender_finish(sender, &file->entry, OUTCOME_DONE, file->expected);
    } else if (!file->err.code || tries_again(sender, file)) {
        close_later(sender, file);
        if (file->differs)
            file->entry.head.flags &= (uint8_t)~ENTRY_COMPARE;
        file->phase = FILE_CLOSED;
        file->grew = file->confirming = awaits_confirming(file);
        file->not_before = sender->stream.worker->now + (file->err.code ? 0.1 * file->tries : 0);
        file->tries -= !file->err.code;
        file->err.code = STATUS_OK;
        file->differs = false;
        return;
    } else if (!sender->source.follows || file->err.code != STATUS_SOURCE_CHANGED) {
        /* A relay skips a file that its sender abandoned: that is sent again, or the feed fails. */
        sender_fail(sender, &file->entry, &file->err, file->err_is_own);
    }
    forget(sender, file);
}

static void close_replied(struct slot *slot, const struct frame *reply, const uint8_t *payload)
{
    struct sender *sender = sender_of(slot);
    if (!sender_replied(slot, reply, payload))
        return;
    struct outfile *file = let_go(slot);
    if (file->err.code || file->differs || awaits_confirming(file)) {
        give_up_or_repeat(sender, file);
        return;
    }
    if (file->confirming)
        warnings_add(&sender->warnings, WARNING_SOURCE_GREW, file->entry.path,
                     "it grew while it was read, and is copied as it was when that began");
    sender_finish(sender, &file->entry, reply->outcome, file->expected - file->counted);
    forget(sender, file);
}

static void send_close(struct slot *slot, struct outfile *file)
{
    file->phase = FILE_CLOSING;
    slot->frame.offset = tries_again(sender_of(slot), file) || awaits_confirming(file);
    slot_seal(slot,
              file->err.code || file->differs || awaits_confirming(file) ? FRAME_ABANDON
                                                                         : FRAME_COMMIT,
              0);
    sender_send(slot, 0, close_replied);
}

static void chunk_work(struct task *task)
{
    struct slot *slot = (struct slot *)task;
    struct outfile *file = slot->item;
    struct frame *frame = &slot->frame;
    uint64_t available;
    ssize_t count =
        direct_read(&file->direct, file->fd, slot->payload, frame->span, (off_t)frame->offset);
    if (count < 0)
        error_set_errno(&slot->err, "cannot read the source");
    else if (source_check(&sender_of(slot)->source, file->fd, &file->entry.head, &available,
                          growth_of(slot), &slot->err) &&
             count != (ssize_t)frame->span)
        error_set(&slot->err, STATUS_SOURCE_CHANGED, "the source is shorter than its size says");
    slot_seal(slot, FRAME_DATA, frame->span);
}

static void chunk_replied(struct slot *slot, const struct frame *reply, const uint8_t *payload)
{
    struct outfile *file = slot->item;
    if (!sender_replied(slot, reply, payload))
        return;
    if (file->confirming && (reply->outcome == OUTCOME_SEND || slot->frame.type == FRAME_DATA)) {
        error_set(&slot->err, STATUS_SOURCE_CHANGED, "the source kept changing while it was read");
    } else if (reply->outcome == OUTCOME_DONE) {
        count(sender_of(slot), file, slot->frame.span);
        if (slot->frame.type == FRAME_CHECK && !(file->entry.head.flags & ENTRY_COMPARE) &&
            file->tries == 1 && !file->confirming)
            sender_of(slot)->bytes_found += slot->frame.span;
    } else if (reply->outcome == OUTCOME_SEND && file->entry.head.flags & ENTRY_COMPARE) {
        file->differs = true;
    } else if (reply->outcome == OUTCOME_SEND && slot->frame.type == FRAME_CHECK) {
        memcpy(slot->payload, slot->scratch, FRAME_ROOM);
        slot->frame.type = FRAME_DATA;
        slot->frame.length = (uint32_t)slot->frame.span;
        sender_send(slot, slot->frame.span, chunk_replied);
        return;
    }
    let_go(slot);
}

static void chunk_then(struct task *task)
{
    struct slot *slot = (struct slot *)task;
    struct outfile *file = slot->item;
    if (!sender_worked(slot))
        return;
    if (slot->err.code) {
        let_go(slot);
    } else if (slot->frame.offset < file->have) {
        memcpy(slot->scratch, slot->payload, FRAME_ROOM); /* the header will go there */
        slot->frame.type = FRAME_CHECK;
        slot->frame.length = 0;
        sender_send(slot, 0, chunk_replied);
    } else {
        sender_send(slot, slot->frame.span, chunk_replied);
    }
}

/* Finds what comes next: a hole in frame.span, and the end of the data after it in data_end. */
static void seek_work(struct task *task)
{
    struct slot *slot = (struct slot *)task;
    const struct outfile *file = slot->item;
    const struct source *source = &sender_of(slot)->source;
    uint64_t end, data = slot->frame.offset, ignored;
    if (!source_check(source, file->fd, &file->entry.head, &end, growth_of(slot), &slot->err))
        return;
    if (file->entry.head.flags & ENTRY_SPARSE && data < end) {
        off_t found = lseek(file->fd, (off_t)data, SEEK_DATA);
        data = found >= 0 ? MIN((uint64_t)found, end) : errno == ENXIO ? end : data;
        found = lseek(file->fd, (off_t)data, SEEK_HOLE);
        end = found > (off_t)data ? MIN((uint64_t)found, end) : end;
        source_check(source, file->fd, &file->entry.head, &ignored, growth_of(slot), &slot->err);
    }
    slot->frame.span = data - slot->frame.offset;
    slot->data_end = end;
}

/* A relay polls its copy at a quarter of the time between the last two pieces. */
static void pace_relay(struct outfile *file, const struct task *look)
{
    double now = look->stream->worker->now;
    if (file->data_end > file->offset) {
        file->growth_gap = file->grew_at != 0 ? now - file->grew_at : 0;
        file->grew_at = now;
    } else {
        double least = fmax(RELAY_POLL_SECONDS, fmin(file->growth_gap / 4, RELAY_LONGEST_POLL));
        file->not_before = now + pause_after_look(look, least);
    }
}

static void seek_then(struct task *task)
{
    struct slot *slot = (struct slot *)task;
    struct outfile *file = slot->item;
    if (!sender_worked(slot))
        return;
    file->exclusive = false;
    if (!slot->err.code) {
        file->offset += slot->frame.span;
        file->data_end = slot->data_end;
    }
    if (!slot->err.code && slot->frame.span) {
        slot_seal(slot, FRAME_HOLE, 0);
        sender_send(slot, 0, chunk_replied);
        return;
    }
    pace_relay(file, task);
    let_go(slot);
}

/* A dry run opens a file that it would send, to see that it could. */
static bool is_only_tried(const struct sender *sender, const struct outfile *file)
{
    return file->entry.head.flags & ENTRY_TRIED ||
           (sender->source.tree.plan.options.dry_run && !(file->entry.head.flags & ENTRY_COMPARE));
}

static void open_work(struct task *task)
{
    struct slot *slot = (struct slot *)task;
    struct outfile *file = slot->item;
    struct entry entry = file->entry;
    struct sender *sender = sender_of(slot);
    struct attributes attributes;
    struct cursor cursor;
    cursor_init(&cursor);
    file->fd = source_open_entry(&sender->source, &cursor, &entry, &attributes, &file->wait,
                                 growth_of(slot), &slot->err);
    cursor_close(&cursor);
    if (file->confirming) {
        uint32_t xattr_size = entry.head.xattr_size;
        entry.head = file->entry.head;
        entry.head.xattr_size = xattr_size;
    }
    if (file->fd < 0 ||
        !source_check_end(&sender->source, file->fd, &entry.head, growth_of(slot), &slot->err))
        return;
    if (!file->warned && !(entry.head.flags & ENTRY_STRIPED))
        attributes_warn(&attributes, &entry, &sender->warnings);
    file->warned = true;
    if (is_only_tried(sender, file)) {
        close_fd(&file->fd);
        return;
    }
    posix_fadvise(file->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    if (!direct_open(&file->direct, slot->worker->settings->direct_io, file->fd, O_RDONLY,
                     entry.head.size, &slot->err))
        return;
    if (sender->source.tree.plan.options.kind == KIND_VERIFY)
        direct_pass_cache(&file->direct, file->fd);
    slot_seal(slot, FRAME_OPEN, entry_encode(&entry, slot->payload));
    entry.head.xattr_size = file->entry.head.xattr_size;
    file->entry.head = entry.head;
}

static void open_replied(struct slot *slot, const struct frame *reply, const uint8_t *payload)
{
    struct sender *sender = sender_of(slot);
    if (!sender_replied(slot, reply, payload))
        return;
    struct outfile *file = let_go(slot);
    const struct entry_head *head = &file->entry.head;
    file->differs = head->flags & ENTRY_COMPARE && reply->outcome == OUTCOME_SEND;
    if (file->err.code || file->differs) {
        give_up_or_repeat(sender, file);
        return;
    }
    file->phase = FILE_SENDING;
    file->have = reply->offset;
    file->offset = reply->outcome == OUTCOME_STAGED ? head->size : 0;
    sender->bytes_found += head->flags & ENTRY_COMPARE ? 0 : file->offset;
    bool dense = !sender->source.follows && !(head->flags & ENTRY_SPARSE);
    file->data_end = dense || head->flags & ENTRY_STRIPED ? head->size : 0;
}

static void open_then(struct task *task)
{
    struct slot *slot = (struct slot *)task;
    struct sender *sender = sender_of(slot);
    struct outfile *file = slot->item;
    if (!sender_worked(slot))
        return;
    if (file->wait > 0 && (sender->source.follows || file->waits < MOST_FILE_WAITS)) {
        file->waits++;
        slot->err.code = STATUS_OK;
        file->tries--;
        let_go(slot)->not_before = slot->worker->now + file->wait;
    } else if (slot->err.code) {
        give_up_or_repeat(sender, let_go(slot));
    } else if (is_only_tried(sender, file)) {
        sender_finish(sender, &file->entry, OUTCOME_DONE, file->expected);
        forget(sender, let_go(slot));
    } else {
        sender->seen.bytes += sender_share(sender, &file->entry.head) - file->expected;
        file->expected = sender_share(sender, &file->entry.head);
        sender_send(slot, 0, open_replied);
    }
}

static void skip_other_stripes(const struct tree *tree, struct outfile *file)
{
    if (file->entry.head.flags & ENTRY_STRIPED)
        while (file->offset / STRIPE_SIZE % tree->plan.stripes != tree->plan.stripe)
            file->offset += STRIPE_SIZE;
}

static void start_chunk(struct slot *slot, struct outfile *file)
{
    struct sender *sender = sender_of(slot);
    size_t chunk = pace_chunk(&sender->stream.worker->pace, &sender->bucket);
    slot->frame.span = MIN(chunk - file->offset % chunk, file->data_end - file->offset);
    file->offset += slot->frame.span;
    sender_work(slot, file->direct.cold ? &sender->direct_readers : &sender->readers, chunk_work,
                chunk_then);
}

static bool step(struct sender *sender, struct outfile *file)
{
    if (file->exclusive || file->phase == FILE_CLOSING)
        return false;
    if (sender->stream.worker->now < file->not_before) {
        wake_by(sender->stream.worker, file->not_before);
        return false;
    }
    skip_other_stripes(&sender->source.tree, file);
    bool over = file->phase == FILE_SENDING &&
                (file->err.code || file->differs || file->offset >= file->entry.head.size);
    struct slot *slot = over && file->busy ? NULL : slot_take(&sender->stream);
    if (!slot)
        return false;
    slot->item = file;
    slot->frame.item = file->item;
    slot->frame.file = path_hash(file->entry.path);
    slot->frame.offset = file->phase == FILE_SENDING ? file->offset : 0;
    file->busy++;
    if (file->phase == FILE_CLOSED) {
        file->exclusive = true;
        file->tries++;
        sender_work(slot, NULL, open_work, open_then);
    } else if (over) {
        send_close(slot, file);
    } else if (file->offset < file->data_end) {
        start_chunk(slot, file);
    } else {
        file->exclusive = true;
        sender_work(slot, NULL, seek_work, seek_then);
    }
    return true;
}

/* The lowest item goes first, so that files are read one after another as far as slots allow. */
bool outfiles_step(struct sender *sender)
{
    for (unsigned item = 0; item < MOST_OPEN_FILES; item++) {
        struct outfile *file = sender->open[item];
        if (!file && sender->waiting) {
            file = sender->open[item] = sender->waiting;
            DL_DELETE(sender->waiting, file);
            sender->waiting_count--;
            sender->open_count++;
            file->item = (uint16_t)item;
        }
        if (file && step(sender, file))
            return true;
    }
    return false;
}

/* Receiving a file chunk by chunk, or comparing the existing one with the source. */
#include "base/file.h"
#include "worker/attributes.h"
#include "worker/infile.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    WRITE_BACK_SIZE = 8 << 20,
    ALLOCATION_STEP = 32 << 20
};

static void close_file(const struct receiver *receiver, struct infile *file)
{
    struct error ignored;
    if (file->is_staged)
        staged_close(receiver, file, &ignored);
    close_fd(&file->fd);
    close_fd(&file->direct.fd);
}

/* Its descriptor is closed already. */
static void infile_free(struct infile *file)
{
    cursor_close(&file->cursor);
    pthread_mutex_destroy(&file->lock);
    free(file);
}

void infiles_free(struct receiver *receiver)
{
    for (size_t i = 0; i < MOST_INFILES; i++) {
        if (!receiver->files[i])
            continue;
        close_file(receiver, receiver->files[i]);
        infile_free(receiver->files[i]);
    }
}

/* Joins a verified range to its neighbours. False if it overlaps one. */
static bool join_range(struct receiver *receiver, struct infile *file, uint64_t start, uint64_t end)
{
    for (size_t i = 0; i < file->range_count;) {
        if (start < file->ranges[i].end && file->ranges[i].start < end)
            return false;
        if (file->ranges[i].end != start && file->ranges[i].start != end) {
            i++;
            continue;
        }
        start = MIN(start, file->ranges[i].start);
        end = MAX(end, file->ranges[i].end);
        file->ranges[i] = file->ranges[--file->range_count];
    }
    if (file->range_count == MOST_RANGES)
        return false;
    file->ranges[file->range_count].start = start;
    file->ranges[file->range_count++].end = end;
    if (start == 0 && file->is_staged)
        receiver_feed_mark(receiver, file->record, end);
    return true;
}

static bool add_range(struct inbound *request, struct error *err)
{
    struct infile *file = request->item;
    const struct frame *frame = &request->frame;
    pthread_mutex_lock(&file->lock);
    bool fresh = has_flag(file, ENTRY_STRIPED) ||
                 join_range(receiver_of(request), file, frame->offset, frame->offset + frame->span);
    file->verified += fresh ? frame->span : 0;
    pthread_mutex_unlock(&file->lock);
    return fresh || fail(err, STATUS_BAD_REPLY, "a part of it came twice");
}

/* A dry run learns only from comparing that the file would be sent. */
static bool foresee_sending(struct receiver *receiver, const struct infile *file, struct error *err)
{
    struct landing landing = {.known = false};
    struct stat old;
    return !receiver->tree.plan.options.dry_run ||
           receiver->tree.plan.options.kind == KIND_VERIFY ||
           dry_run_foresee(receiver, &landing, &file->entry, fstat(file->fd, &old) ? NULL : &old,
                           err);
}

static bool open_to_compare(struct inbound *request, struct infile *file, struct error *err)
{
    struct receiver *receiver = receiver_of(request);
    const struct tree *tree = &receiver->tree;
    const struct place *place = &file->cursor.place;
    const struct entry_head *head = &file->entry.head;
    struct stat info;
    bool damaged = !tree->plan.options.dry_run &&
                   spool_is_damaged(&receiver->spool, path_hash(file->entry.path));
    if (!damaged && cursor_move(&file->cursor, tree, file->entry.path, err))
        file->fd = openat(place->folder, place->name, O_RDONLY | INFILE_FLAGS);
    request->reply.offset = file->have = head->size;
    if (file->fd < 0 || fstat(file->fd, &info) != 0 || !S_ISREG(info.st_mode) ||
        (uint64_t)info.st_size != head->size) {
        request->reply.outcome = OUTCOME_SEND;
        return foresee_sending(receiver, file, err);
    }
    file->mode_only =
        tree->plan.options.existing == EXISTING_UPDATE && mtime_matches(head, &info, place->folder);
    if (file->mode_only) {
        request->reply.outcome = OUTCOME_STAGED;
        file->verified = head->size;
        return true;
    }
    if (!direct_open(&file->direct, request->worker->settings->direct_io, file->fd, O_RDONLY,
                     head->size, err))
        return false;
    if (tree->plan.options.kind == KIND_VERIFY)
        direct_pass_cache(&file->direct, file->fd);
    return true;
}

static bool open_file(struct inbound *request, struct infile *file, struct error *err)
{
    const uint8_t *at = memcpy(file->encoded, request->payload, request->frame.length);
    if (!entry_decode(&file->entry, &at, at + request->frame.length, err))
        return false;
    if (file->entry.head.type != ENTRY_FILE)
        return fail(err, STATUS_BAD_REPLY, "only a file can be opened");
    if (!receiver_admits(receiver_of(request), &file->entry, err))
        return false;
    return has_flag(file, ENTRY_COMPARE) ? open_to_compare(request, file, err)
                                         : staged_open(request, err);
}

static void open_work(struct task *task)
{
    struct inbound *request = (struct inbound *)task;
    struct error err;
    if (inbound_verify(request) && !open_file(request, request->item, &err))
        inbound_fail(request, OUTCOME_FAILED, &err);
}

/*
 * ext4 and XFS run direct writes one at a time if they extend the file or must allocate. So the
 * file is made longer ahead of them. If that fails, the write itself reports what matters.
 */
static void allocate_ahead(struct infile *file, uint64_t start, uint64_t end)
{
    uint64_t step = has_flag(file, ENTRY_STRIPED) ? STRIPE_SIZE : ALLOCATION_STEP;
    uint64_t before = file->allocated, until = MIN(roundup(end, step), file->entry.head.size);
    if (end <= before || has_flag(file, ENTRY_SPARSE) ||
        !atomic_compare_exchange_strong(&file->allocated, &before, until))
        return;
    start -= start % step;
    fallocate(file->fd, 0, (off_t)start, (off_t)(until - start));
}

static bool write_chunk(struct infile *file, const struct inbound *request, struct error *err)
{
    uint64_t end = request->frame.offset + request->frame.span;
    if (file->direct.fd >= 0)
        allocate_ahead(file, request->frame.offset, end);
    if (!direct_write(&file->direct, file->fd, request->payload, request->frame.span,
                      (off_t)request->frame.offset))
        return staged_fail(receiver_of(request), file, "write", err);
    /* The disk works while we receive, and the last sync has little left to do. */
    if (file->direct.fd < 0 && end % WRITE_BACK_SIZE == 0)
        sync_file_range(file->fd, (off_t)(end - WRITE_BACK_SIZE), WRITE_BACK_SIZE,
                        SYNC_FILE_RANGE_WRITE);
    return true;
}

/* Sees that a range reads as zeros; when comparing, only looks. Clears *same if it did not. */
static bool clear_range(struct infile *file, struct inbound *request, bool *same, struct error *err)
{
    off_t at = (off_t)request->frame.offset;
    off_t end = (off_t)MIN(request->frame.offset + request->frame.span, file->have);
    bool writes = !has_flag(file, ENTRY_COMPARE);
    if (at >= end ||
        (writes && !fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, at, end - at)))
        return true;
    uint8_t *buffer = request->payload;
    while (*same && (at = lseek(file->fd, at, SEEK_DATA)) >= 0 && at < end) {
        size_t size = MIN((size_t)(end - at), request->worker->chunk_size);
        if (direct_read(&file->direct, file->fd, buffer, size, at) != (ssize_t)size)
            return fail_errno(err, "cannot read at the destination");
        bool zeros = !*buffer && !memcmp(buffer, buffer + 1, size - 1);
        *same = zeros || writes;
        if (!zeros && writes &&
            !direct_write(&file->direct, file->fd, memset(buffer, 0, size), size, at))
            return staged_fail(receiver_of(request), file, "write", err);
        at += (off_t)size;
    }
    return at >= 0 || errno == ENXIO || fail_errno(err, "cannot read at the destination");
}

static void chunk_work(struct task *task)
{
    struct inbound *request = (struct inbound *)task;
    struct infile *file = request->item;
    const struct frame *frame = &request->frame;
    struct error err;
    bool ok = true, same = true;
    if (frame->type == FRAME_CHECK) {
        same = direct_read(&file->direct, file->fd, request->payload, frame->span,
                           (off_t)frame->offset) == (ssize_t)frame->span &&
               frame_checksum(frame, request->payload, frame->span) == frame->checksum;
    } else if (!inbound_verify(request)) {
        return;
    } else if (frame->type == FRAME_DATA) {
        request->content = frame->span;
        ok = write_chunk(file, request, &err);
    } else {
        ok = clear_range(file, request, &same, &err);
    }
    if (ok && !same)
        request->reply.outcome = OUTCOME_SEND;
    else if (!ok || !add_range(request, &err))
        inbound_fail(request, OUTCOME_FAILED, &err);
}

/* The existing file stays, and gets the source's attributes. */
static bool commit_compared(struct receiver *receiver, struct infile *file, struct error *err)
{
    struct entry *entry = &file->entry;
    struct stat info;
    if (receiver->tree.plan.options.dry_run)
        return true;
    if (!stream_is_live(&receiver->stream, err))
        return false;
    bool applied = attributes_apply(file->fd, entry, receiver->tree.plan.options.preserve,
                                    &receiver->warnings, err);
    if (fsync(file->fd) != 0 || fstat(file->fd, &info) != 0) {
        error_set_errno(err, "cannot sync it at the destination");
        spool_mark_damaged(&receiver->spool, path_hash(entry->path));
        return false;
    }
    if (!applied && info.st_uid == user_present_uid())
        return false;
    if (!applied && !mode_matches(&entry->head, &info))
        warnings_add(&receiver->warnings, WARNING_MODE_LOST, entry->path,
                     "the file at the destination is another user's, and keeps its own mode");
    entry->head.flags &= (uint8_t)~ENTRY_COMPARE;
    if (file->mode_only) {
        receiver_feed_skipped(receiver, entry);
        return true;
    }
    uint64_t receipt = receipt_of(entry, &info);
    spool_add_receipts(&receiver->spool, &receipt, 1);
    receiver_feed(receiver, entry, stat_stamp(&info));
    return true;
}

static bool commit(struct inbound *request, struct infile *file, struct error *err)
{
    struct receiver *receiver = receiver_of(request);
    const struct tree *tree = &receiver->tree;
    uint64_t size = file->entry.head.size;
    bool striped = has_flag(file, ENTRY_STRIPED) && tree->plan.stripes > 1;
    if (file->verified !=
        (striped ? stripe_share(size, tree->plan.stripe, tree->plan.stripes) : size))
        return fail(err, STATUS_BAD_REPLY, "not all of it has arrived");
    if (!has_flag(file, ENTRY_COMPARE))
        return staged_commit(request, err);
    request->reply.outcome = OUTCOME_SKIPPED;
    return commit_compared(receiver, file, err);
}

/* Stripes, and an attempt that was stopped, leave the staged file for the next attempt. */
static void abandon(struct receiver *receiver, const struct infile *file, bool keeps_staged)
{
    if (!file->is_staged)
        return;
    receiver_feed_mark(receiver, file->record, MARK_ABANDONED);
    if (!keeps_staged && !has_flag(file, ENTRY_STRIPED) && !receiver->stream.ending)
        unlinkat(file->cursor.place.folder, file->staged, 0);
}

static void close_work(struct task *task)
{
    struct inbound *request = (struct inbound *)task;
    struct receiver *receiver = receiver_of(request);
    struct infile *file = request->item;
    struct error err;
    if (!inbound_verify(request))
        return;
    bool commits = request->frame.type == FRAME_COMMIT;
    bool keeps_staged = !commits && request->frame.offset; /* the sender will try again */
    bool ok = commits ? commit(request, file, &err)
                      : keeps_staged || foresee_sending(receiver, file, &err);
    if (!ok)
        inbound_fail(request, OUTCOME_FAILED, &err);
    if (!ok || !commits)
        abandon(receiver, file, keeps_staged);
    close_file(receiver, file);
}

static struct infile *infile_new(const struct inbound *request)
{
    struct infile *file = calloc(1, sizeof *file + request->frame.length);
    if (!file)
        return NULL;
    file->fd = -1;
    file->direct = DIRECT_CLOSED;
    file->writers.width = MAX(1, request->worker->cores / 2);
    file->direct_writers.width = DIRECT_DEPTH;
    cursor_init(&file->cursor);
    pthread_mutex_init(&file->lock, NULL);
    return file;
}

static bool chunk_fits(const struct infile *file, const struct inbound *request)
{
    const struct frame *frame = &request->frame;
    uint64_t size = file->entry.head.size;
    return frame->span && frame->offset <= size && frame->span <= size - frame->offset &&
           frame->length == (frame->type == FRAME_DATA ? frame->span : 0) &&
           (frame->type == FRAME_HOLE || frame->span <= request->worker->chunk_size) &&
           (frame->type != FRAME_DATA || !has_flag(file, ENTRY_COMPARE));
}

static bool in_turn(const struct infile *file, const struct inbound *request)
{
    const struct frame *frame = &request->frame;
    if (frame->type == FRAME_OPEN)
        return !file;
    if (!file || !file->usable || frame->file != path_hash(file->entry.path))
        return false;
    return frame->type == FRAME_COMMIT || frame->type == FRAME_ABANDON ? !file->busy
                                                                       : chunk_fits(file, request);
}

void infile_serve(struct receiver *receiver, struct inbound *request)
{
    const struct frame *frame = &request->frame;
    struct infile *file = frame->item < MOST_INFILES ? receiver->files[frame->item] : NULL;
    struct error err = {STATUS_BAD_REPLY, "a frame out of turn, or outside its file"};
    bool ok = frame->item < MOST_INFILES && in_turn(file, request);
    if (ok && !file) {
        file = receiver->files[frame->item] = infile_new(request);
        ok = file || fail_memory(&err);
    }
    if (!ok) {
        inbound_fail(request, OUTCOME_GONE, &err);
        wire_reply(request);
        return;
    }
    bool closes = frame->type == FRAME_COMMIT || frame->type == FRAME_ABANDON;
    request->item = file;
    file->busy++;
    file->usable &= !closes;
    if (closes || frame->type == FRAME_OPEN)
        receiver_work(receiver, request, NULL, closes ? close_work : open_work);
    else
        receiver_work(receiver, request,
                      file->direct.fd >= 0 ? &file->direct_writers : &file->writers, chunk_work);
}

void infile_served(struct receiver *receiver, struct inbound *request)
{
    struct infile *file = request->item;
    enum outcome outcome = request->reply.outcome;
    file->busy--;
    if (request->frame.type == FRAME_OPEN)
        file->usable = outcome == OUTCOME_DONE || outcome == OUTCOME_STAGED;
    else if (outcome == OUTCOME_CORRUPT)
        file->usable = true;
    if (!file->usable) {
        stream_close_fd(&receiver->stream, &file->fd);
        stream_close_fd(&receiver->stream, &file->direct.fd);
        receiver->files[request->frame.item] = NULL;
        infile_free(file);
    }
}

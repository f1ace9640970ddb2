/* Receiving a file chunk by chunk, or comparing the existing one with the source. */
#include "base/file.h"
#include "base/text.h"
#include "storage/staged.h"
#include "worker/attributes.h"
#include "worker/receiver.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    MOST_RANGES = WIRE_SLOTS + 2,
    WRITE_BACK_SIZE = 8 << 20
};
enum {
    FILE_FLAGS = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC
};

struct infile {
    unsigned busy; /* these two are the progress thread's */
    bool usable;
    struct job_group writers;

    struct entry entry;
    struct cursor cursor;
    char staged[STAGED_NAME_SIZE];
    int fd;
    uint64_t have;   /* the size of what was there at first */
    uint64_t record; /* in the feed */
    bool fed;

    pthread_mutex_t lock; /* guards what is verified: ranges that do not touch, in no order */
    struct {
        uint64_t start, end;
    } ranges[MOST_RANGES];
    size_t range_count;
    uint64_t verified;
    uint8_t encoded[];
};

static bool has_flag(const struct infile *file, int flag)
{
    return file->entry.head.flags & flag;
}

static void infile_free(struct infile *file)
{
    close_fd(&file->fd);
    cursor_close(&file->cursor);
    pthread_mutex_destroy(&file->lock);
    free(file);
}

void infiles_free(struct receiver *receiver)
{
    for (size_t i = 0; i < MOST_INFILES; i++)
        if (receiver->files[i])
            infile_free(receiver->files[i]);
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
    if (start == 0 && file->fed)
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

/* What a stripe leaves in the spool when its ranges are in the staged file. */
static uint64_t stripe_receipt(const struct tree *tree, const struct infile *file, unsigned stripe)
{
    struct statx info = {0};
    statx(file->fd, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &info);
    const uint64_t parts[] = {
        path_hash(file->entry.path),     file->entry.head.version, info.stx_ino,
        (uint64_t)info.stx_btime.tv_sec, info.stx_btime.tv_nsec,   stripe};
    return hash_bytes(parts, sizeof parts, tree->run);
}

static bool stripes_sent_all(const struct receiver *receiver, const struct infile *file)
{
    const struct tree *tree = &receiver->tree;
    bool all =
        tree->stripes <= 1 && tree->stripes_before > 1 && file->have == file->entry.head.size;
    for (unsigned stripe = 0; all && stripe < tree->stripes_before; stripe++)
        all = spool_has_receipt(&receiver->spool, stripe_receipt(tree, file, stripe));
    return all;
}

/* What an earlier attempt staged is used again only if it is still a private file of ours. */
static bool open_staged(struct infile *file, struct stat *info, struct error *err)
{
    int folder = file->cursor.place.folder;
    for (int tries = 0; tries < 2; tries++) {
        file->fd = openat(folder, file->staged,
                          O_RDWR | O_CREAT | (tries ? O_EXCL : 0) | FILE_FLAGS, 0600);
        if (file->fd >= 0 && !fstat(file->fd, info) &&
            (tries || (S_ISREG(info->st_mode) && info->st_nlink == 1 &&
                       (info->st_uid == geteuid() || !info->st_size))))
            return true;
        error_set_errno(err, "cannot create it at the destination");
        close_fd(&file->fd);
        unlinkat(folder, file->staged, 0);
    }
    return false;
}

static bool has_room(const struct infile *file, const struct stat *staged, struct error *err)
{
    struct statvfs system;
    uint64_t needed = MIN(file->entry.head.size, file->entry.head.allocated);
    if (fstatvfs(file->fd, &system) != 0 || !system.f_blocks || has_flag(file, ENTRY_STRIPED))
        return true;
    uint64_t room = (geteuid() ? system.f_bavail : system.f_bfree) * system.f_frsize;
    return needed <= room + (uint64_t)staged->st_blocks * 512 ||
           fail(err, STATUS_NO_SPACE,
                "no space left at the destination: it needs %" PRIu64 " bytes, and %" PRIu64
                " are free",
                needed, room);
}

static bool open_to_write(struct inbound *request, struct infile *file, struct error *err)
{
    struct receiver *receiver = receiver_of(request);
    const struct place *place = &file->cursor.place;
    struct stat info;
    if (receiver->tree.dry_run || (has_flag(file, ENTRY_STRIPED) && receiver->tree.stripes <= 1))
        return fail(err, STATUS_BAD_REPLY, "a frame out of turn");
    if (!folder_enter(receiver, &file->cursor, file->entry.path, err))
        return false;
    if (!folder_not_in_the_way(place, err) || !open_staged(file, &info, err))
        return false;
    if (!has_room(file, &info, err)) {
        unlinkat(place->folder, file->staged, 0);
        return false;
    }
    /* On a first attempt, whatever is there is the other stripes' work. */
    file->have =
        has_flag(file, ENTRY_STRIPED) && !receiver->tree.resume ? 0 : (uint64_t)info.st_size;
    request->reply.offset = file->have;
    if (stripes_sent_all(receiver, file)) {
        request->reply.outcome = OUTCOME_STAGED;
        file->verified = file->have;
    }
    file->entry.head.stamp = info.st_ino;
    file->record = receiver_feed(receiver, &file->entry, 0);
    file->fed = true;
    return true;
}

static void open_to_compare(struct inbound *request, struct infile *file)
{
    const struct place *place = &file->cursor.place;
    struct error ignored;
    struct stat info;
    if (cursor_move(&file->cursor, &receiver_of(request)->tree, file->entry.path, &ignored))
        file->fd = openat(place->folder, place->name, O_RDONLY | FILE_FLAGS);
    if (file->fd < 0 || fstat(file->fd, &info) != 0 || !S_ISREG(info.st_mode) ||
        (uint64_t)info.st_size != file->entry.head.size)
        request->reply.outcome = OUTCOME_SEND;
    request->reply.offset = file->have = file->entry.head.size;
}

static void open_work(struct task *task)
{
    struct inbound *request = (struct inbound *)task;
    struct infile *file = request->item;
    struct error err = {STATUS_BAD_REPLY, "only a file can be opened"};
    const uint8_t *at = memcpy(file->encoded, request->payload, request->frame.length);
    if (!inbound_verify(request))
        return;
    bool ok = entry_decode(&file->entry, &at, at + request->frame.length, &err) &&
              file->entry.head.type == ENTRY_FILE;
    if (ok)
        staged_name(file->staged, receiver_of(request)->tree.transfer, path_hash(file->entry.path));
    if (ok && has_flag(file, ENTRY_COMPARE))
        open_to_compare(request, file);
    else if (!ok || !open_to_write(request, file, &err))
        inbound_fail(request, OUTCOME_FAILED, &err);
}

static bool write_chunk(const struct infile *file, const struct inbound *request, struct error *err)
{
    uint64_t end = request->frame.offset + request->frame.span;
    if (!write_at(file->fd, request->payload, request->frame.span, (off_t)request->frame.offset))
        return fail_errno(err, "cannot write at the destination");
    /* The disk works while we receive, and the last sync has little left to do. */
    if (end % WRITE_BACK_SIZE == 0)
        sync_file_range(file->fd, (off_t)(end - WRITE_BACK_SIZE), WRITE_BACK_SIZE,
                        SYNC_FILE_RANGE_WRITE);
    return true;
}

/* Sees that a range reads as zeros; when comparing, only looks. Clears *same if it did not. */
static bool clear_range(const struct infile *file, struct inbound *request, bool *same,
                        struct error *err)
{
    off_t at = (off_t)request->frame.offset;
    off_t end = (off_t)MIN(request->frame.offset + request->frame.span, file->have);
    bool writes = !has_flag(file, ENTRY_COMPARE);
    if (at >= end ||
        (writes && !fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, at, end - at)))
        return true;
    uint8_t *buffer = request->payload;
    while (*same && (at = lseek(file->fd, at, SEEK_DATA)) >= 0 && at < end) {
        size_t size = MIN((size_t)(end - at), worker.chunk_size);
        if (read_at(file->fd, buffer, size, at) != (ssize_t)size)
            return fail_errno(err, "cannot read at the destination");
        bool zeros = !*buffer && !memcmp(buffer, buffer + 1, size - 1);
        *same = zeros || writes;
        if (!zeros && writes && !write_at(file->fd, memset(buffer, 0, size), size, at))
            return fail_errno(err, "cannot write at the destination");
        at += (off_t)size;
    }
    return at >= 0 || errno == ENXIO || fail_errno(err, "cannot read at the destination");
}

static void chunk_work(struct task *task)
{
    struct inbound *request = (struct inbound *)task;
    const struct infile *file = request->item;
    const struct frame *frame = &request->frame;
    struct error err;
    bool ok = true, same = true;
    if (frame->type == FRAME_CHECK) {
        same = read_at(file->fd, request->payload, frame->span, (off_t)frame->offset) ==
                   (ssize_t)frame->span &&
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

static bool commit_compared(struct receiver *receiver, struct infile *file, struct error *err)
{
    struct stat info;
    if (receiver->tree.dry_run)
        return true;
    /* Another user's file with the right content is as good as it can be made. */
    bool applied = attributes_apply(file->fd, &file->entry, err);
    if (fsync(file->fd) != 0 || fstat(file->fd, &info) != 0)
        return fail_errno(err, "cannot sync it at the destination");
    if (!applied && info.st_uid == geteuid())
        return false;
    uint64_t receipt = receipt_of(&file->entry, &info);
    spool_add_receipts(&receiver->spool, &receipt, 1);
    file->entry.head.flags &= (uint8_t)~ENTRY_COMPARE;
    receiver_feed(receiver, &file->entry, stat_stamp(&info));
    return true;
}

static bool commit_stripe(struct receiver *receiver, const struct infile *file, struct error *err)
{
    if (fdatasync(file->fd) != 0)
        return fail_errno(err, "cannot sync it at the destination");
    uint64_t receipt = stripe_receipt(&receiver->tree, file, receiver->tree.stripe);
    spool_add_receipts(&receiver->spool, &receipt, 1);
    return true;
}

static bool commit_staged(struct receiver *receiver, const struct infile *file, struct error *err)
{
    const struct place *place = &file->cursor.place;
    struct stat info, named;
    /* The long sync comes before the mode, which could keep a later attempt from resuming. */
    if (ftruncate(file->fd, (off_t)file->entry.head.size) != 0 ||
        (!(file->entry.head.mode & S_IWUSR) && fdatasync(file->fd) != 0))
        return fail_errno(err, "cannot write at the destination");
    if (!attributes_apply(file->fd, &file->entry, err))
        return false;
    if (fsync(file->fd) != 0 || fstat(file->fd, &info) != 0)
        return fail_errno(err, "cannot sync it at the destination");
    if (!folder_in_place(receiver, &file->cursor, file->entry.path, err))
        return false;
    if (fstatat(place->folder, file->staged, &named, AT_SYMLINK_NOFOLLOW) != 0 ||
        named.st_ino != info.st_ino)
        return fail(err, STATUS_CONFLICT, "its staged file was removed while it was written");
    uint64_t receipt = receipt_of(&file->entry, &info);
    spool_add_receipts(&receiver->spool, &receipt, 1);
    if (renameat(place->folder, file->staged, place->folder, place->name) != 0)
        return fail_errno(err, "cannot put it in place at the destination");
    receiver_feed_mark(receiver, file->record, stat_stamp(&info));
    return true;
}

static bool commit(struct inbound *request, struct infile *file, struct error *err)
{
    struct receiver *receiver = receiver_of(request);
    const struct tree *tree = &receiver->tree;
    uint64_t size = file->entry.head.size;
    bool striped = has_flag(file, ENTRY_STRIPED) && tree->stripes > 1;
    if (file->verified != (striped ? stripe_share(size, tree->stripe, tree->stripes) : size))
        return fail(err, STATUS_BAD_REPLY, "not all of it has arrived");
    if (!has_flag(file, ENTRY_COMPARE))
        return (striped ? commit_stripe : commit_staged)(receiver, file, err);
    request->reply.outcome = OUTCOME_SKIPPED;
    return commit_compared(receiver, file, err);
}

static void close_work(struct task *task)
{
    struct inbound *request = (struct inbound *)task;
    struct infile *file = request->item;
    struct error err;
    if (!inbound_verify(request))
        return;
    bool commits = request->frame.type == FRAME_COMMIT;
    if (!commits || !commit(request, file, &err)) {
        if (commits)
            inbound_fail(request, OUTCOME_FAILED, &err);
        if (file->fed)
            receiver_feed_mark(receiver_of(request), file->record, MARK_ABANDONED);
        if (file->fed && (commits || !request->frame.offset) && !has_flag(file, ENTRY_STRIPED))
            unlinkat(file->cursor.place.folder, file->staged, 0);
    }
    close_fd(&file->fd); /* here, because freeing a removed file's blocks takes time */
}

static struct infile *infile_new(const struct inbound *request)
{
    struct infile *file = calloc(1, sizeof *file + request->frame.length);
    if (!file)
        return NULL;
    file->fd = -1;
    file->writers.width = MAX(1, worker.cores / 2);
    cursor_init(&file->cursor);
    pthread_mutex_init(&file->lock, NULL);
    return file;
}

static bool chunk_fits(const struct infile *file, const struct frame *frame)
{
    uint64_t size = file->entry.head.size;
    return frame->span && frame->offset <= size && frame->span <= size - frame->offset &&
           frame->length == (frame->type == FRAME_DATA ? frame->span : 0) &&
           (frame->type == FRAME_HOLE || frame->span <= worker.chunk_size) &&
           (frame->type != FRAME_DATA || !has_flag(file, ENTRY_COMPARE));
}

static bool in_turn(const struct infile *file, const struct frame *frame)
{
    if (frame->type == FRAME_OPEN)
        return !file;
    if (!file || !file->usable || frame->file != path_hash(file->entry.path))
        return false;
    return frame->type == FRAME_COMMIT || frame->type == FRAME_ABANDON ? !file->busy
                                                                       : chunk_fits(file, frame);
}

void infile_serve(struct receiver *receiver, struct inbound *request)
{
    const struct frame *frame = &request->frame;
    struct infile *file = frame->item < MOST_INFILES ? receiver->files[frame->item] : NULL;
    struct error err = {STATUS_BAD_REPLY, "a frame out of turn, or outside its file"};
    bool ok = frame->item < MOST_INFILES && in_turn(file, frame);
    if (ok && !file)
        ok = (file = receiver->files[frame->item] = infile_new(request)) || fail_memory(&err);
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
        receiver_work(receiver, request, &file->writers, chunk_work);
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
        receiver->files[request->frame.item] = NULL;
        infile_free(file);
    }
}

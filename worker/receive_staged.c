/* The staged copy of a large file: making or resuming it, and putting it in place. */
#include "base/file.h"
#include "worker/attributes.h"
#include "worker/infile.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

/*
 * After a failed write-back, Linux reports the error once and marks the pages clean. Later reads
 * and syncs then succeed, while the disk holds other bytes. The note in the spool is for the other
 * stripes, and for when the file cannot be removed either.
 */
bool staged_fail(const struct receiver *receiver, const struct infile *file, const char *what,
                 struct error *err)
{
    error_set_errno(err, "cannot %s it at the destination", what);
    spool_mark_damaged(&receiver->spool, path_hash(file->entry.path));
    unlinkat(file->cursor.place.folder, file->staged, 0);
    return false;
}

/* A network file system may report a failed write only here. */
bool staged_close(const struct receiver *receiver, struct infile *file, struct error *err)
{
    int fd = file->fd;
    file->fd = -1;
    close_fd(&file->direct.fd); /* its writes have reported their errors already */
    return fd < 0 || !close(fd) || staged_fail(receiver, file, "write", err);
}

/* What a stripe leaves in the spool when its ranges are in the staged file. */
static uint64_t stripe_receipt(const struct tree *tree, const struct infile *file, unsigned stripe)
{
    struct statx info = {0};
    statx(file->fd, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &info);
    const uint64_t parts[] = {
        path_hash(file->entry.path),     file->entry.head.version, info.stx_ino,
        (uint64_t)info.stx_btime.tv_sec, info.stx_btime.tv_nsec,   stripe};
    return hash_bytes(parts, sizeof parts, tree->plan.run);
}

static bool stripes_sent_all(const struct receiver *receiver, const struct infile *file)
{
    const struct tree *tree = &receiver->tree;
    bool all = tree->plan.stripes <= 1 && tree->plan.stripes_before > 1 &&
               file->have == file->entry.head.size;
    for (unsigned stripe = 0; all && stripe < tree->plan.stripes_before; stripe++)
        all = spool_has_receipt(&receiver->spool, stripe_receipt(tree, file, stripe));
    return all;
}

/* Takes over what the first release staged, and removes what a failed write has damaged. */
static bool prepare_name(const struct spool *spool, const struct infile *file, struct error *err)
{
    int folder = file->cursor.place.folder;
    uint64_t key = path_hash(file->entry.path);
    if (spool->owners.former) {
        char former[STAGED_NAME_SIZE];
        staged_name(former, spool->owners.former, key);
        staged_publish(folder, former, file->staged, false);
    }
    if (!spool_is_damaged(spool, key))
        return true;
    /* Other stripes may have written their ranges, so only the attempt after them starts anew. */
    if (has_flag(file, ENTRY_STRIPED))
        return fail(err, STATUS_IO, "another stripe could not write it");
    if (unlinkat(folder, file->staged, 0) != 0 && errno != ENOENT)
        return fail_errno(err, "cannot remove its damaged partial file");
    spool_clear_damaged(spool, key);
    return true;
}

/* A file that has the name is used only if it is a private one of ours: anybody can guess names. */
static bool open_private(struct infile *file, struct stat *info, struct error *err)
{
    int folder = file->cursor.place.folder;
    for (int tries = 0; tries < 2; tries++) {
        file->fd = openat(folder, file->staged, O_RDWR | O_CREAT | O_EXCL | INFILE_FLAGS, 0600);
        bool is_new = file->fd >= 0;
        if (!is_new && errno == EEXIST)
            file->fd = openat(folder, file->staged, O_RDWR | INFILE_FLAGS);
        if (file->fd >= 0 && !fstat(file->fd, info) &&
            (is_new ||
             (S_ISREG(info->st_mode) && info->st_nlink == 1 && info->st_uid == user_present_uid())))
            return true;
        errno = file->fd >= 0 ? EEXIST : errno;
        error_set_errno(err, "cannot create it at the destination");
        close_fd(&file->fd);
        unlinkat(folder, file->staged, 0);
    }
    return false;
}

uint64_t free_bytes(const struct statvfs *system)
{
    return (user_present_uid() ? system->f_bavail : system->f_bfree) * system->f_frsize;
}

bool fail_no_room(struct error *err, uint64_t needed, uint64_t room)
{
    return fail(err, STATUS_NO_SPACE,
                "no space left at the destination: it needs %" PRIu64 " bytes, and %" PRIu64
                " are free",
                needed, room);
}

static bool has_room(const struct infile *file, const struct stat *staged, struct error *err)
{
    struct statvfs system;
    uint64_t needed = MIN(file->entry.head.size, file->entry.head.allocated);
    if (fstatvfs(file->fd, &system) != 0 || !system.f_blocks || has_flag(file, ENTRY_STRIPED))
        return true;
    return needed <= free_bytes(&system) + (uint64_t)staged->st_blocks * 512 ||
           fail_no_room(err, needed, free_bytes(&system));
}

/* A worker that was killed may have taken the one report of a failed write-back with it. */
static bool drop_cached_pages(const struct receiver *receiver, const struct infile *file,
                              struct error *err)
{
    if (fdatasync(file->fd) != 0)
        return staged_fail(receiver, file, "sync", err);
    posix_fadvise(file->fd, 0, 0, POSIX_FADV_DONTNEED);
    return true;
}

bool staged_open(struct inbound *request, struct error *err)
{
    struct receiver *receiver = receiver_of(request);
    struct infile *file = request->item;
    const struct place *place = &file->cursor.place;
    struct stat info;
    if (receiver->tree.plan.options.dry_run ||
        (has_flag(file, ENTRY_STRIPED) && receiver->tree.plan.stripes <= 1))
        return fail(err, STATUS_BAD_REPLY, "a frame out of turn");
    staged_name(file->staged, receiver->spool.owners.present, path_hash(file->entry.path));
    if (!folder_enter(receiver, &file->cursor, file->entry.path, err) ||
        !folder_not_in_the_way(place, err) || !prepare_name(&receiver->spool, file, err) ||
        !open_private(file, &info, err))
        return false;
    if (!has_room(file, &info, err) ||
        !direct_open(&file->direct, request->worker->settings->direct_io, file->fd, O_RDWR,
                     file->entry.head.size, err)) {
        unlinkat(place->folder, file->staged, 0);
        return false;
    }
    /* On a first attempt, whatever is there is the other stripes' work. */
    file->have =
        has_flag(file, ENTRY_STRIPED) && !receiver->tree.plan.resume ? 0 : (uint64_t)info.st_size;
    request->reply.offset = file->have;
    if (stripes_sent_all(receiver, file)) {
        request->reply.outcome = OUTCOME_STAGED;
        file->verified = file->have;
    } else if (file->have && !drop_cached_pages(receiver, file, err)) {
        return false;
    }
    file->entry.head.stamp = info.st_ino;
    file->record = receiver_feed(receiver, &file->entry, 0);
    file->is_staged = true;
    return true;
}

static bool commit_stripe(struct receiver *receiver, struct infile *file, struct error *err)
{
    uint64_t receipt = stripe_receipt(&receiver->tree, file, receiver->tree.plan.stripe);
    if (fdatasync(file->fd) != 0)
        return staged_fail(receiver, file, "sync", err);
    if (!staged_close(receiver, file, err))
        return false;
    spool_add_receipts(&receiver->spool, &receipt, 1);
    return true;
}

/* Gives it its size and attributes, syncs it and closes it. */
static bool finish(struct receiver *receiver, struct infile *file, struct stat *info,
                   struct error *err)
{
    /* The long sync comes before the mode, which could keep a later attempt from resuming. */
    if (ftruncate(file->fd, (off_t)file->entry.head.size) != 0 ||
        (!(file->entry.head.mode & S_IWUSR) && fdatasync(file->fd) != 0))
        return staged_fail(receiver, file, "write", err);
    if (!attributes_apply(file->fd, &file->entry, receiver->tree.plan.options.preserve,
                          &receiver->warnings, err))
        return false;
    if (fsync(file->fd) != 0 || fstat(file->fd, info) != 0)
        return staged_fail(receiver, file, "sync", err);
    return staged_close(receiver, file, err);
}

bool staged_commit(struct inbound *request, struct error *err)
{
    struct receiver *receiver = receiver_of(request);
    struct infile *file = request->item;
    const struct place *place = &file->cursor.place;
    struct stat info, named;
    if (has_flag(file, ENTRY_STRIPED))
        return commit_stripe(receiver, file, err);
    if (!finish(receiver, file, &info, err) ||
        !folder_in_place(receiver, &file->cursor, file->entry.path, err))
        return false;
    if (fstatat(place->folder, file->staged, &named, AT_SYMLINK_NOFOLLOW) != 0 ||
        named.st_ino != info.st_ino)
        return fail(err, STATUS_CONFLICT, "its staged file was removed while it was written");
    uint64_t receipt = receipt_of(&file->entry, &info);
    spool_add_receipts(&receiver->spool, &receipt, 1);
    enum outcome outcome = receiver_publish(receiver, place, file->staged, err);
    if (outcome == OUTCOME_FAILED)
        return false;
    /* If another file kept the name, it lacks this stamp, and so is not relayed. */
    receiver_feed_mark(receiver, file->record, stat_stamp(&info));
    request->reply.outcome = (uint8_t)outcome;
    return true;
}

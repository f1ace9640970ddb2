/* Deciding whether an entry is to be sent, by what has its name at the destination. */
#include "base/file.h"
#include "storage/times.h"
#include "worker/attributes.h"
#include "worker/receiver.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_LOOKS = 3
};

bool same_symlink(const struct place *place, const char *target)
{
    char found[PATH_MAX];
    ssize_t length = readlinkat(place->folder, place->name, found, sizeof found);
    return length == (ssize_t)strlen(target) && !memcmp(found, target, (size_t)length);
}

static bool same_inode(const struct tree *tree, const char *path, const struct stat *info)
{
    struct cursor cursor;
    struct stat other;
    struct error ignored;
    cursor_init(&cursor);
    bool same = cursor_move(&cursor, tree, path, &ignored) &&
                !fstatat(cursor.place.folder, cursor.place.name, &other, AT_SYMLINK_NOFOLLOW) &&
                other.st_dev == info->st_dev && other.st_ino == info->st_ino;
    cursor_close(&cursor);
    return same;
}

static bool is_newer(const struct stat *info, const struct entry_head *head)
{
    return !S_ISDIR(info->st_mode) &&
           (info->st_mtim.tv_sec != head->mtime_sec ? info->st_mtim.tv_sec > head->mtime_sec
                                                    : info->st_mtim.tv_nsec > head->mtime_nsec);
}

/* What to do about an entry whose name is taken by `info`. */
static enum outcome judge(const struct receiver *receiver, const struct place *place,
                          const struct entry *entry, const struct stat *info)
{
    const struct tree *tree = &receiver->tree;
    bool file = entry->head.type == ENTRY_FILE && S_ISREG(info->st_mode) &&
                (uint64_t)info->st_size == entry->head.size;
    if (file && spool_has_receipt(&receiver->spool, receipt_of(entry, info)))
        return OUTCOME_PRESENT;
    if (tree->plan.options.existing == EXISTING_KEEP)
        return OUTCOME_SKIPPED;
    if (tree->plan.options.existing == EXISTING_REPLACE)
        return OUTCOME_SEND;
    if (tree->plan.options.existing == EXISTING_NEWER && is_newer(info, &entry->head))
        return OUTCOME_SKIPPED;
    if (file && tree->plan.options.existing == EXISTING_CHECKSUM)
        return OUTCOME_COMPARE;
    /* An offer has no ACL and no owner. What is to be set comes when the file is opened. */
    if (file && mtime_matches(&entry->head, info, place->folder))
        return mode_matches(&entry->head, info) && !tree->plan.options.preserve ? OUTCOME_SKIPPED
                                                                                : OUTCOME_COMPARE;
    bool same = entry->head.type == ENTRY_SYMLINK    ? same_symlink(place, entry->link)
                : entry->head.type == ENTRY_HARDLINK ? same_inode(tree, entry->link, info)
                                                     : false;
    return same ? OUTCOME_SKIPPED : OUTCOME_SEND;
}

/* Fails with NOT_FOUND if nothing has the name. A stale NFS handle is mended by a new walk. */
static bool look_up(const struct tree *tree, struct cursor *cursor, const char *path,
                    struct stat *info, struct error *err)
{
    for (int looks = 1;; looks++) {
        if (cursor_move(cursor, tree, path, err)) {
            if (stat_fresh(cursor->place.folder, cursor->place.name, info))
                return true;
            error_set_errno(err, "cannot tell whether it exists at the destination");
        }
        if (err->code != STATUS_IO || looks == MOST_LOOKS)
            return false;
        cursor_close(cursor);
    }
}

/* Errors that sending either mends, by making a folder or opening it to us, or reports itself. */
static bool is_left_to_sending(const struct error *err)
{
    return err->code == STATUS_NOT_FOUND || err->code == STATUS_PERMISSION ||
           err->code == STATUS_WRONG_TYPE;
}

/* Whether a file or a symlink stands where a folder above the entry belongs. */
static bool way_is_blocked(const struct tree *tree, const struct cursor *cursor, const char *path)
{
    char above[PATH_MAX];
    struct error ignored;
    const char *slash = strrchr(path, '/');
    if (!slash)
        return false;
    snprintf(above, sizeof above, "%s%s%.*s", tree->path, *tree->path ? "/" : "",
             (int)(slash - path), path);
    if (cursor->place.folder >= 0)
        return strcmp(cursor->place.path, above);
    int fd = root_open_path(&tree->root, tree->path, O_PATH | O_DIRECTORY, &ignored);
    bool blocked = false;
    for (char *rest = above + strlen(tree->path) + (*tree->path != 0); fd >= 0 && rest;) {
        int next = openat(fd, strsep(&rest, "/"), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        blocked = next < 0 && (errno == ENOTDIR || errno == ELOOP);
        close_fd(&fd);
        fd = next;
    }
    close_fd(&fd);
    return blocked;
}

static enum outcome answer_verify(struct receiver *receiver, struct cursor *cursor,
                                  const struct entry *entry, struct error *err)
{
    const struct tree *tree = &receiver->tree;
    struct stat info;
    bool taken = look_up(tree, cursor, entry->path, &info, err);
    if (way_is_blocked(tree, cursor, entry->path) || (tree->root_is_link && *entry->path))
        return OUTCOME_ABSENT;
    if (taken)
        return verify_judge(tree, &cursor->place, entry, &info, err);
    return err->code == STATUS_NOT_FOUND || err->code == STATUS_WRONG_TYPE ? OUTCOME_ABSENT
                                                                           : OUTCOME_FAILED;
}

static enum outcome answer_copy(struct receiver *receiver, struct cursor *cursor,
                                struct landing *landing, const struct entry *entry,
                                struct error *err)
{
    const struct tree *tree = &receiver->tree;
    const struct copy_options *options = &tree->plan.options;
    struct stat info;
    bool folder = entry->head.type == ENTRY_FOLDER;
    bool looks = !folder || options->delete || options->dry_run;
    bool taken = looks && look_up(tree, cursor, entry->path, &info, err);
    /* A mirror follows no symlink below its top, and replaces what has changed its type there. */
    bool blocked = options->delete &&way_is_blocked(tree, cursor, entry->path);
    if (blocked || (options->delete &&taken && *entry->path && folder != S_ISDIR(info.st_mode)))
        return !options->dry_run ? OUTCOME_DEFERRED : blocked ? OUTCOME_ABSENT : OUTCOME_SEND;
    if (!folder && !taken && !is_left_to_sending(err))
        return OUTCOME_FAILED;
    enum outcome outcome = !taken   ? OUTCOME_ABSENT
                           : folder ? OUTCOME_SEND
                                    : judge(receiver, &cursor->place, entry, &info);
    bool wanted = outcome == OUTCOME_SEND || outcome == OUTCOME_ABSENT;
    if (wanted && options->dry_run &&
        !dry_run_foresee(receiver, landing, entry, taken && !folder ? &info : NULL, err))
        return OUTCOME_FAILED;
    if (folder && taken && options->dry_run)
        return OUTCOME_DONE;
    if (outcome == OUTCOME_PRESENT) {
        struct entry present = *entry;
        present.head.flags &= (uint8_t)~ENTRY_ABSENT;
        receiver_feed(receiver, &present, stat_stamp(&info));
    } else if (outcome == OUTCOME_SKIPPED) {
        receiver_feed_skipped(receiver, entry);
    }
    return outcome;
}

/* It is not copied, so a mirror leaves what has its name. To a verify, only its like is no extra.
 */
static void answer_special(struct receiver *receiver, struct cursor *cursor,
                           const struct entry *entry)
{
    struct stat info;
    struct error ignored;
    bool unlike = receiver->tree.plan.options.kind == KIND_VERIFY &&
                  look_up(&receiver->tree, cursor, entry->path, &info, &ignored) &&
                  (S_ISREG(info.st_mode) || S_ISDIR(info.st_mode) || S_ISLNK(info.st_mode));
    receiver_feed(receiver, entry, 0);
    extras_note_source(receiver, entry->path, unlike ? PRUNE_REMOVE : PRUNE_IGNORE);
}

enum outcome offer_answer(struct receiver *receiver, struct cursor *cursor, struct landing *landing,
                          const struct entry *entry, struct error *err)
{
    if (entry->head.type == ENTRY_SPECIAL) {
        answer_special(receiver, cursor, entry);
        return OUTCOME_SKIPPED;
    }
    enum outcome outcome = receiver->tree.plan.options.kind == KIND_VERIFY
                               ? answer_verify(receiver, cursor, entry, err)
                               : answer_copy(receiver, cursor, landing, entry, err);
    extras_note_source(receiver, entry->path,
                       outcome == OUTCOME_DEFERRED ? PRUNE_REMOVE : PRUNE_ENTER);
    return outcome;
}

/* Deciding whether an entry is to be sent, by what has its name at the destination. */
#include "storage/times.h"
#include "worker/attributes.h"
#include "worker/receiver.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_LOOKS = 3
};

static bool same_symlink(const struct place *place, const char *target)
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

enum outcome offer_answer(struct receiver *receiver, struct cursor *cursor, struct landing *landing,
                          const struct entry *entry, struct error *err)
{
    struct stat info;
    bool folder = entry->head.type == ENTRY_FOLDER;
    bool taken = !folder && look_up(&receiver->tree, cursor, entry->path, &info, err);
    if (!folder && !taken && !is_left_to_sending(err))
        return OUTCOME_FAILED;
    enum outcome outcome = taken ? judge(receiver, &cursor->place, entry, &info) : OUTCOME_SEND;
    if (outcome == OUTCOME_SEND && receiver->tree.plan.options.dry_run &&
        !dry_run_foresee(receiver, landing, entry, taken ? &info : NULL, err))
        return OUTCOME_FAILED;
    if (outcome == OUTCOME_PRESENT) {
        struct entry present = *entry;
        present.head.flags &= (uint8_t)~ENTRY_ABSENT;
        receiver_feed(receiver, &present, stat_stamp(&info));
    } else if (outcome == OUTCOME_SKIPPED) {
        receiver_feed_skipped(receiver, entry);
    }
    return outcome;
}

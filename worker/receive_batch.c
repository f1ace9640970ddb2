/* Answering offers, and putting packs of small files, links and folders in place. */
#include "base/file.h"
#include "base/text.h"
#include "storage/staged.h"
#include "worker/attributes.h"
#include "worker/receiver.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct batch {
    struct inbound *request;
    struct receiver *receiver;
    struct cursor cursor;
    int count;
    struct entry entries[MOST_BATCH];
    struct {
        enum {
            UNSTAGED,
            STAGED
        } state;
        int fd;
        struct stat info;
        struct error err;
    } work[MOST_BATCH];
};

static bool begin(struct batch *batch, struct task *task)
{
    struct error err = {STATUS_BAD_REPLY, "a manifest holds an entry that is not for sending"};
    struct inbound *request = batch->request = (struct inbound *)task;
    batch->receiver = receiver_of(request);
    cursor_init(&batch->cursor);
    if (!inbound_verify(request))
        return false;
    batch->count = entries_decode(batch->entries, request->payload, request->frame.length, &err);
    for (int i = 0; i < batch->count; i++) {
        batch->work[i].state = UNSTAGED;
        batch->work[i].fd = -1;
        batch->work[i].err.code = STATUS_OK;
        request->reply_payload[i] = OUTCOME_DONE;
        if (batch->entries[i].head.type > ENTRY_HARDLINK)
            batch->count = -1;
    }
    if (batch->count < 0)
        inbound_fail(request, OUTCOME_FAILED, &err);
    return batch->count >= 0;
}

static void end(struct batch *batch)
{
    uint8_t *payload = batch->request->reply_payload;
    size_t used = (size_t)batch->count;
    for (int i = 0; i < batch->count; i++) {
        if (!batch->work[i].err.code)
            continue;
        payload[i] = OUTCOME_FAILED;
        used += error_encode(&batch->work[i].err, payload + used,
                             (REPLY_ROOM - used) / (size_t)(batch->count - i));
    }
    batch->request->reply.length = (uint32_t)used;
    cursor_close(&batch->cursor);
}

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
static enum outcome judge(const struct batch *batch, const struct entry *entry,
                          const struct stat *info)
{
    const struct tree *tree = &batch->receiver->tree;
    const struct place *place = &batch->cursor.place;
    bool file = entry->head.type == ENTRY_FILE && S_ISREG(info->st_mode) &&
                (uint64_t)info->st_size == entry->head.size;
    if (file && spool_has_receipt(&batch->receiver->spool, receipt_of(entry, info)))
        return OUTCOME_PRESENT;
    if (tree->existing == EXISTING_KEEP)
        return OUTCOME_SKIPPED;
    if (tree->existing == EXISTING_REPLACE)
        return OUTCOME_SEND;
    if (file && tree->existing == EXISTING_CHECKSUM)
        return OUTCOME_COMPARE;
    bool same = file ? mtime_matches(&entry->head, info, place->folder)
                : entry->head.type == ENTRY_SYMLINK  ? same_symlink(place, entry->link)
                : entry->head.type == ENTRY_HARDLINK ? same_inode(tree, entry->link, info)
                                                     : false;
    return same ? OUTCOME_SKIPPED : OUTCOME_SEND;
}

static enum outcome answer_offer(struct batch *batch, struct entry *entry, struct error *err)
{
    const struct place *place = &batch->cursor.place;
    struct stat info;
    if (entry->head.type == ENTRY_FOLDER)
        return OUTCOME_SEND;
    if (!cursor_move(&batch->cursor, &batch->receiver->tree, entry->path, err) ||
        fstatat(place->folder, place->name, &info, AT_SYMLINK_NOFOLLOW) != 0) {
        if (err->code != STATUS_PATH_ESCAPES) /* anything else shows when it is sent */
            err->code = STATUS_OK;
        return OUTCOME_SEND;
    }
    enum outcome outcome = judge(batch, entry, &info);
    if (outcome == OUTCOME_SEND && batch->receiver->tree.dry_run) {
        folder_not_in_the_way(place, err); /* a real run finds that out when it is sent */
    } else if (outcome == OUTCOME_PRESENT) {
        entry->head.flags &= (uint8_t)~ENTRY_ABSENT;
        receiver_feed(batch->receiver, entry, stat_stamp(&info));
    } else if (outcome == OUTCOME_SKIPPED) {
        /* Only a checksum would show that our file may stand in for the source's. */
        entry->head.flags |= entry->head.type == ENTRY_FILE ? ENTRY_ABSENT : 0;
        receiver_feed(batch->receiver, entry, 0);
    }
    return outcome;
}

void offer_work(struct task *task)
{
    struct batch batch;
    if (!begin(&batch, task))
        return;
    for (int i = 0; i < batch.count; i++)
        batch.request->reply_payload[i] =
            (uint8_t)answer_offer(&batch, &batch.entries[i], &batch.work[i].err);
    end(&batch);
}

static int make_staged(const struct batch *batch, const struct entry *entry, const char *staged,
                       const struct cursor *first_name)
{
    int folder = batch->cursor.place.folder;
    if (entry->head.type == ENTRY_FILE)
        return openat(folder, staged, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (entry->head.type == ENTRY_SYMLINK)
        return symlinkat(entry->link, folder, staged);
    return linkat(first_name->place.folder, first_name->place.name, folder, staged, 0);
}

static bool fill_staged(struct batch *batch, int index, const char *staged)
{
    const struct entry *entry = &batch->entries[index];
    struct error *err = &batch->work[index].err;
    const struct timespec times[] = {{0, UTIME_OMIT},
                                     {entry->head.mtime_sec, entry->head.mtime_nsec}};
    int fd = batch->work[index].fd;
    if (entry->head.type == ENTRY_SYMLINK)
        return !utimensat(batch->cursor.place.folder, staged, times, AT_SYMLINK_NOFOLLOW) ||
               fail_errno(err, "cannot set its time");
    if (entry->head.type != ENTRY_FILE)
        return true;
    if (entry->head.data_size != entry->head.size)
        return fail(err, STATUS_BAD_REPLY, "its data is not of its size");
    if (!write_all(fd, entry->data, entry->head.data_size))
        return fail_errno(err, "cannot write at the destination");
    batch->request->content += entry->head.data_size;
    if (!attributes_apply(fd, entry, err))
        return false;
    sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    return true;
}

static void stage(struct batch *batch, int index)
{
    const struct entry *entry = &batch->entries[index];
    const struct tree *tree = &batch->receiver->tree;
    struct error *err = &batch->work[index].err;
    struct cursor first_name;
    char staged[STAGED_NAME_SIZE];
    cursor_init(&first_name);
    staged_name(staged, tree->transfer, path_hash(entry->path));
    if (!folder_enter(batch->receiver, &batch->cursor, entry->path, err) ||
        (entry->head.type == ENTRY_HARDLINK && !cursor_move(&first_name, tree, entry->link, err)))
        return;
    int made = make_staged(batch, entry, staged, &first_name);
    if (made < 0 && errno == EEXIST && !unlinkat(batch->cursor.place.folder, staged, 0))
        made = make_staged(batch, entry, staged, &first_name);
    cursor_close(&first_name);
    if (made < 0) {
        error_set_errno(err, "cannot create it at the destination");
        return;
    }
    err->code = STATUS_OK;
    batch->work[index].state = STAGED;
    batch->work[index].fd = entry->head.type == ENTRY_FILE ? made : -1;
    fill_staged(batch, index, staged);
}

static void put_in_place(struct batch *batch, int index)
{
    const struct entry *entry = &batch->entries[index];
    const struct place *place = &batch->cursor.place;
    struct error *err = &batch->work[index].err;
    char staged[STAGED_NAME_SIZE];
    staged_name(staged, batch->receiver->tree.transfer, path_hash(entry->path));
    if (!err->code && *entry->path)
        cursor_move(&batch->cursor, &batch->receiver->tree, entry->path, err);
    if (!err->code && renameat(place->folder, staged, place->folder, place->name) != 0) {
        error_set_errno(err, "cannot put it in place at the destination");
        folder_not_in_the_way(place, err);
    }
    /* Renaming one name of a file onto another leaves both. */
    if (err->code || entry->head.type == ENTRY_HARDLINK)
        unlinkat(place->folder, staged, 0);
    if (!err->code)
        receiver_feed(batch->receiver, entry,
                      entry->head.type == ENTRY_FILE ? stat_stamp(&batch->work[index].info) : 0);
    batch->work[index].state = UNSTAGED;
}

/* Syncs and renames what is staged in the cursor's folder. All was written before the first sync.
 */
static void commit_staged(struct batch *batch, int end)
{
    uint64_t receipts[MOST_BATCH];
    size_t count = 0;
    int last = -1;
    for (int i = 0; i < end; i++) {
        struct error *err = &batch->work[i].err;
        int fd = batch->work[i].fd;
        last = batch->work[i].state == STAGED ? i : last;
        if (fd < 0)
            continue;
        if (!err->code && (fsync(fd) != 0 || fstat(fd, &batch->work[i].info) != 0))
            error_set_errno(err, "cannot sync it at the destination");
        if (!err->code)
            receipts[count++] = receipt_of(&batch->entries[i], &batch->work[i].info);
        close_fd(&batch->work[i].fd);
    }
    if (last < 0)
        return;
    struct error moved;
    bool in_place =
        folder_in_place(batch->receiver, &batch->cursor, batch->entries[last].path, &moved);
    spool_add_receipts(&batch->receiver->spool, receipts, count);
    for (int i = 0; i <= last; i++) {
        if (batch->work[i].state != STAGED)
            continue;
        if (!in_place)
            batch->work[i].err = moved;
        put_in_place(batch, i);
    }
}

static void take_folder(struct batch *batch, int index)
{
    const struct entry *entry = &batch->entries[index];
    struct error *err = &batch->work[index].err;
    if (!folder_make(batch->receiver, entry->path, err))
        return;
    err->code = STATUS_OK;
    if (records_append(&batch->receiver->folders, entry, 0, NULL))
        receiver_feed(batch->receiver, entry, 0);
    else
        error_set_errno(err, "cannot write to the destination's state_dir");
}

void unpack_work(struct task *task)
{
    struct batch batch;
    if (!begin(&batch, task))
        return;
    for (int i = 0; i < batch.count; i++) {
        if (batch.entries[i].head.type == ENTRY_FOLDER) {
            take_folder(&batch, i);
            continue;
        }
        if (!cursor_beside(&batch.cursor, batch.entries[i].path))
            commit_staged(&batch, i);
        stage(&batch, i);
    }
    commit_staged(&batch, batch.count);
    end(&batch);
}

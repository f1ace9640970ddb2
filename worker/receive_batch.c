/* Serving batches: offers, and packs of small files, links and folders to put in place. */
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
    int given_mode; /* one that a new file in the cursor's folder is known to get in full, or -1 */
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
    batch->given_mode = -1;
    cursor_init(&batch->cursor);
    if (!inbound_verify(request))
        return false;
    batch->count = entries_decode(batch->entries, request->payload, request->frame.length, &err);
    for (int i = 0; i < batch->count; i++) {
        batch->work[i].state = UNSTAGED;
        batch->work[i].fd = -1;
        batch->work[i].err.code = STATUS_OK;
        request->reply_payload[i] = OUTCOME_DONE;
        if (batch->entries[i].head.type >
                (request->frame.type == FRAME_OFFER ? ENTRY_SPECIAL : ENTRY_HARDLINK) ||
            (batch->receiver->tree.plan.options.kind != KIND_VERIFY &&
             !receiver_admits(batch->receiver, &batch->entries[i], &err)))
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

void offer_work(struct task *task)
{
    struct batch batch;
    if (!begin(&batch, task))
        return;
    struct landing landing = {.known = false};
    bool tells_absent = batch.request->frame.offset;
    batch.request->reply.offset = tells_absent;
    for (int i = 0; i < batch.count; i++) {
        struct error err;
        enum outcome outcome =
            offer_answer(batch.receiver, &batch.cursor, &landing, &batch.entries[i], &err);
        batch.request->reply_payload[i] =
            outcome == OUTCOME_ABSENT && !tells_absent ? OUTCOME_SEND : (uint8_t)outcome;
        if (outcome == OUTCOME_FAILED)
            batch.work[i].err = err;
    }
    end(&batch);
}

static bool is_plain(const struct batch *batch, const struct entry *entry)
{
    return attributes_are_plain(entry, batch->receiver->tree.plan.options.preserve);
}

/*
 * Setting a mode costs a call to a network file system's server, so a plain file is made with its
 * own. The umask or a default ACL may cut that, but alike for all files of a folder.
 */
static bool has_its_mode(struct batch *batch, int fd, const struct entry *entry)
{
    struct stat info;
    if (!is_plain(batch, entry))
        return false;
    if (entry->head.mode != batch->given_mode && !fstat(fd, &info) &&
        mode_matches(&entry->head, &info))
        batch->given_mode = entry->head.mode;
    return entry->head.mode == batch->given_mode;
}

static int make_staged(const struct batch *batch, const struct entry *entry, const char *staged,
                       const struct cursor *first_name)
{
    int folder = batch->cursor.place.folder;
    if (entry->head.type == ENTRY_FILE)
        return openat(folder, staged, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                      is_plain(batch, entry) ? entry->head.mode : 0600);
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
    unsigned preserve = batch->receiver->tree.plan.options.preserve;
    if (entry->head.type == ENTRY_SYMLINK)
        attributes_apply_owner(batch->cursor.place.folder, staged, entry, preserve,
                               &batch->receiver->warnings);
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
    bool applied = has_its_mode(batch, fd, entry)
                       ? attributes_apply_time(fd, entry, err)
                       : attributes_apply(fd, entry, preserve, &batch->receiver->warnings, err);
    if (!applied)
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
    staged_name(staged, batch->receiver->spool.owners.present, path_hash(entry->path));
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
    staged_name(staged, batch->receiver->spool.owners.present, path_hash(entry->path));
    if (!err->code && *entry->path)
        cursor_move(&batch->cursor, &batch->receiver->tree, entry->path, err);
    enum outcome outcome =
        err->code ? OUTCOME_FAILED : receiver_publish(batch->receiver, place, staged, err);
    /* Renaming one name of a file onto another leaves both. */
    if (outcome == OUTCOME_FAILED || entry->head.type == ENTRY_HARDLINK)
        unlinkat(place->folder, staged, 0);
    if (outcome == OUTCOME_SKIPPED)
        receiver_feed_skipped(batch->receiver, entry);
    else if (outcome == OUTCOME_DONE)
        receiver_feed(batch->receiver, entry,
                      entry->head.type == ENTRY_FILE ? stat_stamp(&batch->work[index].info) : 0);
    batch->request->reply_payload[index] = (uint8_t)outcome;
    batch->work[index].state = UNSTAGED;
}

/* A network file system may report a failed write only at the close. */
static bool sync_and_close(int *fd, struct stat *info, struct error *err)
{
    if (fsync(*fd) != 0 || fstat(*fd, info) != 0)
        return fail_errno(err, "cannot sync it at the destination");
    int synced = *fd;
    *fd = -1;
    return !close(synced) || fail_errno(err, "cannot write it at the destination");
}

/* Syncs and renames what is staged in the cursor's folder. Writing all first makes syncs cheap. */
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
        if (!err->code && sync_and_close(&batch->work[i].fd, &batch->work[i].info, err))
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
        if (!stream_is_live(&batch.receiver->stream, &batch.work[i].err))
            continue;
        if (batch.entries[i].head.type == ENTRY_FOLDER) {
            take_folder(&batch, i);
            continue;
        }
        if (!cursor_beside(&batch.cursor, batch.entries[i].path)) {
            commit_staged(&batch, i);
            batch.given_mode = -1;
        }
        stage(&batch, i);
    }
    commit_staged(&batch, batch.count);
    end(&batch);
}

/*
 * Each unfinished upload has a record in the state folder: a symlink with the staged file's name,
 * whose text is "export/path", or "export:user/path". A symlink is made in one step and needs no
 * block of a full disk.
 */
#include "server/files/store.h"

#include "base/file.h"
#include "base/log.h"
#include "server/files/access.h"
#include "storage/times.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <utlist.h>

#define RECORDS_FOLDER "uploads-v1"

static char records[PATH_MAX];
static uint64_t this_run;

/* Without its record an upload still works; only a crash would leave its staged file behind. */
static void add_record(const struct store *store)
{
    const struct file_address *address = &store->request->address;
    char path[PATH_MAX], record[2 * NAME_SIZE + PATH_MAX];
    struct error ignored;
    const struct user *paused = user_pause();
    snprintf(record, sizeof record, "%s%s%s/%s", address->export, paused ? ":" : "",
             paused ? address->actor.user : "", store->place.path);
    if (path_join(path, records, store->staged, &ignored) && symlink(record, path))
        log_info("api", "cannot record an upload in the state folder: %m");
    user_resume(paused);
}

static void drop_record(const char *staged)
{
    char path[PATH_MAX];
    struct error ignored;
    const struct user *paused = user_pause();
    if (path_join(path, records, staged, &ignored))
        unlink(path);
    user_resume(paused);
}

/* The record stays for the next start unless the file is known to be gone. */
static bool remove_staged(int folder, const char *staged)
{
    bool removed = !unlinkat(folder, staged, 0);
    if (removed || errno == ENOENT)
        drop_record(staged);
    return removed;
}

struct leftover {
    struct export_job job;
    struct file_address address;
    char staged[STAGED_NAME_SIZE];
};

static void remove_leftover(struct job *job)
{
    struct leftover *left = (struct leftover *)job;
    struct place place;
    struct error err;
    if (root_locate(&left->job.root, left->address.path, 0, &place, &err)) {
        if (remove_staged(place.folder, left->staged))
            log_info("api", "removed an unfinished upload to the export %s", left->address.export);
        close(place.folder);
    } else if (err.code == STATUS_NOT_FOUND) {
        drop_record(left->staged);
    }
}

static void free_leftover(struct job *job)
{
    free(job);
}

static void sweep_one(DIR *folder, const char *staged)
{
    char record[2 * NAME_SIZE + PATH_MAX] = "", *path = record;
    struct error ignored;
    if (readlinkat(dirfd(folder), staged, record, sizeof record - 1) < 0)
        return;
    char *user = strsep(&path, "/");
    const char *export = strsep(&user, ":");
    struct leftover *left = calloc(1, sizeof *left);
    if (!left || !file_address_set(&left->address, export, path ? path : "", &ignored)) {
        free(left);
        return;
    }
    left->job.job = (struct job){.run = remove_leftover, .done = free_leftover};
    left->job.writes = true;
    left->job.actor.rights = RIGHTS_FOR_USER;
    COPY_TEXT(left->job.actor.user, user ? user : "");
    memcpy(left->staged, staged, STAGED_NAME_SIZE);
    exports_submit(export, &left->job);
}

bool store_start(const char *state_dir, struct error *err)
{
    this_run = random_u64();
    if (!path_join(records, state_dir, RECORDS_FOLDER, err) || !make_folders(records, 0700, err))
        return false;
    DIR *folder = opendir(records);
    if (!folder)
        return fail_errno(err, "cannot open %s", records);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (is_staged_name(entry->d_name, NULL))
            sweep_one(folder, entry->d_name);
    closedir(folder);
    return true;
}

static bool fail_exists(const struct store *store, struct error *err)
{
    return fail(err, STATUS_PRECONDITION, "%.300s exists, and If-None-Match forbids replacing it",
                store->request->address.path);
}

static bool check_target(struct store *store, struct error *err)
{
    const struct store_request *request = store->request;
    const char *path = request->address.path;
    store->replaces = stat_fresh(store->place.folder, store->place.name, &store->status);
    if (!store->replaces && errno != ENOENT)
        return fail_errno(err, "%.300s", path);
    if (store->replaces && !S_ISREG(store->status.st_mode))
        return fail(err, STATUS_WRONG_TYPE, "%.300s is a %s: only a regular file can be replaced",
                    path, S_ISDIR(store->status.st_mode) ? "folder" : "special file");
    if (store->replaces && request->must_be_new)
        return fail_exists(store, err);
    char tag[FILE_TAG_SIZE];
    file_tag(&store->status, tag);
    return !*request->if_match || (store->replaces && file_tag_matches(tag, request->if_match)) ||
           fail(err, STATUS_PRECONDITION, "%.300s does not have the ETag in If-Match", path);
}

/* A file system that reports no blocks at all does not know its size. */
static bool check_room(const struct store *store, struct error *err)
{
    struct statvfs disk;
    if (store->request->size <= 0 || fstatvfs(store->fd, &disk) || !disk.f_blocks)
        return true;
    uint64_t room = (uint64_t)(user_present_uid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize;
    return (uint64_t)store->request->size <= room ||
           fail(err, STATUS_NO_SPACE,
                "no space: the file has %" PRId64 " bytes, and its file system %" PRIu64 " free",
                store->request->size, room);
}

bool store_open(struct store *store, const struct root *root, const struct store_request *request,
                struct error *err)
{
    store->request = request;
    store->fd = -1;
    if (!root_locate(root, request->address.path, FOLLOW_LAST | MAKE_PARENTS, &store->place, err) ||
        !check_target(store, err))
        return false;
    staged_name(store->staged, this_run, random_u64());
    add_record(store);
    /* A new file gets what the umask or the folder's default ACL gives to any other. */
    mode_t mode = store->replaces || request->mode >= 0 ? 0600 : 0666;
    store->fd =
        openat(store->place.folder, store->staged, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return (store->fd >= 0 || fail_errno(err, "cannot create %.300s", request->address.path)) &&
           check_room(store, err);
}

bool store_write(struct store *store, const void *data, size_t size, struct error *err)
{
    if (!write_at(store->fd, data, size, store->written))
        return fail_errno(err, "cannot write %.300s", store->request->address.path);
    /* The disk works while the rest arrives, so the last sync is short. */
    sync_file_range(store->fd, store->written, (off_t)size, SYNC_FILE_RANGE_WRITE);
    store->written += (off_t)size;
    return true;
}

/* A link, unlike a rename, fails on a name that is taken, on network file systems too. */
static bool publish(struct store *store, struct error *err)
{
    int folder = store->place.folder;
    const char *name = store->place.name;
    if (!check_target(store, err))
        return false;
    if (exports_job_given_up())
        return fail(err, STATUS_UNAVAILABLE, "the client was told that the upload failed");
    if (store->request->must_be_new ? !linkat(folder, store->staged, folder, name, 0)
                                    : !renameat(folder, store->staged, folder, name))
        return true;
    return errno == EEXIST
               ? fail_exists(store, err)
               : fail_errno(err, "cannot put %.300s in place", store->request->address.path);
}

/*
 * Of two uploads that name the same ETag, one must find the other's file. They take turns for each
 * file, as a lock on all of them would spread one export's hang to the others.
 */
static bool publish_in_turn(struct store *store, struct error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t turn_ended = PTHREAD_COND_INITIALIZER;
    static struct turn {
        dev_t device;
        ino_t inode;
        struct turn *next;
    } * turns;
    struct turn ours = {store->status.st_dev, store->status.st_ino, NULL};
    pthread_mutex_lock(&lock);
    for (const struct turn *other = turns; other;) {
        bool same = other->device == ours.device && other->inode == ours.inode;
        if (same)
            pthread_cond_wait(&turn_ended, &lock);
        other = same ? turns : other->next;
    }
    LL_PREPEND(turns, &ours);
    pthread_mutex_unlock(&lock);
    bool ok = publish(store, err);
    pthread_mutex_lock(&lock);
    LL_DELETE(turns, &ours);
    pthread_cond_broadcast(&turn_ended);
    pthread_mutex_unlock(&lock);
    return ok;
}

static bool set_access(const struct store *store)
{
    int mode = store->request->mode;
    if (store->replaces && mode < 0)
        return access_inherit(store->fd, &store->place, &store->status);
    if (store->replaces)
        access_inherit_group(store->fd, &store->status);
    return mode < 0 || !fchmod(store->fd, (mode_t)mode);
}

/* The file is settled before it appears, so that any later write changes the reply's ETag. */
bool store_commit(struct store *store, struct error *err)
{
    const char *path = store->request->address.path;
    struct stat made;
    bool settled;
    if (!check_target(store, err))
        return false;
    if (!set_access(store) || fsync(store->fd) || !file_settle(store->fd, &made, &settled))
        return fail_errno(err, "cannot finish %.300s", path);
    if (!(*store->request->if_match ? publish_in_turn(store, err) : publish(store, err)))
        return false;
    store->status = made;
    return sync_folder(store->place.folder) ||
           fail_errno(err, "cannot sync the folder of %.300s", path);
}

void store_close(struct store *store)
{
    if (!store->request)
        return;
    close_fd(&store->fd);
    if (*store->staged)
        remove_staged(store->place.folder, store->staged);
    close_fd(&store->place.folder);
    store->request = NULL;
}

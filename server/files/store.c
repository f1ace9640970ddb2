/*
 * Each unfinished upload has a record in the state folder: a symlink with the staged file's name,
 * whose text is "export/path". A symlink is made in one step and needs no block of a full disk.
 */
#include "server/files/store.h"
#include "storage/staged.h"

#include "base/file.h"
#include "base/log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define RECORDS_FOLDER "uploads-v1"

static DIR *records;
static uint64_t this_run;
/* Of two uploads that name the same ETag, one must find the other's file. */
static pthread_mutex_t condition_lock = PTHREAD_MUTEX_INITIALIZER;

bool store_start(const char *state_dir, struct error *err)
{
    char folder[PATH_MAX];
    this_run = random_u64();
    if (!path_join(folder, state_dir, RECORDS_FOLDER, err) || !make_folders(folder, 0700, err))
        return false;
    records = opendir(folder);
    return records || fail_errno(err, "cannot open %s", folder);
}

void store_stop(void)
{
    if (records)
        closedir(records);
}

/* A record stays for the next start if its export is not there now. */
static void sweep_one(const char *staged)
{
    char record[PATH_MAX] = "", *path = record;
    struct file_address address;
    struct place place;
    struct error err;
    if (readlinkat(dirfd(records), staged, record, sizeof record - 1) < 0)
        return;
    const char *export = strsep(&path, "/");
    if (file_address_set(&address, export, path ? path : "", &err) &&
        file_locate(&address, true, 0, &place, &err)) {
        if (!unlinkat(place.folder, staged, 0))
            log_info("api", "removed an unfinished upload to the export %s", export);
        close(place.folder);
    } else if (err.code != STATUS_NOT_FOUND) {
        return;
    }
    unlinkat(dirfd(records), staged, 0);
}

void store_sweep(struct job *job)
{
    (void)job;
    uint64_t run;
    for (const struct dirent *entry; (entry = readdir(records));)
        if (is_staged_name(entry->d_name, &run) && run != this_run)
            sweep_one(entry->d_name);
}

/* Without its record an upload still works; only a crash would leave its staged file behind. */
static void add_record(const struct store *store)
{
    char record[NAME_SIZE + PATH_MAX];
    snprintf(record, sizeof record, "%s/%s", store->request->address.export, store->place.path);
    if (symlinkat(record, dirfd(records), store->staged))
        log_info("api", "cannot record an upload in the state folder: %m");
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
    store->replaces =
        !fstatat(store->place.folder, store->place.name, &store->status, AT_SYMLINK_NOFOLLOW);
    if (!store->replaces && errno != ENOENT)
        return fail_errno(err, "%.300s", path);
    if (store->replaces && !S_ISREG(store->status.st_mode))
        return fail(err, STATUS_WRONG_TYPE, "%.300s is a %s: only a regular file can be replaced",
                    path, S_ISDIR(store->status.st_mode) ? "folder" : "special file");
    if (store->replaces && request->must_be_new)
        return fail_exists(store, err);
    return !*request->if_match ||
           (store->replaces && file_tag_matches(&store->status, request->if_match)) ||
           fail(err, STATUS_PRECONDITION, "%.300s does not have the ETag in If-Match", path);
}

/* A file system that reports no blocks at all does not know its size. */
static bool check_room(const struct store *store, struct error *err)
{
    struct statvfs disk;
    if (store->request->size <= 0 || fstatvfs(store->fd, &disk) || !disk.f_blocks)
        return true;
    uint64_t room = (uint64_t)(geteuid() ? disk.f_bavail : disk.f_bfree) * disk.f_frsize;
    return (uint64_t)store->request->size <= room ||
           fail(err, STATUS_NO_SPACE,
                "no space: the file has %" PRId64 " bytes, and its file system %" PRIu64 " free",
                store->request->size, room);
}

bool store_open(struct store *store, const struct store_request *request, struct error *err)
{
    store->request = request;
    store->fd = -1;
    if (!file_locate(&request->address, true, FOLLOW_LAST | MAKE_PARENTS, &store->place, err) ||
        !check_target(store, err))
        return false;
    staged_name(store->staged, this_run, random_u64());
    add_record(store);
    store->fd =
        openat(store->place.folder, store->staged, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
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
    if (store->request->must_be_new ? !linkat(folder, store->staged, folder, name, 0)
                                    : !renameat(folder, store->staged, folder, name))
        return true;
    return errno == EEXIST
               ? fail_exists(store, err)
               : fail_errno(err, "cannot put %.300s in place", store->request->address.path);
}

bool store_commit(struct store *store, struct error *err)
{
    const struct store_request *request = store->request;
    mode_t mode = request->mode >= 0 ? (mode_t)request->mode
                  : store->replaces  ? store->status.st_mode & ACCESSPERMS
                                     : 0644;
    if (fchmod(store->fd, mode) || fsync(store->fd))
        return fail_errno(err, "cannot finish %.300s", request->address.path);
    bool conditional = *request->if_match;
    if (conditional)
        pthread_mutex_lock(&condition_lock);
    bool ok = publish(store, err);
    if (conditional)
        pthread_mutex_unlock(&condition_lock);
    return ok && ((sync_folder(store->place.folder) && !fstat(store->fd, &store->status)) ||
                  fail_errno(err, "cannot sync the folder of %.300s", request->address.path));
}

void store_close(struct store *store)
{
    if (!store->request)
        return;
    close_fd(&store->fd);
    if (*store->staged) {
        unlinkat(store->place.folder, store->staged, 0);
        unlinkat(dirfd(records), store->staged, 0);
    }
    close_fd(&store->place.folder);
    store->request = NULL;
}

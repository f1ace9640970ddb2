/* Foreseeing, without writing, why an entry could not be put in place. */
#include "base/file.h"
#include "base/text.h"
#include "worker/receiver.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

static void cut_last_name(char *path)
{
    char *slash = strrchr(path, '/');
    *(slash ? slash : path) = '\0';
}

/* Opens the nearest folder that exists, and cuts `path` down to it. Returns -1 on failure. */
static int open_nearest(const struct receiver *receiver, char *path, struct error *err)
{
    for (;; cut_last_name(path)) {
        struct place place;
        int fd = -1;
        if (root_locate(&receiver->tree.root, path, FOLLOW_LAST, &place, err)) {
            fd = folder_stands_alone(receiver, path, &place, err) ? folder_open(&place, err) : -1;
            close(place.folder);
        }
        if (fd >= 0 || err->code != STATUS_NOT_FOUND || !*path)
            return fd;
    }
}

/* NULL if the file system does not know its size, or is one too many to keep track of. */
static struct free_space *space_of(struct forecast *forecast, int folder, dev_t device)
{
    struct statvfs system;
    if (fstatvfs(folder, &system) != 0 || !system.f_blocks || !system.f_frsize)
        return NULL;
    pthread_mutex_lock(&forecast->lock);
    size_t index = 0;
    while (index < forecast->count && forecast->spaces[index].device != device)
        index++;
    if (index == forecast->count && index < COUNT_OF(forecast->spaces))
        forecast->spaces[forecast->count++] =
            (struct free_space){.device = device,
                                .block_size = system.f_frsize,
                                .bytes = free_bytes(&system),
                                .inodes = system.f_files ? system.f_favail : UINT64_MAX};
    pthread_mutex_unlock(&forecast->lock);
    return index < COUNT_OF(forecast->spaces) ? &forecast->spaces[index] : NULL;
}

/* A real run makes the copy's own folders writable, if they are the gateway's user's. */
static bool may_write(const struct tree *tree, int folder, const char *path,
                      const struct stat *info, struct error *err)
{
    if (user_may_write(folder))
        return true;
    return (errno == EACCES && *path && path_within(path, tree->path) &&
            info->st_uid == user_present_uid()) ||
           fail_errno(err, "cannot write in the folder %s", *path ? path : ".");
}

static bool look_at(struct receiver *receiver, const char *path, struct landing *landing,
                    struct error *err)
{
    char nearest[PATH_MAX];
    if (landing->known && !strcmp(landing->path, path))
        return true;
    COPY_TEXT(nearest, path);
    int fd = open_nearest(receiver, nearest, err);
    if (fd < 0)
        return false;
    landing->known = !fstat(fd, &landing->info) || fail_errno(err, "cannot look at %s", nearest);
    if (landing->known) {
        COPY_TEXT(landing->path, path);
        landing->exists = !strcmp(nearest, path);
        landing->writable =
            may_write(&receiver->tree, fd, nearest, &landing->info, &landing->why_not);
        landing->space = space_of(&receiver->forecast, fd, landing->info.st_dev);
    }
    close(fd);
    return landing->known;
}

static bool may_replace(const struct stat *folder, const struct stat *old, struct error *err)
{
    uid_t user = user_present_uid();
    if (S_ISDIR(old->st_mode))
        return fail_folder_in_the_way(err);
    return !(folder->st_mode & S_ISVTX) || !user || old->st_uid == user || folder->st_uid == user ||
           fail(err, STATUS_PERMISSION, "another user's file in a sticky folder has its name");
}

/* The old file is removed only after the new one is whole, so both need room for a moment. */
static bool take_space(struct free_space *space, const struct entry_head *head,
                       const struct stat *old, struct error *err)
{
    uint64_t bytes = head->type != ENTRY_FILE     ? 0
                     : head->flags & ENTRY_SPARSE ? head->allocated
                                                  : head->size;
    bytes = (bytes + space->block_size - 1) / space->block_size * space->block_size;
    uint64_t inodes = head->type != ENTRY_HARDLINK;
    if (bytes > space->bytes)
        return fail_no_room(err, bytes, space->bytes);
    if (inodes > space->inodes)
        return fail(err, STATUS_NO_SPACE, "no space left at the destination: no inode is free");
    space->bytes -= bytes;
    space->inodes -= inodes;
    if (old && old->st_nlink == 1) {
        space->bytes += (uint64_t)old->st_blocks * 512;
        space->inodes += inodes;
    }
    return true;
}

bool dry_run_foresee(struct receiver *receiver, struct landing *landing, const struct entry *entry,
                     const struct stat *old, struct error *err)
{
    char folder[PATH_MAX];
    bool is_folder = entry->head.type == ENTRY_FOLDER;
    if (!path_join(folder, receiver->tree.path, entry->path, err))
        return false;
    if (!is_folder)
        cut_last_name(folder);
    if (!look_at(receiver, folder, landing, err))
        return false;
    if (is_folder && landing->exists)
        return true;
    if (!landing->writable) {
        *err = landing->why_not;
        return false;
    }
    if (old && !may_replace(&landing->info, old, err))
        return false;
    pthread_mutex_lock(&receiver->forecast.lock);
    bool fits = !landing->space || take_space(landing->space, &entry->head, old, err);
    pthread_mutex_unlock(&receiver->forecast.lock);
    return fits;
}

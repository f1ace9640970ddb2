/* The folders of a destination. */
#include "base/file.h"
#include "base/text.h"
#include "worker/attributes.h"
#include "worker/receiver.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static void parent_of(const char *path, char parent[PATH_MAX])
{
    const char *slash = strrchr(path, '/');
    snprintf(parent, PATH_MAX, "%.*s", slash ? (int)(slash - path) : 0, path);
}

int folder_open(const struct place *place, struct error *err)
{
    int fd = openat(place->folder, place->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0 && errno == ENOTDIR)
        error_set(err, STATUS_WRONG_TYPE, "the destination '%s' is not a folder", place->path);
    else if (fd < 0)
        error_set_errno(err, "cannot open the folder %s", place->path);
    return fd;
}

/*
 * An earlier copy may have left it read-only; but an export's root keeps its mode. An O_PATH
 * descriptor is changed through /proc.
 */
static bool make_writable(const struct place *place, struct error *err)
{
    struct stat info;
    int fd = folder_open(place, err);
    if (fd < 0)
        return false;
    if (*place->path && !fstat(fd, &info) && (info.st_mode & S_IRWXU) != S_IRWXU &&
        info.st_uid == user_present_uid()) {
        char name[32];
        snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
        chmod(name, (info.st_mode & ALLPERMS) | S_IRWXU);
    }
    close(fd);
    return true;
}

/* A dry run has no spool, and so does not see two links that lead to one place outside the copy. */
bool folder_stands_alone(const struct receiver *receiver, const char *asked,
                         const struct place *place, struct error *err)
{
    if (!strcmp(asked, place->path))
        return true;
    errno = EEXIST;
    if (!path_within(place->path, receiver->tree.path) &&
        (receiver->tree.plan.options.dry_run ||
         spool_claim(&receiver->spool,
                     hash_bytes(place->path, strlen(place->path), receiver->tree.plan.run),
                     path_hash(asked))))
        return true;
    if (errno != EEXIST)
        return fail_errno(err, "cannot write to the destination's state_dir");
    return fail(err, STATUS_CONFLICT,
                "a symlink at the destination leads '%.150s' to '%.150s', where another part of "
                "the copy goes: remove the link",
                asked, place->path);
}

/* Folders are private until the end, since their mode may be all that protects their files. */
static bool make_one(const struct receiver *receiver, const char *path, struct place *place,
                     struct error *err)
{
    const struct tree *tree = &receiver->tree;
    char full[PATH_MAX];
    if (!path_join(full, tree->path, path, err) ||
        !root_locate(&tree->root, full, FOLLOW_LAST | (*path ? 0 : MAKE_PARENTS), place, err))
        return false;
    bool ok = folder_stands_alone(receiver, full, place, err) &&
              (!mkdirat(place->folder, place->name, S_IRWXU) ||
               (errno == EEXIST ? make_writable(place, err)
                                : fail_errno(err, "cannot make the folder %s", place->path)));
    close(place->folder);
    return ok;
}

/* How much of `path` names the parent of the last folder that was reached with no link on the way.
 */
static size_t length_passed(const struct tree *tree, const char *path, const char *reached)
{
    if (!path_within(reached, tree->path))
        return 0;
    const char *below = reached + strlen(tree->path);
    below += *below == '/';
    const char *slash = strrchr(below, '/');
    return slash && path_within(path, below) ? (size_t)(slash - below) : 0;
}

bool folder_make(const struct receiver *receiver, const char *path, struct error *err)
{
    struct place place;
    if (make_one(receiver, path, &place, err))
        return true;
    if (err->code != STATUS_NOT_FOUND && err->code != STATUS_PERMISSION)
        return false;
    /* Batches overtake each other, so the folders above may not have come yet. */
    char above[PATH_MAX];
    for (size_t length = length_passed(&receiver->tree, path, place.path);;
         length += 1 + strcspn(path + length + 1, "/")) {
        snprintf(above, sizeof above, "%.*s", (int)length, path);
        if (!make_one(receiver, above, &place, err))
            return false;
        if (!path[length])
            return true;
    }
}

static bool make_parents(const struct receiver *receiver, const char *path, struct error *err)
{
    char parent[PATH_MAX];
    struct place place;
    if (*path) {
        parent_of(path, parent);
        return folder_make(receiver, parent, err);
    }
    if (!root_locate(&receiver->tree.root, receiver->tree.path, MAKE_PARENTS, &place, err))
        return false;
    close(place.folder);
    return true;
}

bool folder_enter(const struct receiver *receiver, struct cursor *cursor, const char *path,
                  struct error *err)
{
    if (cursor_beside(cursor, path))
        return cursor_move(cursor, &receiver->tree, path, err);
    if (make_parents(receiver, path, err) && cursor_move(cursor, &receiver->tree, path, err) &&
        spool_note_folder(&receiver->spool, cursor->place.path, err))
        return true;
    cursor_close(cursor);
    return false;
}

bool folder_in_place(const struct receiver *receiver, const struct cursor *cursor, const char *path,
                     struct error *err)
{
    struct cursor again;
    struct stat held, found;
    cursor_init(&again);
    bool same = cursor_move(&again, &receiver->tree, path, err) &&
                ((!fstat(cursor->place.folder, &held) && !fstat(again.place.folder, &found) &&
                  held.st_dev == found.st_dev && held.st_ino == found.st_ino) ||
                 fail(err, STATUS_CONFLICT, "its folder was moved while it was written"));
    cursor_close(&again);
    return same;
}

bool folder_not_in_the_way(const struct place *place, struct error *err)
{
    struct stat info;
    return fstatat(place->folder, place->name, &info, AT_SYMLINK_NOFOLLOW) != 0 ||
           !S_ISDIR(info.st_mode) || fail_folder_in_the_way(err);
}

bool fail_folder_in_the_way(struct error *err)
{
    return fail(err, STATUS_WRONG_TYPE,
                "the destination is a folder: name the copy itself, not the folder it goes in");
}

/* Changing many folders before syncing any lets them share a commit of the file system. */
struct unsynced {
    int fds[64];
    size_t count;
};

static bool sync_all(struct unsynced *unsynced, struct error *err)
{
    bool ok = true;
    while (unsynced->count) {
        int fd = unsynced->fds[--unsynced->count];
        if (fsync(fd) != 0 && errno != EINVAL)
            ok = fail_errno(err, "cannot sync a folder");
        close(fd);
    }
    return ok;
}

static bool finish_one(struct receiver *receiver, const struct entry *entry,
                       struct unsynced *unsynced, struct error *err)
{
    const struct tree *tree = &receiver->tree;
    char full[PATH_MAX];
    struct stat info;
    int fd = path_join(full, tree->path, entry->path, err)
                 ? root_open_path(&tree->root, full, O_RDONLY | O_DIRECTORY, err)
                 : -1;
    if (fd < 0)
        return false;
    unsynced->fds[unsynced->count++] = fd;
    if (!stream_is_live(&receiver->stream, err))
        return false;
    /* Another user's folder may take our files, but keeps its own mode and time. */
    bool ok = attributes_apply_to_folder(fd, entry, tree->plan.options.preserve, tree->root.fd,
                                         &receiver->warnings, err) ||
              (!fstat(fd, &info) && info.st_uid != user_present_uid()) ||
              fail_within(err, "the folder %s", full);
    return (unsynced->count < COUNT_OF(unsynced->fds) || sync_all(unsynced, err)) && ok;
}

static bool sync_root_parent(const struct tree *tree, struct error *err)
{
    struct place place;
    if (!root_locate(&tree->root, tree->path, 0, &place, err))
        return err->code == STATUS_NOT_FOUND; /* nothing arrived, which is reported already */
    bool ok = sync_folder(place.folder) || fail_errno(err, "cannot sync the destination's folder");
    close(place.folder);
    return ok;
}

bool folders_finish(struct receiver *receiver, struct error *err)
{
    uint8_t buffer[LARGEST_ENTRY];
    struct unsynced unsynced = {.count = 0};
    struct entry entry;
    struct error later;
    uint64_t mark;
    bool ok = true;
    while (receiver->folders.next < receiver->folders.end) {
        error_set(&later, STATUS_IO, "cannot read the list of folders");
        bool read = records_next(&receiver->folders, &entry, &mark, buffer, &later) == RECORD_ENTRY;
        if ((!read || !finish_one(receiver, &entry, &unsynced, &later)) && ok) {
            *err = later;
            ok = false;
        }
        if (!read || receiver->stream.ending)
            break;
    }
    return sync_all(&unsynced, ok ? err : &later) && ok && sync_root_parent(&receiver->tree, err);
}

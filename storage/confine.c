#include "storage/confine.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_LINKS = 40,
    STEP_FLAGS = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC
};

bool root_open(struct root *root, const char *folder, struct error *err)
{
    COPY_TEXT(root->folder, folder);
    root->fd = open(folder, STEP_FLAGS);
    return root->fd >= 0 || fail_errno(err, "cannot open the export's folder");
}

void root_close(struct root *root)
{
    close_fd(&root->fd);
}

bool sync_folder(int folder)
{
    int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A drop box cannot be opened to sync it, and some file systems do not sync folders. */
    bool ok = fd < 0 ? errno == EACCES : !fsync(fd) || errno == EINVAL;
    close_fd(&fd);
    return ok;
}

bool path_join(char joined[PATH_MAX], const char *first, const char *second, struct error *err)
{
    size_t head = strlen(first), tail = strlen(second), slash = head && tail;
    if (head + slash + tail >= PATH_MAX)
        return fail(err, STATUS_INVALID, "the path is longer than the limit of %d bytes",
                    PATH_MAX - 1);
    memmove(joined + head + slash, second, tail + 1);
    memmove(joined, first, head);
    if (slash)
        joined[head] = '/';
    return true;
}

bool path_within(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return !length || (!strncmp(path, folder, length) &&
                       (!path[length] || path[length] == '/' || folder[length - 1] == '/'));
}

bool path_clean(char *path, struct error *err)
{
    char *to = path;
    for (const char *at = path; *at; at += *at == '/') {
        size_t length = 0; /* for a short name, a call of strcspn costs several times this loop */
        while (at[length] && at[length] != '/')
            length++;
        if (length == 2 && at[0] == '.' && at[1] == '.')
            return fail(err, STATUS_PATH_ESCAPES,
                        "a path may not hold '..', which could escape the export");
        if (length > NAME_MAX)
            return fail(err, STATUS_INVALID, "a name is longer than the limit of %d bytes",
                        NAME_MAX);
        if (length > 1 || (length && *at != '.')) {
            if (to > path)
                *to++ = '/';
            if (to != at)
                memmove(to, at, length);
            to += length;
        }
        at += length;
    }
    *to = '\0';
    return to - path < PATH_MAX ||
           fail(err, STATUS_INVALID, "the path is longer than the limit of %d bytes", PATH_MAX - 1);
}

/* place->folder is open at place->path, and `rest` is still to go. */
struct walk {
    const struct root *root;
    struct place *place;
    const char *asked;
    char rest[PATH_MAX];
    int turns;
    struct error *err;
};

static bool fail_escape(const struct walk *walk)
{
    return fail(walk->err, STATUS_PATH_ESCAPES,
                "'%.300s' escapes the export: a symlink on its way leads outside", walk->asked);
}

static bool restart(struct walk *walk)
{
    close_fd(&walk->place->folder);
    walk->place->path[0] = '\0';
    walk->place->folder = fcntl(walk->root->fd, F_DUPFD_CLOEXEC, 0);
    return walk->place->folder >= 0 || fail_errno(walk->err, "cannot open the export");
}

/* Goes to the parent by walking down from the export again. */
static bool go_up(struct walk *walk)
{
    char *path = walk->place->path, *slash = strrchr(path, '/');
    if (!*path)
        return fail_escape(walk);
    *(slash ? slash : path) = '\0';
    return path_join(walk->rest, path, walk->rest, walk->err) && restart(walk);
}

static bool follow(struct walk *walk, const char *target)
{
    if (++walk->turns > MOST_LINKS) {
        errno = ELOOP;
        return fail_errno(walk->err, "%s", walk->asked);
    }
    if (*target != '/')
        return path_join(walk->rest, target, walk->rest, walk->err);
    if (!path_within(target, walk->root->folder))
        return fail_escape(walk);
    return path_join(walk->rest, target + strlen(walk->root->folder), walk->rest, walk->err) &&
           restart(walk);
}

static bool fail_step(const struct walk *walk)
{
    const struct place *place = walk->place;
    return fail_errno(walk->err, "%s%s%s", place->path, *place->path ? "/" : "", place->name);
}

/* `target` is "" if the name is absent or no link. NFS may find a name again after ESTALE. */
static bool read_link(const struct walk *walk, char target[PATH_MAX])
{
    const struct place *place = walk->place;
    ssize_t length = readlinkat(place->folder, place->name, target, PATH_MAX - 1);
    if (length < 0 && errno == ESTALE)
        length = readlinkat(place->folder, place->name, target, PATH_MAX - 1);
    target[length > 0 ? length : 0] = '\0';
    return length >= 0 || errno == EINVAL || errno == ENOENT || fail_step(walk);
}

static bool go_down(struct walk *walk, bool make)
{
    struct place *place = walk->place;
    char target[PATH_MAX];
    int next = openat(place->folder, place->name, STEP_FLAGS);
    if (next < 0 && errno == ENOENT && make &&
        (!mkdirat(place->folder, place->name, 0777) || errno == EEXIST) &&
        sync_folder(place->folder))
        next = openat(place->folder, place->name, STEP_FLAGS);
    if (next < 0) {
        int number = errno;
        if (!read_link(walk, target))
            return false;
        errno = number;
        return *target ? follow(walk, target) : fail_step(walk);
    }
    close(place->folder);
    place->folder = next;
    return path_join(place->path, place->path, place->name, walk->err);
}

static const char *skip_dots(const char *at)
{
    while (*at == '/' || (at[0] == '.' && (!at[1] || at[1] == '/')))
        at++;
    return at;
}

/* Moves the next component to place->name, or "." if there is none. */
static bool take_name(struct walk *walk)
{
    const char *at = skip_dots(walk->rest);
    size_t length = strcspn(at, "/");
    if (length > NAME_MAX) {
        errno = ENAMETOOLONG;
        return fail_errno(walk->err, "%s", walk->asked);
    }
    memcpy(walk->place->name, length ? at : ".", length ? length : 1);
    walk->place->name[length ? length : 1] = '\0';
    at = skip_dots(at + length);
    memmove(walk->rest, at, strlen(at) + 1);
    return true;
}

/*
 * Opens all the folders on a clean path with one call, where the kernel has openat2 and none of
 * them is a link. Else it leaves the walk where it was, and the steps find the reason.
 */
static void leap(struct walk *walk)
{
    enum {
        OPENAT2 = 437, /* older headers lack these */
        NO_SYMLINKS = 0x04,
        BENEATH = 0x08
    };
    const struct {
        uint64_t flags, mode, resolve;
    } how = {STEP_FLAGS, 0, NO_SYMLINKS | BENEATH};
    struct place *place = walk->place;
    char *rest = walk->rest, *slash = strrchr(rest, '/');
    if (!slash || !slash[1] || !strcmp(slash, "/.") || strstr(rest, "./") || strstr(rest, "//"))
        return;
    *slash = '\0';
    int folder = (int)syscall(OPENAT2, place->folder, rest, &how, sizeof how);
    if (folder < 0) {
        *slash = '/';
        return;
    }
    close(place->folder);
    place->folder = folder;
    memcpy(place->path, rest, (size_t)(slash + 1 - rest));
    memmove(rest, slash + 1, strlen(slash + 1) + 1);
}

bool root_locate(const struct root *root, const char *path, int flags, struct place *place,
                 struct error *err)
{
    struct walk walk;
    walk.root = root, walk.place = place, walk.asked = path, walk.turns = 0, walk.err = err;
    place->folder = -1;
    bool ok = path_join(walk.rest, path, "", err) && restart(&walk);
    if (ok)
        leap(&walk);
    while (ok && take_name(&walk)) {
        char target[PATH_MAX];
        target[0] = '\0';
        if (!strcmp(place->name, "."))
            return true;
        if (!strcmp(place->name, ".."))
            ok = go_up(&walk);
        else if (*walk.rest)
            ok = go_down(&walk, flags & MAKE_PARENTS);
        else if ((flags & FOLLOW_LAST) && !read_link(&walk, target))
            ok = false;
        else if (*target)
            ok = follow(&walk, target);
        else if ((ok = path_join(place->path, place->path, place->name, err)))
            return true;
    }
    close_fd(&place->folder);
    return false;
}

int root_open_path(const struct root *root, const char *path, int open_flags, struct error *err)
{
    struct place place;
    if (!root_locate(root, path, FOLLOW_LAST, &place, err))
        return -1;
    int fd = openat(place.folder, place.name,
                    open_flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        fail_errno(err, "%s", *path ? path : ".");
    close(place.folder);
    return fd;
}

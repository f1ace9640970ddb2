#include "storage/position.h"

#include "base/fields.h"
#include "base/file.h"
#include "base/text.h"
#include "storage/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* Their mounts name a server and a path on it. */
#define SERVED_TYPES "nfs|nfs4|lustre|ceph"
/* Their mounts have only a local name, though all nodes see one tree. */
#define CLUSTER_TYPES "gpfs|beegfs|gfs2|ocfs2|wekafs|panfs"
#define OTHER_REMOTE_TYPES "cifs|smb3|9p|virtiofs|afs"

CODEC(position, FIELD(position, extents), FIELD(position, marks), FIELD(position, exists),
      FIELD(position, remote));

/* It asks the server, since a client's cached times may be a minute old. 0 on failure. */
static uint64_t mark_of(int fd, const char *name, struct statx *info)
{
    if (statx(fd, name, AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_STATX_FORCE_SYNC,
              STATX_TYPE | STATX_INO | STATX_CTIME | STATX_MTIME, info))
        return 0;
    const int64_t facts[] = {(int64_t)info->stx_ino, info->stx_ctime.tv_sec,
                             info->stx_ctime.tv_nsec, info->stx_mtime.tv_sec,
                             info->stx_mtime.tv_nsec};
    return XXH3_64bits(facts, sizeof facts);
}

static bool add_marks(struct position *position, int folder, const char *name, struct error *err)
{
    struct statx first, info;
    char text[17];
    uint64_t mark = mark_of(folder, name, &first), below = 0;
    int fd = fcntl(folder, F_DUPFD_CLOEXEC, 0);
    bool ok = true;
    for (bool above = !strcmp(name, "."); ok && mark && mark != below; above = true) {
        ok = strings_add(&position->marks, text, (size_t)sprintf(text, "%016" PRIx64, mark), err);
        if (above) {
            int parent = openat(fd, "..", O_PATH | O_DIRECTORY | O_CLOEXEC);
            close_fd(&fd);
            fd = parent;
        }
        below = mark;
        mark = mark_of(fd, "", &info);
        if (mark && (info.stx_dev_major != first.stx_dev_major ||
                     info.stx_dev_minor != first.stx_dev_minor))
            break;
    }
    close_fd(&fd);
    return ok;
}

static bool is_loopback(const char *server)
{
    return text_starts(server, "127.") || text_starts(server, "localhost") ||
           text_starts(server, "[::1]") || text_starts(server, "0@lo");
}

/* Returns the mount's folder on its server, or "". */
static const char *name_volume(const struct mount *mount, const char *boot, char *volume,
                               size_t size)
{
    struct statx info;
    const char *folder = strstr(mount->source, ":/");
    if (folder && choice_index(SERVED_TYPES, mount->type) >= 0) {
        snprintf(volume, size, "%s %.*s %s", mount->type, (int)(folder - mount->source),
                 mount->source, is_loopback(mount->source) ? boot : "");
        return folder + 1;
    }
    uint64_t top =
        choice_index(CLUSTER_TYPES, mount->type) >= 0 ? mark_of(AT_FDCWD, mount->point, &info) : 0;
    if (top)
        snprintf(volume, size, "%s %" PRIx64, mount->type, top);
    else
        snprintf(volume, size, "%s %s", boot, mount->device);
    return "";
}

static bool add_extent(struct position *position, const struct mount *mount, const char *boot,
                       const char *rest, struct error *err)
{
    char volume[2 * PATH_MAX], extent[4 * PATH_MAX];
    const char *served = name_volume(mount, boot, volume, sizeof volume);
    snprintf(extent, sizeof extent, "%016" PRIx64 "/%s/%s/%s", XXH3_64bits(volume, strlen(volume)),
             served, mount->root, rest);
    /* This fails only for a path that is too long to use, which then overlaps nothing. */
    path_clean(extent, &(struct error){0});
    return strings_add(&position->extents, extent, strlen(extent), err);
}

/* Adds the mount that an absolute path is on, and then those below it. */
static bool add_extents(struct position *position, const char *path, struct error *err)
{
    char boot[64];
    struct mounts mounts;
    bool ok = mounts_read(&mounts, err) &&
              file_read_text("/proc/sys/kernel/random/boot_id", boot, sizeof boot, err);
    const struct mount *own = ok ? mounts_find(&mounts, path) : NULL;
    if (own) {
        ok = add_extent(position, own, boot, path + strlen(own->point), err);
        position->remote =
            text_starts(own->type, "fuse") ||
            choice_index(SERVED_TYPES "|" CLUSTER_TYPES "|" OTHER_REMOTE_TYPES, own->type) >= 0;
    }
    for (size_t i = 0; own && ok && i < mounts.list.count; i++) {
        const struct mount *mount = &mounts.list.items[i];
        if (path_within(mount->point, path) && strcmp(mount->point, path))
            ok = add_extent(position, mount, boot, "", err);
    }
    mounts_free(&mounts);
    return ok;
}

/* Locates as much of `path` as has a parent that exists, and sets *rest to what follows. */
static bool locate_head(const struct root *root, const char *path, int flags, struct place *place,
                        const char **rest, struct error *err)
{
    char head[PATH_MAX];
    COPY_TEXT(head, path);
    while (!root_locate(root, head, flags, place, err)) {
        char *slash = strrchr(head, '/');
        if (err->code != STATUS_NOT_FOUND || !*head)
            return false;
        *(slash ? slash : head) = '\0';
        flags = FOLLOW_LAST;
    }
    *rest = path + strlen(head);
    *rest += **rest == '/';
    return true;
}

bool position_find(const struct root *root, const char *path, int flags, struct position *position,
                   struct error *err)
{
    char absolute[2 * PATH_MAX];
    struct place place;
    const char *rest;
    if (!locate_head(root, path, flags, &place, &rest, err))
        return false;
    int fd = openat(place.folder, place.name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    bool ok = (fd >= 0 || errno == ENOENT || fail_errno(err, "%s", place.path)) &&
              add_marks(position, place.folder, fd >= 0 ? place.name : ".", err) &&
              path_join(place.path, place.path, rest, err);
    position->exists = fd >= 0 && !*rest;
    close_fd(&fd);
    close_fd(&place.folder);
    if (!ok)
        return false;
    snprintf(absolute, sizeof absolute, "%s%s%s", root->folder,
             root->folder[1] && *place.path ? "/" : "", place.path);
    return add_extents(position, absolute, err);
}

bool position_same(const struct position *first, const struct position *second)
{
    bool same = first->extents.count && first->extents.count == second->extents.count;
    for (size_t i = 0; same && i < first->extents.count; i++)
        same = !strcmp(first->extents.items[i], second->extents.items[i]);
    return same;
}

/* The index of `outer`'s own mark among those of `inner`, or -1. */
static int depth_by_marks(const struct position *inner, const struct position *outer)
{
    if (!(inner->remote || outer->remote) || !outer->exists || !outer->marks.count)
        return -1;
    for (size_t i = 0; i < inner->marks.count; i++)
        if (!strcmp(inner->marks.items[i], outer->marks.items[0]))
            return (int)i + !inner->exists;
    return -1;
}

static bool is_inside(const struct position *inner, const struct position *outer)
{
    for (size_t i = 0; i < inner->extents.count; i++)
        for (size_t k = 0; k < outer->extents.count; k++)
            if (path_within(inner->extents.items[i], outer->extents.items[k]))
                return true;
    return depth_by_marks(inner, outer) >= 0;
}

enum overlap position_overlap(const struct position *first, const struct position *second)
{
    if (position_same(first, second) ||
        (!depth_by_marks(first, second) && first->extents.count + second->extents.count <= 2))
        return SAME_PLACE;
    return is_inside(second, first)   ? SECOND_INSIDE
           : is_inside(first, second) ? FIRST_INSIDE
                                      : APART;
}

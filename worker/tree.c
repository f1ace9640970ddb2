#include "worker/tree.h"

#include "base/file.h"
#include "base/text.h"
#include "storage/mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

void tree_init(struct tree *tree, const struct start *start)
{
    tree->root.fd = -1;
    COPY_TEXT(tree->root.folder, start->folder);
    COPY_TEXT(tree->path, start->path);
    COPY_TEXT(tree->mount, start->mount);
    tree->identity = start->identity;
    tree->plan = start->plan;
    /* A verify takes the path of a dry run that compares every file. */
    if (tree->plan.options.kind == KIND_VERIFY) {
        tree->plan.options.dry_run = true;
        tree->plan.options.existing = EXISTING_CHECKSUM;
    }
}

static bool look_for_link(struct tree *tree, const struct place *place, struct error *err)
{
    struct stat info;
    if (fstatat(place->folder, place->name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT || fail_errno(err, "%s", place->path);
    tree->root_is_link = S_ISLNK(info.st_mode);
    return true;
}

bool tree_open(struct tree *tree, struct error *err)
{
    char folder[PATH_MAX];
    struct place place;
    COPY_TEXT(folder, tree->root.folder);
    if (!path_clean(tree->path, err) || !root_open(&tree->root, folder, err))
        return false;
    bool unchanged = tree->identity && root_identity(&tree->root) == tree->identity;
    if (!unchanged && !root_check_mount(&tree->root, tree->mount, err))
        return false;
    if (!root_locate(&tree->root, tree->path, tree->plan.options.dereference ? FOLLOW_LAST : 0,
                     &place, err))
        return err->code == STATUS_NOT_FOUND;
    COPY_TEXT(tree->path, place.path);
    bool ok = tree->plan.options.dereference || look_for_link(tree, &place, err);
    close_fd(&place.folder);
    return ok;
}

void cursor_init(struct cursor *cursor)
{
    cursor->place.folder = -1;
}

void cursor_close(struct cursor *cursor)
{
    close_fd(&cursor->place.folder);
}

static size_t parent_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash + 1 - path) : 0;
}

bool cursor_beside(const struct cursor *cursor, const char *path)
{
    size_t length = parent_length(path);
    return cursor->place.folder >= 0 && *path && !cursor->at_root &&
           !strncmp(cursor->parent, path, length) && !cursor->parent[length];
}

bool cursor_move(struct cursor *cursor, const struct tree *tree, const char *path,
                 struct error *err)
{
    size_t length = parent_length(path);
    if (cursor_beside(cursor, path)) {
        memcpy(cursor->place.name, path + length, strlen(path + length) + 1);
        return true;
    }
    char full[PATH_MAX];
    cursor_close(cursor);
    if (!path_join(full, tree->path, path, err) ||
        !root_locate(&tree->root, full, 0, &cursor->place, err))
        return false;
    length = parent_length(cursor->place.path);
    cursor->place.path[length ? length - 1 : 0] = '\0';
    snprintf(cursor->parent, sizeof cursor->parent, "%.*s", (int)parent_length(path), path);
    cursor->at_root = !*path;
    return true;
}

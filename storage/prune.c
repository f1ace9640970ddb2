#include "storage/prune.h"

#include "base/file.h"
#include "base/text.h"
#include "storage/mounts.h"
#include "storage/user.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_DEPTH = 512
};

struct prune {
    struct prune_rules rules;
    struct root top; /* only its folder, which `path` starts from */
    char path[PATH_MAX];
    struct level {
        DIR *folder;
        size_t path_length;
        bool doomed, holds_some;
    } levels[MOST_DEPTH + 1];
    size_t depth;
};

static void make_absolute(char absolute[PATH_MAX], const struct root *root, const char *path)
{
    snprintf(absolute, PATH_MAX, "%s%s%s", root->folder, root->folder[1] && *path ? "/" : "", path);
}

bool prune_bar_mounts(struct strings *barred, const struct root *root, const char *path,
                      struct error *err)
{
    char top[PATH_MAX];
    struct mounts mounts;
    make_absolute(top, root, path);
    bool ok = mounts_read(&mounts, err);
    for (size_t i = 0; ok && i < mounts.list.count; i++) {
        const char *point = mounts.list.items[i].point;
        if (path_within(point, top))
            ok = strings_add(barred, point, strlen(point), err);
    }
    mounts_free(&mounts);
    return ok;
}

bool prune_may_remove(const struct strings *barred, const struct root *root, const char *path,
                      struct error *err)
{
    char absolute[PATH_MAX];
    make_absolute(absolute, root, path);
    for (size_t i = 0; i < barred->count; i++)
        if (!strcmp(barred->items[i], absolute))
            return fail(err, STATUS_CONFLICT,
                        "%.300s is a mount point or an export's root, and is never removed",
                        absolute);
    return true;
}

/* A copy of a read-only tree has folders that even their owner must first open up. */
static void open_up(int fd)
{
    struct stat info;
    if (!fstat(fd, &info) && (info.st_mode & S_IRWXU) != S_IRWXU &&
        info.st_uid == user_present_uid())
        fchmod(fd, (info.st_mode & ALLPERMS) | S_IRWXU);
}

static bool enter(struct prune *prune, int parent, const char *name, bool doomed, struct error *err)
{
    if (prune->depth == COUNT_OF(prune->levels))
        return fail(err, STATUS_LIMIT, "it is more than %d folders deep", MOST_DEPTH);
    if (doomed && !prune_may_remove(prune->rules.barred, &prune->top, prune->path, err))
        return false;
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (!folder) {
        error_set_errno(err, "cannot open the folder");
        close_fd(&fd);
        return false;
    }
    if (doomed && prune->rules.removes)
        open_up(fd);
    prune->levels[prune->depth++] = (struct level){folder, strlen(prune->path), doomed, false};
    return true;
}

struct prune *prune_new(const struct root *root, const struct place *place,
                        struct prune_rules rules, struct error *err)
{
    struct prune *prune = calloc(1, sizeof *prune);
    if (!prune) {
        fail_memory(err);
        return NULL;
    }
    prune->rules = rules;
    make_absolute(prune->top.folder, root, place->path);
    if (enter(prune, place->folder, place->name, false, err))
        return prune;
    free(prune);
    return NULL;
}

void prune_free(struct prune *prune)
{
    while (prune && prune->depth)
        closedir(prune->levels[--prune->depth].folder);
    free(prune);
}

/* What is gone already, because another removes it too, is no failure. */
static void remove_entry(struct prune *prune, struct level *parent, struct pruned *pruned)
{
    const char *name = prune->path + parent->path_length + (parent->path_length > 0);
    pruned->path = prune->path;
    if (!prune->rules.removes ||
        !unlinkat(dirfd(parent->folder), name, pruned->is_folder ? AT_REMOVEDIR : 0))
        return;
    if (errno == ENOENT) {
        pruned->path = NULL;
        return;
    }
    error_set_errno(&pruned->err, "cannot remove it");
    parent->holds_some = true;
}

static void leave(struct prune *prune, struct pruned *pruned)
{
    struct level *level = &prune->levels[--prune->depth];
    if (errno) {
        error_set_errno(&pruned->err, "cannot list the folder");
        pruned->path = prune->path;
        level->holds_some = true;
    }
    closedir(level->folder);
    pruned->is_folder = true;
    if (prune->depth && level->doomed && !level->holds_some)
        remove_entry(prune, level - 1, pruned);
    else if (prune->depth)
        level[-1].holds_some = true;
}

static bool is_folder(const struct level *level, const struct dirent *item)
{
    struct stat info;
    if (item->d_type != DT_UNKNOWN)
        return item->d_type == DT_DIR;
    return !fstatat(dirfd(level->folder), item->d_name, &info, AT_SYMLINK_NOFOLLOW) &&
           S_ISDIR(info.st_mode);
}

static void visit(struct prune *prune, struct level *level, const struct dirent *item,
                  struct pruned *pruned)
{
    pruned->is_folder = is_folder(level, item);
    bool ok = path_join(prune->path, prune->path, item->d_name, &pruned->err);
    enum prune_verdict verdict =
        ok ? prune->rules.judge(prune->rules.arg, prune->path, pruned->is_folder) : PRUNE_IGNORE;
    if (pruned->is_folder && verdict != PRUNE_IGNORE)
        ok =
            enter(prune, dirfd(level->folder), item->d_name, verdict == PRUNE_REMOVE, &pruned->err);
    else if (verdict == PRUNE_REMOVE)
        remove_entry(prune, level, pruned);
    if (!ok && pruned->err.code == STATUS_NOT_FOUND)
        return;
    level->holds_some |= !ok || verdict != PRUNE_REMOVE;
    if (!ok)
        pruned->path = prune->path;
}

bool prune_step(struct prune *prune, struct pruned *pruned)
{
    pruned->path = NULL;
    pruned->err.code = STATUS_OK;
    if (!prune->depth)
        return false;
    struct level *level = &prune->levels[prune->depth - 1];
    prune->path[level->path_length] = '\0';
    errno = 0;
    const struct dirent *item = readdir(level->folder);
    if (!item)
        leave(prune, pruned);
    else if (strcmp(item->d_name, ".") && strcmp(item->d_name, ".."))
        visit(prune, level, item, pruned);
    return true;
}

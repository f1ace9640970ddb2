#include "worker/walk.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "storage/staged.h"
#include "storage/times.h"
#include "worker/frame.h"
#include "worker/records.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MOST_DEPTH = 512,
    MOST_LINK_BYTES = 48 << 20
};

/* A file of which more names are still to come. */
struct linked {
    uint64_t key[2]; /* device and inode */
    nlink_t unseen;
    UT_hash_handle hh;
    char path[];
};

struct walk {
    const struct tree *tree;
    const struct excludes *excludes;
    bool started;
    struct {
        DIR *folder;
        size_t path_length;
        bool partly; /* only listed paths are taken from it */
    } stack[MOST_DEPTH];
    size_t depth, next_listed;
    char path[PATH_MAX], link[PATH_MAX];
    struct linked *linked;
    size_t linked_bytes;
    struct records later; /* the hard links */
    uint8_t record[LARGEST_ENTRY];
};

struct walk *walk_new(const struct tree *tree, const struct excludes *excludes)
{
    struct walk *walk = calloc(1, sizeof *walk);
    if (walk) {
        walk->tree = tree;
        walk->excludes = excludes;
        walk->later = RECORDS_CLOSED;
    }
    return walk;
}

void walk_free(struct walk *walk)
{
    if (!walk)
        return;
    while (walk->depth)
        closedir(walk->stack[--walk->depth].folder);
    struct linked *linked = walk->linked, *after;
    HASH_CLEAR(hh, walk->linked);
    for (; linked; linked = after) {
        after = linked->hh.next;
        free(linked);
    }
    close_fd(&walk->later.fd);
    free(walk);
}

static bool give_note(struct walk *walk, struct entry *entry, enum entry_type type,
                      const struct error *err)
{
    entry->head = (struct entry_head){.type = (uint8_t)type, .mode = (uint16_t)err->code};
    COPY_TEXT(walk->link, err->detail);
    return true;
}

static bool give_errno(struct walk *walk, struct entry *entry, const char *what)
{
    struct error err;
    error_set_errno(&err, "%s", what);
    return give_note(walk, entry, ENTRY_ERROR, &err);
}

static bool enter(struct walk *walk, struct entry *entry, int parent, const char *name)
{
    if (walk->depth == MOST_DEPTH)
        return give_note(walk, entry, ENTRY_ERROR,
                         &(struct error){STATUS_LIMIT, "it is more than 512 folders deep"});
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd >= 0 ? fdopendir(fd) : NULL;
    if (!folder) {
        close_fd(&fd);
        return give_errno(walk, entry, "cannot open the source folder");
    }
    walk->stack[walk->depth].folder = folder;
    walk->stack[walk->depth].partly = false;
    walk->stack[walk->depth++].path_length = strlen(walk->path);
    entry->head.type = ENTRY_FOLDER;
    return true;
}

/* Whether the file was seen before, and is now put off. Past the limit, names become copies. */
static bool put_off_link(struct walk *walk, const struct entry *entry, const struct stat *info)
{
    const uint64_t key[2] = {info->st_dev, info->st_ino};
    unsigned hash = (unsigned)hash_bytes(key, sizeof key, 0);
    struct linked *linked;
    HASH_FIND_BYHASHVALUE(hh, walk->linked, key, sizeof key, hash, linked);
    if (!linked) {
        size_t size = sizeof *linked + strlen(walk->path) + 1;
        linked = walk->linked_bytes + size <= MOST_LINK_BYTES ? malloc(size) : NULL;
        if (!linked)
            return false;
        *linked = (struct linked){.key = {key[0], key[1]}, .unseen = info->st_nlink - 1};
        memcpy(linked->path, walk->path, size - sizeof *linked);
        HASH_ADD_BYHASHVALUE(hh, walk->linked, key, sizeof key, hash, linked);
        if (hash_added(linked->hh))
            walk->linked_bytes += size;
        else
            free(linked);
        return false;
    }
    struct entry link = *entry;
    link.head.type = ENTRY_HARDLINK;
    link.link = linked->path;
    if (walk->later.fd < 0)
        walk->later.fd = memfd_create("hard links", MFD_CLOEXEC);
    bool put_off = records_append(&walk->later, &link, 0, NULL);
    if (!--linked->unseen) {
        walk->linked_bytes -= sizeof *linked + strlen(linked->path) + 1;
        HASH_DEL(walk->linked, linked);
        free(linked);
    }
    return put_off;
}

/* Describes what walk->path names. False if that gives no entry now. */
static bool visit(struct walk *walk, struct entry *entry, int parent, const char *name)
{
    struct stat info;
    /* These leave a file out on the word of this stat. What is sent is looked at again. */
    bool decides = walk->tree->plan.resume ||
                   walk->tree->plan.options.existing == EXISTING_UPDATE ||
                   walk->tree->plan.options.existing == EXISTING_NEWER;
    bool found = decides ? stat_fresh(parent, name, &info)
                         : !fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW);
    if (*walk->path && (is_staged_name(name, NULL) ||
                        excludes_match(walk->excludes, walk->path, found && S_ISDIR(info.st_mode))))
        return false;
    if (!found)
        return give_errno(walk, entry, "cannot read the source");
    entry->head = (struct entry_head){.type = ENTRY_FILE};
    entry_from_stat(&entry->head, &info);
    if (S_ISREG(info.st_mode))
        return info.st_nlink < 2 || walk->tree->plan.options.kind == KIND_VERIFY ||
               !put_off_link(walk, entry, &info);
    if (S_ISDIR(info.st_mode))
        return enter(walk, entry, parent, name);
    if (!S_ISLNK(info.st_mode)) {
        struct error why;
        error_set(&why, STATUS_UNSUPPORTED, "a %s is not copied",
                  S_ISFIFO(info.st_mode)   ? "FIFO"
                  : S_ISSOCK(info.st_mode) ? "socket"
                                           : "device");
        return give_note(walk, entry, ENTRY_SPECIAL, &why);
    }
    ssize_t length = readlinkat(parent, name, walk->link, sizeof walk->link - 1);
    if (length < 0)
        return give_errno(walk, entry, "cannot read the symlink");
    walk->link[length] = '\0';
    entry->head.type = ENTRY_SYMLINK;
    if (walk->tree->plan.options.preserve & (PRESERVE_GROUP | PRESERVE_OWNER))
        xattr_add_owner(entry, walk->record, &info);
    return true;
}

static bool visit_root(struct walk *walk, struct entry *entry)
{
    struct place place;
    struct error err;
    if (!root_locate(&walk->tree->root, walk->tree->path, 0, &place, &err))
        return give_note(walk, entry, ENTRY_ERROR, &err);
    bool given = visit(walk, entry, place.folder, place.name);
    close(place.folder);
    if (!walk->tree->list.files.count || entry->head.type == ENTRY_ERROR)
        return given;
    walk->stack->partly = true;
    return walk->depth || give_note(walk, entry, ENTRY_ERROR,
                                    &(struct error){STATUS_WRONG_TYPE,
                                                    "with 'files', the source must be a folder"});
}

static bool next_in_folder(struct walk *walk, struct entry *entry)
{
    struct error err;
    DIR *folder = walk->stack[walk->depth - 1].folder;
    walk->path[walk->stack[walk->depth - 1].path_length] = '\0';
    errno = 0;
    const struct dirent *item = readdir(folder);
    if (!item) {
        bool failed = errno && give_errno(walk, entry, "cannot list the source folder");
        closedir(folder);
        walk->depth--;
        return failed;
    }
    if (!strcmp(item->d_name, ".") || !strcmp(item->d_name, ".."))
        return false;
    if (strlen(item->d_name) > NAME_MAX)
        return give_note(walk, entry, ENTRY_ERROR,
                         &(struct error){STATUS_INVALID, "it holds a name of over 255 bytes"});
    if (!path_join(walk->path, walk->path, item->d_name, &err))
        return give_note(walk, entry, ENTRY_ERROR, &err);
    return visit(walk, entry, dirfd(folder), item->d_name);
}

/* Takes one step down the way to the next listed path. */
static bool next_listed(struct walk *walk, struct entry *entry)
{
    const struct strings *files = &walk->tree->list.files;
    const char *path = walk->next_listed < files->count ? files->items[walk->next_listed] : NULL;
    size_t depth = walk->depth, length = walk->stack[depth - 1].path_length;
    int parent = dirfd(walk->stack[depth - 1].folder);
    struct stat info;
    walk->path[length] = '\0';
    if (!path || !path_within(path, walk->path)) {
        closedir(walk->stack[--walk->depth].folder);
        return false;
    }
    const char *rest = path + length + (length > 0), *end = strchrnul(rest, '/');
    snprintf(walk->path, sizeof walk->path, "%.*s", (int)(end - path), path);
    const char *name = walk->path + (rest - path);
    errno = ENOTDIR;
    bool blocked =
        *end && (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) || !S_ISDIR(info.st_mode));
    if (blocked || !strcmp(name, "..")) {
        COPY_TEXT(walk->path, path);
        walk->next_listed++;
        return give_errno(walk, entry,
                          errno == ENOTDIR ? "a file or a symlink is on its way"
                                           : "cannot read the source");
    }
    bool given = visit(walk, entry, parent, name);
    if (*end && walk->depth > depth)
        walk->stack[depth].partly = true;
    else
        walk->next_listed++;
    return given;
}

bool walk_next(struct walk *walk, struct entry *entry)
{
    *entry = (struct entry){.path = walk->path, .link = walk->link};
    walk->link[0] = '\0';
    if (!walk->started) {
        walk->started = true;
        if (visit_root(walk, entry))
            return true;
    }
    while (walk->depth)
        if (walk->stack[walk->depth - 1].partly ? next_listed(walk, entry)
                                                : next_in_folder(walk, entry))
            return true;
    if (walk->later.next == walk->later.end)
        return false;
    struct error err = {STATUS_IO, "cannot read the list of hard links"};
    uint64_t mark;
    if (records_next(&walk->later, entry, &mark, walk->record, &err) == RECORD_ENTRY)
        return true;
    walk->later.next = walk->later.end;
    *entry = (struct entry){.path = "", .link = walk->link};
    return give_note(walk, entry, ENTRY_ERROR, &err);
}

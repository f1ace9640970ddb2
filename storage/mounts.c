#include "storage/mounts.h"

#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>

/* Decodes the next field where it is. The kernel writes white space and backslashes as \ooo. */
static const char *take_field(char **rest)
{
    char *field = strsep(rest, " "), *end = field;
    if (!field)
        return "";
    for (const char *at = field; *at; at++) {
        bool escaped = *at == '\\' && strspn(at + 1, "01234567") >= 3;
        *end++ = (char)(escaped ? strtol((char[]){at[1], at[2], at[3], '\0'}, NULL, 8) : *at);
        at += escaped ? 3 : 0;
    }
    *end = '\0';
    return field;
}

static void parse_line(struct mount *mount, char *rest)
{
    mount->line = rest;
    mount->id = strtol(take_field(&rest), NULL, 10);
    mount->parent = strtol(take_field(&rest), NULL, 10);
    mount->device = take_field(&rest);
    mount->root = take_field(&rest);
    mount->point = take_field(&rest);
    rest = rest ? strstr(rest, " - ") : NULL;
    rest = rest ? rest + strlen(" - ") : NULL;
    mount->type = take_field(&rest);
    mount->source = take_field(&rest);
}

bool mounts_read(struct mounts *mounts, struct error *err)
{
    *mounts = (struct mounts){0};
    FILE *table = fopen("/proc/self/mountinfo", "re");
    char *line = NULL;
    for (size_t room = 0; table && getline(&line, &room, table) > 0; line = NULL, room = 0) {
        struct mount *mount = LIST_APPEND(mounts->list);
        if (!mount)
            break;
        parse_line(mount, line);
    }
    bool whole = (table && feof(table)) || fail_errno(err, "cannot read the table of mounts");
    free(line);
    if (table)
        fclose(table);
    return whole;
}

void mounts_free(struct mounts *mounts)
{
    for (size_t i = 0; i < mounts->list.count; i++)
        free(mounts->list.items[i].line);
    free(mounts->list.items);
}

/*
 * It follows the table down from the top, since /proc/self/fdinfo is closed to a thread that acts
 * as a user. Of two mounts on one parent, the one nearer the top hides the other.
 */
const struct mount *mounts_find(const struct mounts *mounts, const char *path)
{
    const struct mount *found = NULL;
    for (size_t step = 0; step < mounts->list.count; step++) {
        const struct mount *next = NULL;
        for (size_t i = 0; i < mounts->list.count; i++) {
            const struct mount *mount = &mounts->list.items[i];
            if ((!found || (mount->parent == found->id && mount != found)) &&
                path_within(path, mount->point) &&
                (!next || strlen(mount->point) < strlen(next->point)))
                next = mount;
        }
        if (!next)
            break;
        found = next;
    }
    return found;
}

static const struct mount *parent_of(const struct mounts *mounts, const struct mount *mount)
{
    for (size_t i = 0; i < mounts->list.count; i++)
        if (mounts->list.items[i].id == mount->parent)
            return &mounts->list.items[i];
    return NULL;
}

/* What follows `folder` in `path`, without a leading slash; NULL if it lies elsewhere. */
static const char *below(const char *path, const char *folder)
{
    if (!path_within(path, folder))
        return NULL;
    path += strlen(folder);
    return path + (*path == '/');
}

static bool is_bound_onto_itself(const struct mount *mount, const struct mount *parent)
{
    const char *source = below(mount->root, parent->root);
    const char *point = below(mount->point, parent->point);
    return !strcmp(mount->device, parent->device) && source && point && !strcmp(source, point);
}

void root_find_mount(const struct root *root, char mount[PATH_MAX])
{
    struct mounts mounts;
    mounts_read(&mounts, &(struct error){0});
    const struct mount *found = mounts_find(&mounts, root->folder);
    while (found && found->point[1]) {
        const struct mount *parent = parent_of(&mounts, found);
        if (!parent || !is_bound_onto_itself(found, parent))
            break;
        found = parent;
    }
    snprintf(mount, PATH_MAX, "%s", found ? found->point : "/");
    mounts_free(&mounts);
}

uint64_t root_identity(const struct root *root)
{
    struct statx info;
    if (statx(root->fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &info) != 0)
        return 0;
    const uint64_t parts[] = {info.stx_dev_major, info.stx_dev_minor, info.stx_ino};
    return XXH3_64bits(parts, sizeof parts) | 1;
}

bool fail_unmounted(struct error *err, const char *mount)
{
    return fail(err, STATUS_NOT_MOUNTED, "%.200s was a mount point, and is not mounted now", mount);
}

bool root_check_mount(const struct root *root, const char *mount, struct error *err)
{
    char now[PATH_MAX];
    if (!*mount)
        return true;
    root_find_mount(root, now);
    return path_within(now, mount) || fail_unmounted(err, mount);
}

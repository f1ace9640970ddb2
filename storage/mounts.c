#include "storage/mounts.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* The kernel writes white space and backslashes as \ooo. */
static void take_field(char **rest, char *field, size_t size)
{
    size_t used = 0;
    for (const char *at = strsep(rest, " "); at && *at && used + 1 < size; at++) {
        bool escaped = *at == '\\' && strspn(at + 1, "01234567") >= 3;
        field[used++] = *at;
        if (escaped) {
            field[used - 1] = (char)strtol((char[]){at[1], at[2], at[3], '\0'}, NULL, 8);
            at += 3;
        }
    }
    field[used] = '\0';
}

bool mounts_visit(void (*visit)(void *arg, const struct mount *mount), void *arg)
{
    FILE *table = fopen("/proc/self/mountinfo", "re");
    struct mount mount;
    char *line = NULL, *rest;
    for (size_t room = 0; table && getline(&line, &room, table) > 0;) {
        mount.id = strtol(line, &rest, 10);
        mount.parent = strtol(rest, &rest, 10);
        rest++;
        take_field(&rest, mount.device, sizeof mount.device);
        take_field(&rest, mount.root, sizeof mount.root);
        take_field(&rest, mount.point, sizeof mount.point);
        rest = rest ? strstr(rest, " - ") : NULL;
        rest = rest ? rest + strlen(" - ") : NULL;
        take_field(&rest, mount.type, sizeof mount.type);
        take_field(&rest, mount.source, sizeof mount.source);
        visit(arg, &mount);
    }
    bool whole = table && feof(table);
    free(line);
    if (table)
        fclose(table);
    return whole;
}

/* The mounts on the way to a path, hidden ones too. */
struct on_the_way {
    const char *path;
    struct {
        long id, parent;
        size_t length;
    } mounts[256];
    size_t count;
};

static void take_if_on_the_way(void *arg, const struct mount *mount)
{
    struct on_the_way *way = arg;
    if (way->count < COUNT_OF(way->mounts) && path_within(way->path, mount->point)) {
        way->mounts[way->count].id = mount->id;
        way->mounts[way->count].parent = mount->parent;
        way->mounts[way->count++].length = strlen(mount->point);
    }
}

/*
 * It follows the table down from the top, since /proc/self/fdinfo is closed to a thread that acts
 * as a user. Of two mounts on one parent, the one nearer the top hides the other.
 */
long mount_id(const char *path)
{
    struct on_the_way way = {.path = path};
    long id = -1;
    mounts_visit(take_if_on_the_way, &way);
    for (size_t step = 0; step < way.count; step++) {
        size_t next = way.count;
        for (size_t i = 0; i < way.count; i++)
            if ((!step || (way.mounts[i].parent == id && way.mounts[i].id != id)) &&
                (next == way.count || way.mounts[i].length < way.mounts[next].length))
                next = i;
        if (next == way.count)
            break;
        id = way.mounts[next].id;
    }
    return id;
}

static void take_if_wanted(void *arg, const struct mount *mount)
{
    struct mount *wanted = arg;
    if (mount->id == wanted->id)
        *wanted = *mount;
}

static bool read_mount(long id, struct mount *mount)
{
    mount->id = id;
    *mount->point = '\0';
    mounts_visit(take_if_wanted, mount);
    return *mount->point;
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
    struct mount found = {0}, parent = {0};
    if (!read_mount(mount_id(root->folder), &found))
        found = (struct mount){.point = "/"};
    while (found.point[1] && read_mount(found.parent, &parent) &&
           is_bound_onto_itself(&found, &parent))
        found = parent;
    snprintf(mount, PATH_MAX, "%s", found.point);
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

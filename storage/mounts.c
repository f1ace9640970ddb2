#include "storage/mounts.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* A line of /proc/self/mountinfo. */
struct mount {
    long parent;
    char device[32];
    char source[PATH_MAX]; /* the folder of the file system that is mounted */
    char point[PATH_MAX];
};

static long mount_id(int fd)
{
    char path[64], text[1024];
    struct error ignored;
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", fd);
    const char *field =
        file_read_text(path, text, sizeof text, &ignored) ? strstr(text, "mnt_id:") : NULL;
    return field ? strtol(field + strlen("mnt_id:"), NULL, 10) : -1;
}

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

static bool read_mount(long id, struct mount *mount)
{
    FILE *table = fopen("/proc/self/mountinfo", "re");
    if (!table)
        return false;
    char *line = NULL, *rest = NULL;
    size_t room = 0;
    bool found = false;
    while (!found && getline(&line, &room, table) > 0)
        found = strtol(line, &rest, 10) == id;
    if (found) {
        mount->parent = strtol(rest, &rest, 10);
        rest++;
        take_field(&rest, mount->device, sizeof mount->device);
        take_field(&rest, mount->source, sizeof mount->source);
        take_field(&rest, mount->point, sizeof mount->point);
    }
    free(line);
    fclose(table);
    return found;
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
    const char *source = below(mount->source, parent->source);
    const char *point = below(mount->point, parent->point);
    return !strcmp(mount->device, parent->device) && source && point && !strcmp(source, point);
}

void root_find_mount(const struct root *root, char mount[PATH_MAX])
{
    struct mount found, parent;
    if (!read_mount(mount_id(root->fd), &found))
        COPY_TEXT(found.point, "/");
    while (found.point[1] && read_mount(found.parent, &parent) &&
           is_bound_onto_itself(&found, &parent))
        found = parent;
    snprintf(mount, PATH_MAX, "%s", found.point);
}

bool fail_unmounted(struct error *err, const char *mount)
{
    return fail(err, STATUS_UNAVAILABLE, "%.200s was a mount point, and is not mounted now", mount);
}

bool root_check_mount(const struct root *root, const char *mount, struct error *err)
{
    char now[PATH_MAX];
    if (!*mount)
        return true;
    root_find_mount(root, now);
    return path_within(now, mount) || fail_unmounted(err, mount);
}

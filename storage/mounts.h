/* Which mount a folder is on. It reads only /proc, so a hung mount cannot hold it. Any thread. */
#pragma once

#include "storage/confine.h"

/* A line of /proc/self/mountinfo. */
struct mount {
    long id, parent;
    char device[32], type[64];
    char source[PATH_MAX]; /* as given to mount(8) */
    char root[PATH_MAX];   /* the folder of the file system that is mounted */
    char point[PATH_MAX];
};

/* False with errno if the table could not be read whole. */
bool mounts_visit(void (*visit)(void *arg, const struct mount *mount), void *arg);
/* The id of the mount that an absolute path with no symlink in it is on, or -1. */
long mount_id(const char *path);

/*
 * The mount point of an open root; "/" if that cannot be told. A folder that is bound onto itself,
 * as systemd's ReadWritePaths does, is not a mount point.
 */
void root_find_mount(const struct root *root, char mount[PATH_MAX]);
/* Fails with NOT_MOUNTED if the root lies in the folder that `mount` covered. "" always passes. */
bool root_check_mount(const struct root *root, const char *mount, struct error *err);
/* Sets the error of root_check_mount, and returns false. */
bool fail_unmounted(struct error *err, const char *mount);

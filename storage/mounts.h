/* Which mount a folder is on. It asks no file server, so a hung mount cannot hold it. Any thread.
 */
#pragma once

#include "base/codec.h"
#include "storage/confine.h"

/* A line of /proc/self/mountinfo. */
struct mount {
    long id, parent;
    const char *device, *type;
    const char *source; /* as given to mount(8) */
    const char *root;   /* the folder of the file system that is mounted */
    const char *point;
    char *line; /* which holds the others */
};

/* The kernel writes the whole table anew for each reading, so a job reads it once. */
struct mounts {
    LIST_OF(mount) list;
};

/* The caller frees it, also after a failure. */
bool mounts_read(struct mounts *mounts, struct error *err);
void mounts_free(struct mounts *mounts);
/* The mount that an absolute path with no symlink in it is on, or NULL. */
const struct mount *mounts_find(const struct mounts *mounts, const char *path);

/*
 * The mount point of an open root; "/" if that cannot be told. A folder that is bound onto itself,
 * as systemd's ReadWritePaths does, is not a mount point.
 */
void root_find_mount(const struct root *root, char mount[PATH_MAX]);
/*
 * Stands for the root's device and inode; 0 if they cannot be had. While it is as at the last
 * check, the root is still mounted, and the table of mounts need not be read.
 */
uint64_t root_identity(const struct root *root);
/* Fails with NOT_MOUNTED if the root lies in the folder that `mount` covered. "" always passes. */
bool root_check_mount(const struct root *root, const char *mount, struct error *err);
/* Sets the error of root_check_mount, and returns false. */
bool fail_unmounted(struct error *err, const char *mount);

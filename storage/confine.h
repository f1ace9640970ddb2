/*
 * Reaching a path without leaving an export. Any thread that may block.
 *
 * The kernel is never given "..", never follows a link, and but for openat2 is given one component
 * at a time: links are read and followed here. So neither a link nor a rename in mid-walk can lead
 * outside, on kernels without openat2 too.
 */
#pragma once

#include "base/status.h"

#include <limits.h>
#include <stdint.h>

struct root {
    int fd;
    char folder[PATH_MAX];
};

bool root_open(struct root *root, const char *folder, struct error *err);
void root_close(struct root *root);

/* Where a path leads: the name `name` in the open folder `folder`. It need not exist. */
struct place {
    int folder;              /* O_PATH; the caller closes it */
    char name[NAME_MAX + 1]; /* "." for the export itself */
    char path[PATH_MAX];     /* from the export, with the links resolved */
};

enum {
    FOLLOW_LAST = 1,  /* follow a link in the last component too */
    MAKE_PARENTS = 2, /* make missing folders on the way, durably */
};

/*
 * Fails with PATH_ESCAPES, NOT_FOUND for a missing parent, or what the file system says; then
 * place->path is the last folder that it reached.
 */
bool root_locate(const struct root *root, const char *path, int flags, struct place *place,
                 struct error *err);
/* Opens a path, following links inside the export. Never blocks on a FIFO. -1 on failure. */
int root_open_path(const struct root *root, const char *path, int open_flags, struct error *err);
/* Syncs the folder behind any descriptor, O_PATH too. Returns false with errno. */
bool sync_folder(int folder);

/* Drops empty and "." components, in place. Refuses "..", and names and paths over the limits. */
bool path_clean(char *path, struct error *err);
/* Joins two clean paths, of which either may be empty. */
bool path_join(char joined[PATH_MAX], const char *first, const char *second, struct error *err);
/* Whether the clean path `path` is `folder` or lies below it. */
bool path_within(const char *path, const char *folder);

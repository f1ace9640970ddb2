/* The files of exports, for clients that read, list and store them over HTTP. */
#pragma once

#include "server/exports/exports.h"

#include <limits.h>
#include <sys/stat.h>

enum {
    DEFAULT_LISTING = 1000,
    LONGEST_LISTING = 10000,
    FILE_TAG_SIZE = 80
};

struct file_address {
    char export[NAME_SIZE];
    char path[PATH_MAX]; /* clean */
    struct actor actor;
};

bool files_start(const struct settings *settings, struct error *err);

/* ---- Any thread ---- */

/* Checks what can be checked without a disk. Leaves the actor as it is. */
bool file_address_set(struct file_address *address, const char *export, const char *path,
                      struct error *err);
/* These take this node or a peer. `cursor` is NULL for the first page. */
void files_list_exports(const char *node, const struct actor *actor, struct callback callback);
void files_list(const char *node, const struct file_address *address, const char *cursor,
                int64_t limit, struct callback callback);

/* The ETag of a file, with its quotes. It changes when the file is written or replaced. */
void file_tag(const struct stat *status, char tag[FILE_TAG_SIZE]);
/* Whether the value of an If-Match or If-None-Match header covers a tag, which may be "". */
bool file_tag_matches(const char *tag, const char *condition);
/* A listing's entry. `status` and `target` may be NULL. */
json_t *file_describe(const char *name, const struct stat *status, const char *target);

/* ---- An export's thread ---- */

/* Opens a regular file or a folder for reading. Anything else is not opened. -1 on failure. */
int file_open(const struct root *root, const char *path, struct stat *status, struct error *err);
/*
 * Reads a file's status, first waiting if a write now could leave its mtime as it is. *settled is
 * false if it was written again meanwhile. Returns false with errno.
 */
bool file_settle(int fd, struct stat *status, bool *settled);

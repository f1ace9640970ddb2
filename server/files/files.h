/* The files of exports, for clients that read, list and store them over HTTP. */
#pragma once

#include "base/pool.h"
#include "base/settings.h"
#include "base/text.h"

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
};

bool files_start(const struct settings *settings, struct error *err);
void files_stop(void);

/* ---- Any thread ---- */

/* Runs a job on a thread that may wait for a disk. */
void files_submit(struct job *job);
/* Checks what can be checked without a disk. */
bool file_address_set(struct file_address *address, const char *export, const char *path,
                      struct error *err);
/* These take this node or a peer. `cursor` is NULL for the first page. */
void files_list_exports(const char *node, struct callback callback);
void files_list(const char *node, const struct file_address *address, const char *cursor,
                int64_t limit, struct callback callback);

/* The ETag of a file, with its quotes. It changes when the file is written or replaced. */
void file_tag(const struct stat *status, char tag[FILE_TAG_SIZE]);
/* Whether the value of an If-Match or If-None-Match header covers the file. */
bool file_tag_matches(const struct stat *status, const char *condition);
/* A listing's entry. `status` and `target` may be NULL. */
json_t *file_describe(const char *name, const struct stat *status, const char *target);

/* ---- A thread that may block ---- */

/* Opens a regular file or a folder for reading. Anything else is not opened. -1 on failure. */
int file_open(const struct file_address *address, struct stat *status, struct error *err);
/* Opens the export and finds the address in it, with the flags of root_locate. */
struct place;
bool file_locate(const struct file_address *address, bool for_writing, int flags,
                 struct place *place, struct error *err);

/*
 * Writing a file that appears whole or not at all: under a staged name, then synced and renamed.
 * An export's thread; one at a time for each store.
 */
#pragma once

#include "server/files/files.h"
#include "storage/confine.h"
#include "storage/staged.h"

struct store_request {
    struct file_address address;
    int64_t size;       /* -1 if it is not known yet */
    int mode;           /* -1 for that of the replaced file, or what a new file gets there */
    char if_match[256]; /* "" for no condition */
    bool must_be_new;
};

struct store {
    const struct store_request *request; /* NULL until it is opened */
    struct place place;
    char staged[STAGED_NAME_SIZE];
    int fd;
    off_t written;
    bool replaces;
    struct stat status; /* of the file to replace; after the commit, of the new one */
};

/* Also has the staged files removed that an earlier run left when it was killed. */
bool store_start(const char *state_dir, struct error *err);

/* Refuses all that can be known before the bytes come. `request` must outlive the store. */
bool store_open(struct store *store, const struct root *root, const struct store_request *request,
                struct error *err);
bool store_write(struct store *store, const void *data, size_t size, struct error *err);
bool store_commit(struct store *store, struct error *err);
/* Drops whatever is not committed. Safe on a zeroed store, after a failed open, and twice. */
void store_close(struct store *store);

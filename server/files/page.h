/*
 * The names of a folder, in order. Sorting them means reading the whole folder, so the names that
 * follow a page are kept for a while, for as long as the folder's times stay. Any thread that may
 * block.
 */
#pragma once

#include "base/hostlist.h"

#include <dirent.h>
#include <pthread.h>

enum {
    FOLDERS_KEPT = 4
};

struct kept_names {
    pthread_mutex_t lock;
    struct run *runs[FOLDERS_KEPT]; /* the oldest first; NULL where there is none */
};

struct page {
    char after[NAME_MAX + 1]; /* "" for the first page */
    size_t limit;
    struct strings names; /* the caller frees them, also after a failure */
    bool more;            /* names follow these */
};

/* Fills in the first `limit` names after `after`. Staged files are left out. */
bool page_read(struct page *page, DIR *folder, struct kept_names *kept, struct error *err);

/*
 * Walking a folder to remove entries from it, or to list what would be removed. It never follows
 * a symlink, and its memory does not grow with the tree. For one thread at a time, which may block.
 */
#pragma once

#include "base/hostlist.h"
#include "storage/confine.h"

enum prune_verdict {
    PRUNE_REMOVE, /* a folder goes once all that it held has gone */
    PRUNE_ENTER,  /* it stays, but what it holds is judged too */
    PRUNE_IGNORE,
};

struct prune_rules {
    /* `path` starts below the top. */
    enum prune_verdict (*judge)(void *arg, const char *path, bool is_folder);
    void *arg;
    bool removes;
    /* Absolute paths of folders that PRUNE_REMOVE neither removes nor enters: see prune_bar_mounts.
     */
    const struct strings *barred;
};

/* One step's outcome. `path` is NULL if nothing went, and is good until the next step. */
struct pruned {
    const char *path;
    bool is_folder;
    struct error err; /* its code is set if `path` could not be read or removed */
};

struct prune;

/* Adds the mount points at and below a folder of an export. */
bool prune_bar_mounts(struct strings *barred, const struct root *root, const char *path,
                      struct error *err);
/* Fails if that path in the export is one of `barred`. */
bool prune_may_remove(const struct strings *barred, const struct root *root, const char *path,
                      struct error *err);
/* Starts in the folder at `place`, which stays. NULL on failure. */
struct prune *prune_new(const struct root *root, const struct place *place,
                        struct prune_rules rules, struct error *err);
/* False at the end. */
bool prune_step(struct prune *prune, struct pruned *pruned);
void prune_free(struct prune *prune);

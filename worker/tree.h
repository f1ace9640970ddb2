/* One end of a transfer in an export: what senders and receivers are both told. For I/O threads. */
#pragma once

#include "storage/confine.h"
#include "worker/messages/messages.h"

/* tree_open is the last to change it. */
struct tree {
    struct root root;
    char path[PATH_MAX];  /* of the transfer's root, in the export */
    char mount[PATH_MAX]; /* the mount point that the export must be on, or "" */
    bool dereference;     /* a link in the last component of `path` is followed */
    bool root_is_link;    /* it is not, and there is one */
    uint64_t transfer;
    int existing;
    bool dry_run;
    bool resume; /* an earlier attempt may have left something */
    /* With more than one stripe, this attempt only sends ahead its share of the files' content. */
    unsigned stripe, stripes;
    unsigned stripes_before; /* whose work this attempt finishes */
    uint64_t run;            /* the same for those stripes and this attempt; "round" in messages */
};

void tree_from_message(struct tree *tree, const json_t *message);
/* Opens the export, and resolves the links on the way to the root as far as it exists. */
bool tree_open(struct tree *tree, struct error *err);

/* Keeps the folder of the last entry open, since the next is usually beside it. */
struct cursor {
    struct place place;
    char parent[PATH_MAX];
    bool at_root;
};

void cursor_init(struct cursor *cursor);
void cursor_close(struct cursor *cursor);
/* Whether `path` is in the folder that is open. */
bool cursor_beside(const struct cursor *cursor, const char *path);
/* Sets place.folder and place.name to the entry's; place.path to its folder's. */
bool cursor_move(struct cursor *cursor, const struct tree *tree, const char *path,
                 struct error *err);

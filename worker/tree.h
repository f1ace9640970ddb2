/* One end of a transfer in an export: what senders and receivers are both told. For I/O threads. */
#pragma once

#include "storage/confine.h"
#include "worker/messages/messages.h"

/* tree_open is the last to change it. */
struct tree {
    struct root root;
    char path[PATH_MAX];  /* of the transfer's root, in the export */
    char mount[PATH_MAX]; /* the mount point that the export must be on, or "" */
    uint64_t identity;    /* of the export's folder when it was, or 0 */
    bool root_is_link;    /* the last component of `path` is a link that is not followed */
    struct attempt_plan plan;
    struct file_list list; /* of a sender: the only paths to send, sorted; or none */
};

void tree_init(struct tree *tree, const struct start *start);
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

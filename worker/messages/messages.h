/*
 * How a server and its worker talk: JSON objects with an "op", one a packet, on a socket pair.
 * Both programs include this.
 *
 *   to the worker                         from the worker
 *   load {settings, kind, module}         loaded {name, library}
 *   check {pid}                           checked {cross_memory}
 *   open {the lane's options}             opened {address}
 *   connect {address}                     connected {cpus, thread}
 *   files {id, files}: a page of a list   accepted {id}, for a receiver that is ready
 *   start {id, role, ...}                 note {id, kind, note}: a failed or skipped file
 *   abort {id}                            changes {id, changes}
 *   pace {congested}                      ended {id, progress, error}
 *   log {the filters}                     status {counts, details, streams}: the heartbeat
 *   close                                 closed, if storage keeps it from exiting
 *                                         failed {error}, and the worker exits
 */
#pragma once

#include "base/actor.h"

#include <limits.h>

enum {
    WORKER_SOCKET = 3,
    WORKER_BUCKET = 4, /* a page that all of a node's workers share, for its rate limit */
    LARGEST_MESSAGE = 128 << 10,
    MOST_STREAMS = 64, /* that a worker sends, and that it receives */
    MOST_NOTES = 1000, /* of each kind, for each stream */
    MOST_STRIPES = 16,
    MOST_LISTED = 100000,     /* paths in a transfer's `files` */
    MOST_CHANGES = 100000,    /* that are kept of a transfer */
    PAGE_OF_PATHS = 16 << 10, /* bytes, which fit in one message however they are escaped */
    MOST_WARNINGS = 16,       /* codes */
};

enum existing {
    EXISTING_REPLACE,
    EXISTING_UPDATE,
    EXISTING_CHECKSUM,
    EXISTING_KEEP,
    EXISTING_NEWER
};
#define EXISTING_CHOICES "replace|update|checksum|keep|newer"

#define KIND_CHOICES "copy|verify|remove"

/* The bits of `preserve`. */
enum {
    PRESERVE_GROUP = 1,
    PRESERVE_ACL = 2,
    PRESERVE_OWNER = 4
};

/*
 * The options that travel unchanged from a request, through the journal and the peers' calls, to
 * both workers. A new one needs a member here and a row in messages.c.
 */
struct copy_options {
    enum transfer_kind {
        KIND_COPY,
        KIND_VERIFY,
        KIND_REMOVE
    } kind;
    enum existing existing;
    bool dry_run;
    bool dereference; /* a symlink that is named as either end is followed */
    unsigned preserve;
    bool delete;           /* it is a mirror */
    int64_t max_delete;    /* -1 for no limit */
    bool recursive, force; /* of a remove */
};

/* Whether it puts files in place. */
static inline bool options_write(const struct copy_options *options)
{
    return options->kind == KIND_COPY && !options->dry_run;
}

/* What both ends of an attempt are told. */
struct attempt_plan {
    uint64_t transfer, run; /* each node of a gather counts as a transfer of its own here */
    uint64_t id;            /* that users know it by; 0 from the first release */
    char driver[NAME_SIZE];
    bool finds_extras; /* for a mirror, or a verify of a whole folder */
    struct copy_options options;
    struct actor actor;
    bool resume; /* an earlier attempt may have left something */
    bool relay;  /* the destination keeps a feed, to pass the data on */
    /* With more than one stripe, this attempt only sends ahead its share of the files' content. */
    unsigned stripe, stripes;
    unsigned stripes_before; /* whose work this attempt finishes */
};

/* What only the sending end is told. */
struct send_plan {
    double rate_limit;
    struct strings exclude;
    int64_t listed; /* the number of paths in `files`, which come in pages of their own */
    bool follow;    /* it is a relay, and reads its own feed */
};

#define ROLE_CHOICES "send|receive"

/* The `start` of one end of an attempt. */
struct start {
    enum role {
        ROLE_SEND,
        ROLE_RECEIVE
    } role;
    char export[NAME_SIZE], folder[PATH_MAX];
    char mount[PATH_MAX];       /* the mount point that the export must be on, or "" */
    uint64_t identity;          /* of the export's folder when it was, or 0 */
    bool as_user;               /* the export is reached as the plan's actor */
    char far_export[NAME_SIZE]; /* for a sender, the destination's */
    char path[PATH_MAX];        /* in the export */
    struct attempt_plan plan;
    struct send_plan send; /* a receiver gets the excludes */
    struct strings barred; /* the folders of the exports, which a mirror must not remove */
};

/* The list of a transfer's `files`, or a page of it. */
struct file_list {
    struct strings files;
};

struct file_counts {
    int64_t bytes, files; /* in place or skipped */
    int64_t skipped, failed;
    int64_t bytes_skipped;
};

/* What a sender waits for. */
enum wait_stage {
    WAIT_SOURCE,
    WAIT_TRANSPORT,
    WAIT_DESTINATION,
    WAIT_THROTTLE,
    WAIT_STAGES
};

/* What was not kept of files that still arrived, or is worth knowing about a copy. */
struct copy_warning {
    char *code, *detail; /* the detail is of the first */
    int64_t count;
};

/* Of one attempt, from its start. */
struct progress {
    struct file_counts done;
    int64_t bytes_total, files_total; /* -1 until the source is counted */
    int64_t bytes_sent, chunks_resent;
    int64_t bytes_found; /* at the destination, where an earlier attempt must have sent them */
    bool incomplete;     /* a stripe or a relay could not send everything */
    bool again;          /* a mirror has deleted what was in the way of some entries */
    int64_t deleted, differences;
    bool congested;
    double seconds[WAIT_STAGES];
    enum stalled_end {
        STALLED_NONE,
        STALLED_SOURCE,
        STALLED_DESTINATION
    } stalled; /* whose storage has stopped answering */
    LIST_OF(copy_warning) warnings;
};

/* A file that failed or was skipped. */
struct file_note {
    enum note_kind {
        NOTE_ERROR,
        NOTE_SKIPPED
    } kind;
    bool at_source;
    struct path_error {
        char *path;
        struct error error;
    } about;
};

struct change {
    char *path;
    enum change_kind {
        CHANGE_CREATE,
        CHANGE_REPLACE,
        CHANGE_DELETE,
        CHANGE_MISSING,
        CHANGE_EXTRA,
        CHANGE_DIFFERS
    } change;
};

struct changes {
    LIST_OF(change) list;
};

/* The top's own path is ".". */
void changes_add(struct changes *changes, const char *path, enum change_kind kind);
/* The page that starts at the path *next, which is moved on. It borrows the paths. */
struct file_list file_list_page(const struct file_list *list, size_t *next);
/* Moves the paths of `page` to the end of `list`, up to MOST_LISTED. */
bool file_list_add(struct file_list *list, struct file_list *page, struct error *err);

extern const struct codec changes_codec, file_list_codec, copy_options_codec, attempt_plan_codec,
    send_plan_codec, start_codec, file_counts_codec, copy_warning_codec, progress_codec,
    file_note_codec;

/* The `check` of a list of excludes. */
bool excludes_check(void *strings, struct error *err);

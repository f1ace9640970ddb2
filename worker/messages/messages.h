/*
 * How a server and its worker talk: JSON objects with an "op", one a packet, on a socket pair.
 * Both programs include this.
 *
 *   to the worker                         from the worker
 *   load {settings, kind, module}         loaded {name, library}
 *   check {pid}                           checked {cross_memory}
 *   open {the lane's options}             opened {address}
 *   connect {address}                     connected {cpus, thread}
 *   start {id, role, ...}                 accepted {id}, for a receiver that is ready
 *   abort {id}                            note {id, kind, note}: a failed or skipped file
 *   pace {congested}                      ended {id, progress, error}
 *   close {at_once}                       status {counts, details, streams}: the heartbeat
 *                                         failed {error}, and the worker exits
 *                                         closed: its endpoint is, but storage holds the process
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
    MOST_WARNINGS = 16, /* codes */
};

enum existing {
    EXISTING_REPLACE,
    EXISTING_UPDATE,
    EXISTING_CHECKSUM,
    EXISTING_KEEP
};
#define EXISTING_CHOICES "replace|update|checksum|keep"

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
    enum existing existing;
    bool dry_run;
    bool dereference; /* a symlink that is named as either end is followed */
    unsigned preserve;
};

/* What both ends of an attempt are told. */
struct attempt_plan {
    uint64_t transfer, run;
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
    bool follow; /* it is a relay, and reads its own feed */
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
    bool as_user;               /* the export is reached as the plan's actor */
    char far_export[NAME_SIZE]; /* for a sender, the destination's */
    char path[PATH_MAX];        /* in the export */
    struct attempt_plan plan;
    struct send_plan send;
};

struct file_counts {
    int64_t bytes, files; /* in place or skipped */
    int64_t skipped, failed;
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
    struct path_error {
        char *path;
        struct error error;
    } about;
};

extern const struct codec copy_options_codec, attempt_plan_codec, send_plan_codec, start_codec,
    file_counts_codec, copy_warning_codec, progress_codec, file_note_codec;

/* The `check` of a list of excludes. */
bool excludes_check(void *strings, struct error *err);

/*
 * A transfer: what was asked, what has happened, and where it stands. One codec gives both the
 * REST API's form and the journal's, and a restarted gateway takes a transfer up from that alone.
 * Any thread.
 */
#pragma once

#include "server/transfers/calls/calls.h"

/* Of a transfer, and of each of its destinations. */
enum state {
    QUEUED,
    RUNNING,
    SUCCEEDED,
    FAILED,
    CANCELLED,
    SKIPPED /* only a destination */
};
#define STATE_CHOICES "queued|running|succeeded|failed|cancelled"

enum {
    LONGEST_DEADLINE = 10 * 365 * 86400
};

enum topology {
    TOPOLOGY_DIRECT,
    TOPOLOGY_CHAIN,
    TOPOLOGY_TREE
};

/* The body of POST /v1/transfers. */
struct spec {
    char *source, *destination; /* "nodes:export/path"; a remove has no source */
    struct copy_options options;
    struct strings exclude;
    int64_t rate_limit;
    int priority;
    double deadline; /* wall time, or 0 */
    bool allow_fallback, skip_unavailable;
    struct actor actor; /* a request gives only its user and job */
};

/* An error, in less memory than `struct error`: a queue may hold a million. */
struct cause {
    enum status code;
    char *detail;
};

struct note {
    char *node, *path; /* where it happened; either may be NULL */
    char *target;      /* the result that it belongs to, if that is another node's */
    struct cause cause;
};

/* What has happened at one destination or, in a gather, from one source. */
struct result {
    char *node, *via, *transport;
    char *shared_with; /* the node on the same storage, which made a copy here needless */
    enum state state;
    struct file_counts done;
    int64_t deleted, differences, changes;
    int64_t attempts;
    struct cause error;
};

struct transfer {
    uint64_t id;
    enum state state;
    struct spec spec;
    struct file_list list; /* it may be megabytes, so only the journal's own column has it */
    int64_t files_listed, deleted, differences;
    int64_t changes; /* that the journal has */
    bool changes_cut;
    char *waiting, *transport, *fallback;
    bool encrypted; /* it has used a lane, and every one was */
    int lanes;
    enum topology topology;
    int64_t bytes_total, files_total; /* -1 while unknown, as are the three rates */
    struct file_counts done;
    int64_t bytes_sent, chunks_resent, attempts;
    double bytes_per_second, files_per_second, seconds_left;
    bool congested;
    struct time_spent {
        double seconds[WAIT_STAGES];
    } time_spent;
    double created_at, started_at, finished_at;
    double earlier_seconds; /* for which it ran before its last retry */
    LIST_OF(note) errors, skipped;
    LIST_OF(copy_warning) warnings;
    LIST_OF(result) destinations;
};

extern const struct codec spec_codec, transfer_codec;

const char *state_name(enum state state);
/* The only way to change a state. It asserts that the move is allowed. */
void state_move(enum state *state, enum state to);

void transfer_clear(struct transfer *transfer);
/* Adds to `errors` or `skipped`. NULL if memory is short. */
struct note *notes_add(void *notes, const char *node, const char *path, const struct error *err);
/* Removes the errors of one node or, with NULL, the skipped files. */
void transfer_drop_notes(struct transfer *transfer, const char *node);
/* The warning with that code, which is added with no count if it is new. NULL if it cannot be. */
struct copy_warning *transfer_warning(struct transfer *transfer, const char *code,
                                      const char *detail);
/* What its rate counts: the bytes that were copied or compared, and not those that were skipped. */
int64_t transfer_bytes_moved(const struct transfer *transfer);
/* Gives it, and each destination that has not ended, a last state. */
void transfer_end(struct transfer *transfer, enum state state);
/* Queues again a transfer that has failed or was cancelled, but for its successful destinations. */
void transfer_reopen(struct transfer *transfer);
/* Fails if an ordinary user, the `viewer`, may not do that `action` to it. */
bool transfer_allows(const struct transfer *transfer, const char *viewer, const char *action,
                     struct error *err);
/* With its lists cut short, for pages and events. */
json_t *transfer_encode_brief(const struct transfer *transfer);
/* Whether that form lacks nothing. */
bool transfer_is_brief(const struct transfer *transfer);

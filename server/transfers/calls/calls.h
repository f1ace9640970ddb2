/*
 * What a transfer's three roles say to each other: the arguments and replies of the peer methods
 * "transfers.*". Any thread.
 */
#pragma once

#include "base/callback.h"
#include "server/exports/exports.h"
#include "storage/position.h"
#include "worker/messages/messages.h"

#include <sys/stat.h>

/* Version 1 of the calls names an attempt a "leg", and a run a "round". */
#define CALL_INSPECT "transfers.inspect"
#define CALL_ATTEMPT "transfers.leg"
#define CALL_HALT "transfers.halt"
#define CALL_RECEIVE "transfers.receive"
#define CALL_RELEASE "transfers.release"

enum {
    TOP_PRIORITY = 100
};

struct export_path {
    char export[NAME_SIZE]; /* or ABSOLUTE_PATH */
    char path[PATH_MAX];    /* clean, as bytes */
};

/* CALL_INSPECT, from the driver to either end. The reply is `struct facts`. */
struct inspect_call {
    struct export_path at;
    bool writing; /* it is the destination */
    bool measure; /* add up a small folder's size */
    bool dereference;
    enum transfer_kind kind;
    bool refuses_removal; /* check now what a remove would, with these two */
    bool recursive, force;
    struct actor actor;
};

struct facts {
    char real[PATH_MAX]; /* from the root of the file system, with the links resolved */
    /* The first release gives none of the next five. */
    bool encrypts_ip;       /* it would have a lane over IP encrypted, and take one in clear */
    char export[NAME_SIZE]; /* also for an absolute path */
    struct position position;
    char *link; /* where it leads from its folder, if it is a symlink that is followed */
    struct strings options; /* the copy_options that the gateway knows: see options_list */
    /* The rest is for a source. */
    bool folder;
    int64_t size; /* INT64_MAX for a folder that was not measured */
    int64_t rails, max_endpoints;
};

struct attempt_spec {
    char to[NAME_SIZE];
    int rail; /* -1 for any */
    int priority;
    bool allow_fallback;
    uint64_t upstream; /* for a relay, the attempt that brings it the data */
    struct export_path source, destination;
    struct attempt_plan plan;
    struct send_plan send;
};

/* CALL_ATTEMPT, whose reply is `struct attempt_status`, and CALL_HALT: from driver to sender. */
struct attempt_call {
    uint64_t id;
    double hold;              /* seconds to wait with the reply, unless the attempt ends */
    bool fed;                 /* the driver knows that `upstream` has begun */
    struct attempt_spec spec; /* in the first call only */
    struct file_list page;    /* in those that follow, until all that is `listed` has come */
};

struct attempt_status {
    bool accepted; /* by the destination */
    bool ended, sender_at_fault;
    struct error error;
    char *waiting;
    char *transport, *fallback;
    bool encrypted;
    char *why_clear; /* if one end of the lane would have it encrypted */
    int rail;
    struct progress progress;
    LIST_OF(file_note) notes; /* new since the last reply */
    struct changes changes;   /* likewise */
};

/* CALL_RECEIVE, from a sender to the destination. It is answered once the worker there is ready. */
struct receive_call {
    char from[NAME_SIZE];
    uint64_t attempt, lane;
    struct export_path destination;
    struct attempt_plan plan;
    struct strings exclude; /* if the plan finds extras */
};

/* CALL_RELEASE, from the driver to a destination: that run is over. */
struct release_call {
    uint64_t transfer, run;
    bool sweep;  /* remove the staged files */
    bool remove; /* and the spool */
};

extern const struct codec inspect_call_codec, facts_codec, attempt_spec_codec, attempt_call_codec,
    attempt_status_codec, receive_call_codec, release_call_codec;

/* Decodes a call's arguments, or else refuses the call. */
bool call_decode(const struct codec *codec, const json_t *args, void *call,
                 struct callback callback);
/* Decodes a reply, or else sets *why to the call's error, or to BAD_REPLY. */
bool reply_decode(const struct codec *codec, const json_t *result, const struct error *err,
                  void *reply, struct error *why);
/* Names each option that `used` sets, or with NULL each that exists: "key", or "key=choice". */
bool options_list(const struct copy_options *used, struct strings *names, struct error *err);
/* Whether the first release knows an option, as options_list names it. */
bool option_is_of_first_release(const char *name);
/* Calls a method whose `args` hold the plan, so that a release that lacks any of it refuses. */
void call_with_plan(const struct attempt_plan *plan, bool lists, const char *node,
                    const char *method, json_t *args, double timeout, struct callback callback);
/*
 * On an export's thread: finds what a remove is for, or fails with why it may not be removed.
 * `barred` holds the exports' folders, and gains the mount points. The caller closes the place.
 */
bool removal_check(const struct root *root, const char *path, const struct copy_options *options,
                   struct strings *barred, struct place *place, struct stat *info,
                   struct error *err);
/* The worker's `start` for one end of an attempt. Its folder is always one of our own exports. The
 * caller frees `barred`. */
bool start_prepare(struct start *start, enum role role, const struct export_path *at,
                   const struct attempt_plan *plan, struct error *err);

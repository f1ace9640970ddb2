/*
 * The folders that this gateway offers, by name. Each has threads of its own, so one that hangs
 * holds up no other. Any thread; only starting, staging and stopping wait, for a few seconds.
 */
#pragma once

#include "base/pool.h"
#include "base/settings.h"
#include "base/text.h"
#include "storage/confine.h"
#include "storage/user.h"

struct export_info {
    char name[NAME_SIZE];
    char folder[PATH_MAX]; /* absolute, with no symlink in it */
    char mount[PATH_MAX];  /* for root_check_mount; "" if it is on the root file system */
    uint64_t identity;     /* the root_identity of the folder when that check passed, or 0 */
    bool read_only;
    bool as_user; /* it is one of user_exports */
};

/* In place of an export's name, this says that the path starts at the file system's root. */
#define ABSOLUTE_PATH "/"

/* The state folder must be there. */
bool exports_start(const struct settings *settings, struct error *err);
/* Gives every job its answer. Later ones are answered STOPPING. */
void exports_hang_up(void);
void exports_stop(void);
/* Whether stopping left a thread waiting for an export. The process must then end by _exit. */
bool exports_left_threads(void);
/* See server/reload.c. */
bool exports_stage(const struct settings *settings, struct error *err);
void exports_settle(bool keep);

/*
 * Copies the export. Fails with UNKNOWN_EXPORT, with FORBIDDEN if it is not for that actor, with
 * READ_ONLY if `for_writing`, and with UNAVAILABLE or NOT_MOUNTED as the last look found it.
 */
bool exports_find(const char *name, bool for_writing, const struct actor *actor,
                  struct export_info *info, struct error *err);
/* For an ABSOLUTE_PATH, sets the export that holds it, and the path within that. */
bool exports_locate(char name[NAME_SIZE], char path[PATH_MAX], bool for_writing,
                    const struct actor *actor, struct error *err);
/* The export of that kind whose folder that is, whatever its state. Fails with UNKNOWN_EXPORT. */
bool exports_find_folder(const char *folder, bool as_user, char name[NAME_SIZE], struct error *err);
/* Adds the folder of each export. */
bool exports_list_folders(struct strings *folders, struct error *err);
/* [{name, read_only, as_user}]. For an actor, also bytes_free and bytes_total; and for an ordinary
 * user, only the user exports. */
json_t *exports_describe(const struct actor *actor);

/* ---- Work on an export's threads ---- */

/*
 * `job.run` may block for ever, and may wake while the gateway stops. So it uses only the job's
 * own memory and the settings, and leaves its result in the job.
 *
 * `answer` is called exactly once, at once or later, on any thread, and never after
 * exports_hang_up. With `err` NULL, `run` has returned. Otherwise `run` was never called or is
 * still stuck, and what it writes must not be read. `err` names the export and the node: it is one
 * of exports_find's, STOPPING, or UNAVAILABLE for a full backlog or after export_timeout.
 *
 * `job.done` comes last, when `run` and `answer` are both over, and only frees the job.
 */
struct export_job {
    struct job job;
    void (*answer)(struct export_job *job, const struct error *err); /* optional */
    struct actor actor; /* on a user export, `run` is called as that user */
    bool writes;
    bool lengthy; /* may outlast export_timeout, so it is given up only if the whole export hangs */

    /* Set for `run` by exports_submit. The root is open, and was seen to be mounted just now. */
    struct export_info info;
    struct root root;
    struct export *export;
    bool as_user;
    struct user user;
    struct job finishing; /* private */
};

void exports_submit(const char *name, struct export_job *job);
/* More work on descriptors that an earlier `run` of this job opened; `root` is closed. */
void exports_continue(struct export_job *job);
/* The same for closing them: it needs no memory, is never refused, and has no `answer`. */
void exports_finish(struct export_job *job);
/* Inside `run`: whether the job was answered with an error, and so should change nothing more. */
bool exports_job_given_up(void);

/* ---- Health ---- */

enum export_state {
    EXPORT_WELL,
    EXPORT_STALLED, /* some work on it is stuck, though its folder answers */
    EXPORT_HUNG,
    EXPORT_UNMOUNTED,
    EXPORT_BROKEN, /* its folder cannot be opened */
};

struct export_health {
    char name[NAME_SIZE];
    enum export_state state;
    struct error why; /* unless it is well */
    bool is_slow;     /* the probe under way has taken longer than exports_refresh waits */
    bool read_only;
    int write_errno; /* why its folder cannot be written, or 0 */
};

/* The export at `index`, as of the last look. False past the last one. */
bool exports_health(size_t index, struct export_health *health);
/* Looks at every export now, and gives null when all have answered or a second has passed. */
void exports_refresh(struct callback callback);
/* A worker's copy is stuck on the export. This counts for `seconds`: repeat it while it lasts. */
void exports_note_stall(const char *name, double seconds);

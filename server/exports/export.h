/* The inside of an export. Private to exports/. */
#pragma once

#include "server/exports/exports.h"

#include <pthread.h>
#include <sys/statvfs.h>

enum {
    EXPORT_THREADS = 16
};

/*
 * Lives until the gateway stops, also after a reload has dropped it, as open files may still need
 * its threads. `lock` guards all of it but the first three members.
 */
struct export
{
    struct job probe;
    struct shared *shared;
    char given[PATH_MAX]; /* the folder as the settings have it */
    struct export_info info;
    struct export *next;

    struct pool *prober;
    double probing_since;   /* 0 between probes */
    unsigned rounds_waited; /* of the watch, for this probe */
    bool resolved;          /* `info.folder` is known */
    bool resolve_again;
    bool for_users;         /* it is, or is about to be, a user export */
    bool silent;            /* the probe is overdue */
    enum export_state seen; /* by the last look: well, unmounted or broken */
    struct error fault;     /* unless that was well */
    bool misnamed;          /* `given` leads to no folder, which is a fault of the settings */
    int write_errno;
    struct statvfs space; /* all zero if it is not known */
    double stalled_until;
    enum export_state logged;

    struct pool *threads;   /* NULL until the first job */
    struct ticket *tickets; /* the jobs that are not answered yet */
    unsigned jobs, stuck;   /* in the pool; of those, running although given up */
};

/* What all exports share. */
struct shared {
    pthread_mutex_t lock;
    pthread_cond_t changed; /* a probe, a job or an answer has ended, or the gateway stops */
    const struct settings *settings; /* as at the start */
    char node[NAME_SIZE];
    double timeout;
    struct export *all;
    unsigned answering;
    bool hung_up;
};

/* probe.c. The lock is held, but for export_open, which may block. */
void export_probe(struct export *export);
/* Opens the folder, checks that it is mounted, and notes what it finds. */
bool export_open(struct export *export, struct export_info *info, struct root *root,
                 struct error *err);
/* Sets `why` unless it is well. */
enum export_state export_state(const struct export *export, struct error *why);

/* jobs.c. The lock is held, and is let go meanwhile. */
/* Queues the job or, given a `refusal`, answers it. */
void jobs_add(struct shared *shared, struct export_job *job, bool opens,
              const struct error *refusal);
/* Answers the jobs that have waited too long, or all if the export hangs or the gateway stops. */
void jobs_give_up(struct export *export);

/* known_mounts.c: the mount points that exports were seen on, kept in STATE_DIR/mounts. */
void known_mounts_start(const char *state_dir);
void known_mounts_stop(void);
bool known_mounts_load(struct error *err);
void known_mounts_add(const char *mount);
/* The deepest one that holds `folder`, or "". */
void known_mounts_find(const char *folder, char mount[PATH_MAX]);

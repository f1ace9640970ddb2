/* The doctor's checks. Private to doctor/. Any thread. */
#pragma once

#include "server/doctor/doctor.h"

const struct settings *doctor_settings(void);

/* From best to worst. */
enum verdict {
    VERDICT_SKIPPED,
    VERDICT_OK,
    VERDICT_WARNING,
    VERDICT_FAILED,
};

/* The outcome of one check. It starts zeroed, as skipped. */
struct check {
    enum verdict verdict;
    char detail[1024];
    const char *fix;
};

/*
 * Notes one thing that a check has found. The worst verdict stands, with the first fix and all the
 * details that were given for it. `fix` is a constant, or NULL if nothing is wrong.
 */
void check_note(struct check *check, enum verdict verdict, const char *fix, const char *format, ...)
    PRINTF(4, 5);
#define check_ok(check, ...) check_note(check, VERDICT_OK, NULL, __VA_ARGS__)
#define check_skip(check, ...) check_note(check, VERDICT_SKIPPED, NULL, __VA_ARGS__)
#define check_warn(check, fix, ...) check_note(check, VERDICT_WARNING, fix, __VA_ARGS__)
#define check_fail(check, fix, ...) check_note(check, VERDICT_FAILED, fix, __VA_ARGS__)
void checks_append(json_t *checks, const char *name, const struct check *check);

/* node_checks.c. The first is for start-up. */
void node_checks_prepare(void);
json_t *node_checks(void);

/* storage_checks.c: appends the checks of the exports and the journal. Findings share the fixes. */
void storage_checks(json_t *checks);
#define REMEDY_HUNG                                                                                \
    "Check the file system's servers and the way to them; dmesg may name one. The export is used " \
    "again as soon as it answers."
#define REMEDY_UNMOUNTED                                                                           \
    "Mount it. If it is no longer meant to be a mount point, remove its line from the file "       \
    "'mounts' in state_dir, and reload."
#define REMEDY_UNUSABLE "Restore or remount the folder, or drop the export and reload."
#define REMEDY_JOURNAL_FAILING                                                                     \
    "Free some space in state_dir, or mend its disk: the gateway recovers by itself. If the "      \
    "journal is damaged, restart the gateway, which sets it aside and begins an empty one."
#define REMEDY_JOURNAL_DAMAGED                                                                     \
    "Submit unfinished transfers and register names again, and drain the node again if it was "    \
    "drained. Then remove the journal-damaged-* folders from state_dir."

/* peer_checks.c: what one gateway tells another about itself, and the comparison of two. */
json_t *profile_describe(const char *asker);

struct meeting {
    const char *peer;
    const json_t *ours, *theirs; /* profiles; `theirs` is NULL if the call failed */
    const struct error *err;     /* how it failed */
    double asked_at;             /* wall time */
};
void peer_checks(json_t *checks, const struct meeting *meeting);

/* probe_check.c: probing the way to a peer, and having it probe the way back. */
void probe_check_prepare(void);
typedef void probe_checked_fn(void *arg, const struct check *check);
void probe_check(const char *peer, probe_checked_fn *done, void *arg);

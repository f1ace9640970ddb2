/* The checks of the exports and the journal. They read what was last seen, and so never wait. */
#include "server/doctor/checks.h"

#include "server/exports/exports.h"
#include "server/journal/journal.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* A folder such as /scratch may be closed to all, and yet hold folders that can be written. */
static void check_writing(struct check *check, const struct export_health *export)
{
    if (export->read_only)
        check_ok(check, "'%s' answers", export->name);
    else if (!export->write_errno)
        check_ok(check, "'%s' can be written", export->name);
    else
        check_note(
            check, export->write_errno == EACCES ? VERDICT_WARNING : VERDICT_FAILED,
            "Let the gateway's user write the folder, or mark the export read-only with :ro.",
            "uid %u cannot write the folder of the export '%s': %s", geteuid(), export->name,
            strerror(export->write_errno));
}

static void check_export(struct check *check, const struct export_health *export)
{
    static const char *const fixes[] = {[EXPORT_STALLED] = REMEDY_HUNG,
                                        [EXPORT_HUNG] = REMEDY_HUNG,
                                        [EXPORT_UNMOUNTED] = REMEDY_UNMOUNTED,
                                        [EXPORT_BROKEN] = REMEDY_UNUSABLE};
    if (export->state != EXPORT_WELL)
        check_fail(check, fixes[export->state], "%s", export->why.detail);
    else if (export->is_slow)
        check_warn(check, REMEDY_HUNG, "the export '%s' has not answered within a second",
                   export->name);
    else
        check_writing(check, export);
}

static void check_journal(struct check *check)
{
    struct error why;
    if (!journal_is_well(&why))
        check_fail(check, REMEDY_JOURNAL_FAILING, "%s", why.detail);
    else if (journal_was_set_aside(&why))
        check_warn(check, REMEDY_JOURNAL_DAMAGED, "%s", why.detail);
    else
        check_ok(check, "it was sound at the start, and takes writes");
}

void storage_checks(json_t *checks)
{
    struct check exports = {0}, journal = {0};
    struct export_health export;
    check_skip(&exports, "there is no export");
    for (size_t i = 0; exports_health(i, &export); i++)
        check_export(&exports, &export);
    checks_append(checks, "exports", &exports);
    check_journal(&journal);
    checks_append(checks, "journal", &journal);
}

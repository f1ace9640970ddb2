/* The folders that this gateway offers, by name. Any thread. */
#pragma once

#include "base/settings.h"
#include "base/text.h"

#include <limits.h>

struct export_info {
    char name[NAME_SIZE];
    char folder[PATH_MAX]; /* absolute, with no symlink in it */
    bool read_only;
};

bool exports_start(const struct settings *settings, struct error *err);
void exports_stop(void);
/* See server/reload.c. */
bool exports_stage(const struct settings *settings, struct error *err);
void exports_settle(bool keep);

/* Copies the export. Fails with UNKNOWN_EXPORT or, if `for_writing`, READ_ONLY. */
bool exports_find(const char *name, bool for_writing, struct export_info *info, struct error *err);
/* [{name, read_only}] */
json_t *exports_describe(void);

/*
 * The audit file: one JSON object a line for each change. Unlike the log, it is neither filtered
 * nor rate-limited. A line is written, though not synced, before the call returns. Any thread.
 */
#pragma once

#include "base/settings.h"

bool audit_start(const struct settings *settings, struct error *err);
void audit_stop(void);
/* A reload opens the file anew, as logrotate expects. See server/reload.c. */
bool audit_stage(const struct settings *settings, struct error *err);
void audit_settle(bool keep);

/* Takes `details`, an object whose members follow the version, the time and `who`. */
void audit_record(const char *who, json_t *details);

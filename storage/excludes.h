/* The globs of a transfer's `exclude`, as docs/transfers.md describes them. Any thread. */
#pragma once

#include "base/status.h"

struct pattern;

/* Zeroed, it is empty. Several threads may match at once. */
struct excludes {
    struct pattern **patterns;
    size_t count;
};

/* Fails with INVALID, and the reason, for a glob that is malformed or that no path could match. */
bool exclude_check(const char *glob, struct error *err);
/* Checks the glob in the same way. */
bool excludes_add(struct excludes *excludes, const char *glob, struct error *err);
void excludes_free(struct excludes *excludes);
/* `path` is clean, and starts below the source. */
bool excludes_match(const struct excludes *excludes, const char *path, bool is_folder);

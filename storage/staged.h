/* The hidden name of a file until it is whole: .psmgate-<owner>-<file>.part. Any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    STAGED_NAME_SIZE = 48
};
void staged_name(char name[STAGED_NAME_SIZE], uint64_t owner, uint64_t file);
/* Whether a name has that form, and whose it is. `owner` may be NULL. */
bool is_staged_name(const char *name, uint64_t *owner);
/*
 * Renames a staged file within its folder. Returns false with errno. Unless it `replaces`, that is
 * EEXIST for a name that is taken, and ENOTSUP where the file system has no safe way to tell.
 */
bool staged_publish(int folder, const char *staged, const char *name, bool replaces);

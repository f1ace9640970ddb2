/* The hidden name of a file until it is whole: .psmgate-<owner>-<file>.part. Pure functions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    STAGED_NAME_SIZE = 48
};
void staged_name(char name[STAGED_NAME_SIZE], uint64_t owner, uint64_t file);
/* Whether a name has that form, and whose it is. `owner` may be NULL. */
bool is_staged_name(const char *name, uint64_t *owner);

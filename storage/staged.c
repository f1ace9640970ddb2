#include "storage/staged.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void staged_name(char name[STAGED_NAME_SIZE], uint64_t owner, uint64_t file)
{
    snprintf(name, STAGED_NAME_SIZE, ".psmgate-%016" PRIx64 "-%016" PRIx64 ".part", owner, file);
}

bool is_staged_name(const char *name, uint64_t *owner)
{
    if (!text_starts(name, ".psmgate-") || strlen(name) != STAGED_NAME_SIZE - 1)
        return false;
    char again[STAGED_NAME_SIZE];
    uint64_t found = strtoull(name + 9, NULL, 16);
    staged_name(again, found, strtoull(name + 26, NULL, 16));
    if (owner)
        *owner = found;
    return !strcmp(name, again);
}

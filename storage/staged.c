#include "storage/staged.h"

#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

bool staged_publish(int folder, const char *staged, const char *name, bool replaces)
{
    if (replaces)
        return !renameat(folder, staged, folder, name);
    if (!renameat2(folder, staged, folder, name, RENAME_NOREPLACE))
        return true;
    if (errno != EINVAL && errno != ENOSYS && errno != ENOTSUP)
        return false;
    /* NFS and Lustre take no flags for a rename. A new link fails on a taken name too. */
    if (linkat(folder, staged, folder, name, 0) != 0) {
        errno = errno == EPERM ? ENOTSUP : errno;
        return false;
    }
    unlinkat(folder, staged, 0);
    return true;
}

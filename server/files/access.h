/* Giving a new file the access of the one that it replaces. An export's thread. */
#pragma once

#include "storage/confine.h"

#include <sys/stat.h>

/* False if the gateway's user may not give files to that group. */
bool access_inherit_group(int fd, const struct stat *old);
/* The group, the ACL and the mode or, where that cannot be done, less. Returns false with errno. */
bool access_inherit(int fd, const struct place *place, const struct stat *old);

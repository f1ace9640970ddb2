#include "server/files/access.h"

#include <errno.h>
#include <linux/limits.h>
#include <stdio.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL_NAME "system.posix_acl_access"

bool access_inherit_group(int fd, const struct stat *old)
{
    struct stat now;
    return (!fstat(fd, &now) && now.st_gid == old->st_gid) || !fchown(fd, (uid_t)-1, old->st_gid);
}

static bool means_no_acl(int number)
{
    return number == ENODATA || number == ENOTSUP;
}

/* The size of the ACL, 0 if there is none, or -1. The file need not be readable. */
static ssize_t read_acl(const struct place *place, char acl[XATTR_SIZE_MAX])
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/self/fd/%d/%s", place->folder, place->name);
    ssize_t size = lgetxattr(path, ACL_NAME, acl, XATTR_SIZE_MAX);
    return size < 0 && means_no_acl(errno) ? 0 : size;
}

bool access_inherit(int fd, const struct place *place, const struct stat *old)
{
    char acl[XATTR_SIZE_MAX];
    ssize_t size = read_acl(place, acl);
    if (size < 0)
        return false;
    bool same_group = access_inherit_group(fd, old);
    if (size && same_group && !fsetxattr(fd, ACL_NAME, acl, (size_t)size, 0))
        return true; /* the ACL holds the mode too */
    /* The folder's default ACL may name users that the old file did not. */
    if (fgetxattr(fd, ACL_NAME, NULL, 0) >= 0 ? fremovexattr(fd, ACL_NAME) : !means_no_acl(errno))
        return false;
    /* In another group, anybody may be a member or not, and so gets only what both had. */
    mode_t mode = old->st_mode, common = size ? 0 : mode & (mode >> 3) & S_IRWXO;
    return !fchmod(fd, same_group && !size ? mode & ACCESSPERMS
                                           : (mode & S_IRWXU) | common << 3 | common);
}

#include "worker/attributes.h"

#include "base/text.h"

#include <errno.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

bool xattrs_read(int fd, struct entry *entry, uint8_t buffer[MOST_XATTR_BYTES], struct error *err)
{
    char names[XATTR_LIST_MAX];
    entry->xattrs = buffer;
    entry->head.xattr_size = 0;
    ssize_t length = flistxattr(fd, NULL, 0); /* spares the kernel a buffer where there are none */
    if (length > 0)
        length = flistxattr(fd, names, sizeof names);
    if (length < 0)
        return errno == ENOTSUP || fail_errno(err, "cannot list its attributes");
    for (const char *name = names; name < names + length; name += strlen(name) + 1) {
        if (!text_starts(name, "user."))
            continue;
        size_t head = entry->head.xattr_size + strlen(name) + 1 + sizeof(uint32_t);
        errno = ERANGE;
        ssize_t size = head < MOST_XATTR_BYTES
                           ? fgetxattr(fd, name, buffer + head, MOST_XATTR_BYTES - head)
                           : -1;
        if (size < 0 && errno == ERANGE)
            return fail(err, STATUS_TOO_LARGE, "its attributes pass the limit of %d bytes",
                        MOST_XATTR_BYTES);
        if (size < 0)
            return fail_errno(err, "cannot read its attribute %s", name);
        uint32_t stored = (uint32_t)size;
        memcpy(mempcpy(buffer + entry->head.xattr_size, name, strlen(name) + 1), &stored,
               sizeof stored);
        entry->head.xattr_size = (uint32_t)head + stored;
    }
    return true;
}

bool attributes_apply(int fd, const struct entry *entry, struct error *err)
{
    const uint8_t *at = entry->xattrs, *end = at + entry->head.xattr_size, *value;
    const char *name;
    for (uint32_t size; xattr_next(&at, end, &name, &value, &size);)
        if (fsetxattr(fd, name, value, size, 0) != 0)
            return fail_errno(err, "cannot set its attribute %s", name);
    const struct timespec times[] = {{0, UTIME_OMIT},
                                     {entry->head.mtime_sec, entry->head.mtime_nsec}};
    return (!fchmod(fd, entry->head.mode & (ACCESSPERMS | S_ISVTX)) && !futimens(fd, times)) ||
           fail_errno(err, "cannot set its mode and time");
}

bool mtime_matches(const struct entry_head *head, const struct stat *copy, int folder)
{
    if (copy->st_mtim.tv_sec == head->mtime_sec) {
        for (int64_t tick = 1; tick <= 1000000000; tick *= 10)
            if (copy->st_mtim.tv_nsec == head->mtime_nsec / tick * tick)
                return true;
        return false;
    }
    struct statfs system; /* FAT keeps even seconds */
    return copy->st_mtim.tv_sec == (head->mtime_sec & ~1) && !fstatfs(folder, &system) &&
           system.f_type == MSDOS_SUPER_MAGIC;
}

#include "storage/times.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/sysmacros.h>
#include <time.h>

/* How far the clock that stamps a file in whole seconds may be behind ours, and ahead of it. */
#define CLOCK_BEHIND_SECONDS 0.1
#define CLOCK_AHEAD_SECONDS 2.0
#define LONGEST_KERNEL_TICK 0.02

static struct timespec timespec_of(struct statx_timestamp time)
{
    return (struct timespec){time.tv_sec, time.tv_nsec};
}

bool stat_fresh(int fd, const char *name, struct stat *info)
{
    const int flags = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH;
    struct statx found;
    if (statx(fd, name, flags | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &found) != 0) {
        /* The system call filters of older container runtimes refuse statx. */
        bool filtered = errno == EPERM || errno == ENOSYS || errno == EINVAL;
        return filtered && !fstatat(fd, name, info, flags);
    }
    *info = (struct stat){.st_dev = makedev(found.stx_dev_major, found.stx_dev_minor),
                          .st_ino = found.stx_ino,
                          .st_mode = found.stx_mode,
                          .st_nlink = found.stx_nlink,
                          .st_uid = found.stx_uid,
                          .st_gid = found.stx_gid,
                          .st_size = (off_t)found.stx_size,
                          .st_blksize = found.stx_blksize,
                          .st_blocks = (blkcnt_t)found.stx_blocks,
                          .st_atim = timespec_of(found.stx_atime),
                          .st_mtim = timespec_of(found.stx_mtime),
                          .st_ctim = timespec_of(found.stx_ctime)};
    return true;
}

/* A time far in the future comes from a clock that is wrong, and waiting would not help. */
double seconds_until_settled(const struct stat *info)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now); /* the clock that the kernel stamps files with */
    double ahead = (double)info->st_ctim.tv_sec - (double)now.tv_sec +
                   (double)(info->st_ctim.tv_nsec - now.tv_nsec) / 1e9;
    if (info->st_ctim.tv_nsec)
        return ahead < 0 || ahead > LONGEST_KERNEL_TICK ? 0 : ahead + 0.001;
    double left = ahead + 1 + CLOCK_BEHIND_SECONDS;
    return left < 0 || ahead > CLOCK_AHEAD_SECONDS ? 0 : left;
}

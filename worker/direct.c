#include "worker/direct.h"

#include "base/file.h"
#include "base/settings.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    MOST_PAGES = 512,    /* of a chunk */
    ASK_AGAIN = 8 << 20, /* bytes, in a part of a file that is not cached */
    FAR_BEYOND = 1 << 30
};

/* Linux 6.6 and later accept O_DIRECT on tmpfs, where it saves nothing. */
static bool is_memory(int fd)
{
    struct statfs system;
    return !fstatfs(fd, &system) && system.f_type == TMPFS_MAGIC;
}

/*
 * Whether every page of an aligned range is cached. The mapping is never touched. A read with
 * RWF_NOWAIT would tell as well, but it starts reading ahead into the cache.
 */
static bool is_cached(int fd, size_t size, off_t offset)
{
    unsigned char pages[MOST_PAGES];
    size = MIN(size, sizeof pages * DIRECT_ALIGNMENT);
    void *map = mmap(NULL, size, PROT_NONE, MAP_PRIVATE, fd, offset);
    if (map == MAP_FAILED)
        return false;
    bool cached = !mincore(map, size, pages);
    munmap(map, size);
    for (size_t i = 0; cached && i < howmany(size, (size_t)getpagesize()); i++)
        cached = pages[i] & 1;
    return cached;
}

/* To a user who neither owns a file nor may write it, mincore says that every page is cached. */
static bool cache_can_be_asked(int fd, uint64_t size)
{
    return !is_cached(fd, 1, (off_t)(roundup(size, FAR_BEYOND) + FAR_BEYOND));
}

bool direct_open(struct direct *direct, int setting, int fd, int access, uint64_t size,
                 struct error *err)
{
    char path[32];
    *direct = DIRECT_CLOSED;
    if (setting == WISH_NO || (setting == WISH_AUTO && (size < SMALLEST_DIRECT || is_memory(fd))))
        return true;
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    direct->fd = open(path, access | O_DIRECT | O_CLOEXEC);
    if (direct->fd < 0)
        return setting == WISH_AUTO ||
               fail(err, STATUS_UNSUPPORTED,
                    "direct_io is yes, and a file system refuses direct I/O: %m");
    direct->asks_cache = setting == WISH_AUTO && cache_can_be_asked(fd, size);
    posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM); /* an odd range must not start reading ahead */
    return true;
}

void direct_pass_cache(struct direct *direct, int fd)
{
    if (direct && direct->fd >= 0)
        direct->asks_cache = false;
    else
        posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED);
}

ssize_t direct_read(struct direct *direct, int fd, void *buffer, size_t size, off_t offset)
{
    if (direct->fd < 0 || offset % DIRECT_ALIGNMENT)
        return read_at(fd, buffer, size, offset);
    /* Asking maps and unmaps the range, which interrupts every core that runs this process. */
    bool asks = direct->asks_cache && (!direct->cold || offset % ASK_AGAIN == 0);
    bool cached = asks && is_cached(fd, size, offset);
    if (asks || !direct->asks_cache)
        direct->cold = !cached;
    if (cached)
        return read_at(fd, buffer, size, offset);
    ssize_t count = pread(direct->fd, buffer, roundup(size, DIRECT_ALIGNMENT), offset);
    if (count >= (ssize_t)size)
        return (ssize_t)size;
    /* A short read cannot go on from where it stopped, and EINVAL asks for a coarser alignment. */
    return count >= 0 || errno == EINVAL ? read_at(fd, buffer, size, offset) : -1;
}

bool direct_write(const struct direct *direct, int fd, const void *buffer, size_t size,
                  off_t offset)
{
    size_t whole = direct->fd < 0 || offset % DIRECT_ALIGNMENT ? 0 : size - size % DIRECT_ALIGNMENT;
    ssize_t count = whole ? pwrite(direct->fd, buffer, whole, offset) : 0;
    if (count < 0 && errno != EINVAL)
        return false;
    count = MAX(count, 0);
    return write_at(fd, (const char *)buffer + count, size - (size_t)count, offset + count);
}

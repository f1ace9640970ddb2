/* The C library's calls by which a program reaches an adapter. */
#include "device.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEVICE_PREFIX "/dev/hfi1_"
#define SYSFS_PREFIX "/sys/class/infiniband/hfi1_"
#define FREE_COUNT_FILE "nfreectxts"

/* Looked up on first use: a linked libpsm2 calls these before any constructor of ours has run. */
#define REAL(name)                                                                                 \
    ({                                                                                             \
        static __typeof__(&(name)) next;                                                           \
        if (!LOAD(next))                                                                           \
            STORE(next, dlsym(RTLD_NEXT, #name));                                                  \
        LOAD(next);                                                                                \
    })

#define ARGUMENT_AFTER(last, type)                                                                 \
    ({                                                                                             \
        va_list args;                                                                              \
        va_start(args, last);                                                                      \
        type argument = va_arg(args, type);                                                        \
        va_end(args);                                                                              \
        argument;                                                                                  \
    })

enum {
    MOST_DESCRIPTORS = 1024
};

static struct context *contexts[MOST_DESCRIPTORS];

static struct context *context_of(int fd)
{
    return fd >= 0 && fd < MOST_DESCRIPTORS ? LOAD(contexts[fd]) : NULL;
}

static const char *host_folder(void)
{
    return getenv("SOFTWARE_ADAPTER");
}

static bool starts(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

static const char *redirect(const char *path, char moved[PATH_MAX])
{
    if (!(starts(path, DEVICE_PREFIX) || starts(path, SYSFS_PREFIX)) || !host_folder())
        return path;
    snprintf(moved, PATH_MAX, "%s%s", host_folder(), path);
    return moved;
}

/* The descriptor is that of the plain file in the host's dev/, so /proc shows who holds a unit. */
static int open_device(const char *path, int unit, int flags)
{
    int fd = REAL(openat)(AT_FDCWD, path, flags, 0);
    if (fd < 0)
        return -1;
    struct context *context = fd < MOST_DESCRIPTORS ? driver_open(host_folder(), unit) : NULL;
    if (!context) {
        close(fd);
        return refuse(EMFILE);
    }
    STORE(contexts[fd], context);
    return fd;
}

static bool is_free_count(const char *path)
{
    return !strcmp(basename(path), FREE_COUNT_FILE) && host_folder();
}

/* The count is made as it is read, since a killed holder could not update a file. */
static int open_free_count(int parent, const char *path)
{
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%.*s.", (int)(strlen(path) - strlen(FREE_COUNT_FILE)), path);
    int folder = REAL(openat)(parent, name, O_PATH | O_CLOEXEC);
    if (folder < 0)
        return -1;
    int fd = memfd_create(FREE_COUNT_FILE, MFD_CLOEXEC);
    dprintf(fd, "%u\n", unit_free_contexts(folder));
    lseek(fd, 0, SEEK_SET);
    close(folder);
    return fd;
}

static int open_any(int folder, const char *path, int flags, mode_t mode)
{
    char moved[PATH_MAX];
    const char *real = redirect(path, moved);
    if (real == moved && starts(path, DEVICE_PREFIX))
        return open_device(real, (int)strtol(path + strlen(DEVICE_PREFIX), NULL, 10), flags);
    if ((flags & O_ACCMODE) == O_RDONLY && is_free_count(real))
        return open_free_count(folder, real);
    return REAL(openat)(folder, real, flags, mode);
}

#pragma GCC visibility push(default)
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved */

int openat(int folder, const char *path, int flags, ...)
{
    return open_any(folder, path, flags, ARGUMENT_AFTER(flags, mode_t));
}

int open(const char *path, int flags, ...)
{
    return open_any(AT_FDCWD, path, flags, ARGUMENT_AFTER(flags, mode_t));
}

/* What _FORTIFY_SOURCE makes of those two. */
int __openat_2(int folder, const char *path, int flags)
{
    return open_any(folder, path, flags, 0);
}

int __open_2(const char *path, int flags)
{
    return open_any(AT_FDCWD, path, flags, 0);
}

/* The C library's fopen does not go through open. */
FILE *fopen(const char *path, const char *mode)
{
    if (*mode == 'r' && is_free_count(path))
        return fdopen(open_any(AT_FDCWD, path, O_RDONLY, 0), "r");
    return REAL(fopen)(path, mode);
}

/* The worker's own stat comes before a preloaded one, and calls this. */
int fstatat(int folder, const char *path, struct stat *status, int flags)
{
    char moved[PATH_MAX];
    return REAL(fstatat)(folder, redirect(path, moved), status, flags);
}

int stat(const char *path, struct stat *status)
{
    return fstatat(AT_FDCWD, path, status, 0);
}

int ioctl(int fd, unsigned long command, ...)
{
    struct context *context = context_of(fd);
    void *value = ARGUMENT_AFTER(command, void *);
    if (!context)
        return REAL(ioctl)(fd, command, value);
    pthread_mutex_lock(&context->lock);
    int result = driver_command(context, (unsigned)command, value);
    pthread_mutex_unlock(&context->lock);
    return result;
}

ssize_t writev(int fd, const struct iovec *parts, int count)
{
    struct context *context = context_of(fd);
    if (!context)
        return REAL(writev)(fd, parts, count);
    pthread_mutex_lock(&context->lock);
    ssize_t result = sdma_queue(context, parts, count);
    pthread_mutex_unlock(&context->lock);
    return result;
}

void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
    struct context *context = context_of(fd);
    if (context && !unit_number(context->folder, "switches/memlock"))
        flags &= ~MAP_LOCKED;
    return REAL(mmap64)(address, size, protection, flags, context ? context->memory : fd, offset);
}

int close(int fd)
{
    struct context *context = context_of(fd);
    if (context) {
        STORE(contexts[fd], NULL);
        driver_close(context);
    }
    return REAL(close)(fd);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
#pragma GCC visibility pop

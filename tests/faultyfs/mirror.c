/* faultyfs_mirror FAULTS BACKING MOUNT: serves BACKING at MOUNT, with the faults in FAULTS. */
#define FUSE_USE_VERSION 312

#include "tests/faultyfs/faults.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <fuse.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    DATA_LOST = 1
};

static struct faults *faults;

/* The kernel lets no caller out of a request that we have read, so we look for its SIGKILL. */
static bool caller_killed(void)
{
    char line[256];
    pid_t thread = fuse_get_context()->pid;
    snprintf(line, sizeof line, "/proc/%d/status", thread);
    FILE *status = fopen(line, "re");
    if (!status)
        return thread != 0;
    bool killed = false;
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, "SigPnd:", 7) || !strncmp(line, "ShdPnd:", 7))
            killed |= strtoull(line + 7, NULL, 16) >> (SIGKILL - 1) & 1;
    fclose(status);
    return killed;
}

static int hang(struct fault *fault)
{
    fault->waiting++;
    while (!fault->lifted && (fault->unkillable || !caller_killed()))
        usleep(20000);
    fault->waiting--;
    return fault->lifted ? 0 : -EINTR;
}

static bool matches(const struct fault *fault, unsigned call, const char *path, off_t offset,
                    size_t size)
{
    if (fault->lifted || !(fault->calls & call))
        return false;
    if (size && (offset + (off_t)size <= fault->from || (fault->to && offset >= fault->to)))
        return false;
    return !*fault->glob || (path && !fnmatch(fault->glob, path, 0)); /* a removed file has none */
}

/* Returns 0 if the call goes ahead, DATA_LOST, or a negated errno. */
static int inject_at(unsigned call, const char *path, off_t offset, size_t size)
{
    int effect = 0;
    for (int i = 0; i < faults->count && !effect; i++) {
        struct fault *fault = &faults->list[i];
        if (!matches(fault, call, path, offset, size))
            continue;
        int turn = fault->matched++ - fault->after;
        if (turn < 0 || (fault->times && turn >= fault->times))
            continue;
        fault->hits++;
        effect = fault->hangs ? hang(fault) : fault->loses_data ? DATA_LOST : -fault->error;
    }
    return effect;
}

static int inject(unsigned call, const char *path)
{
    return inject_at(call, path, 0, 0);
}

static int result(long value)
{
    return value < 0 ? -errno : (int)value;
}

/* The backing folder is our working directory. */
static const char *backing(const char *path)
{
    return path[1] ? path + 1 : ".";
}

static int fd_of(const struct fuse_file_info *file)
{
    return (int)file->fh;
}

static int on_stat(const char *path, struct stat *info, struct fuse_file_info *file)
{
    int status = inject(ON_STAT, path);
    if (!status)
        status = result(file ? fstat(fd_of(file), info) : lstat(backing(path), info));
    if (status)
        return status;
    if (faults->quirks.whole_seconds)
        info->st_atim.tv_nsec = info->st_mtim.tv_nsec = info->st_ctim.tv_nsec = 0;
    if (faults->quirks.sizes_read_zero && S_ISREG(info->st_mode))
        info->st_size = info->st_blocks = 0;
    return 0;
}

static int on_list(const char *path, void *list, fuse_fill_dir_t add, off_t offset,
                   struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
    (void)offset, (void)file, (void)flags;
    int status = path ? inject(ON_LIST, path) : -ESTALE;
    if (status)
        return status;
    DIR *folder = opendir(backing(path));
    if (!folder)
        return -errno;
    for (const struct dirent *item; (item = readdir(folder));)
        add(list, item->d_name, NULL, 0, 0);
    return closedir(folder);
}

static int on_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
    int status = inject(ON_OPEN, path);
    int fd = status ? status : result(open(backing(path), file->flags & ~O_DIRECT, mode));
    file->fh = (uint64_t)fd;
    return fd < 0 ? fd : 0;
}

static int on_open(const char *path, struct fuse_file_info *file)
{
    return on_create(path, 0, file);
}

static int on_read(const char *path, char *bytes, size_t size, off_t offset,
                   struct fuse_file_info *file)
{
    int status = inject_at(ON_READ, path, offset, size);
    return status ? status : result(pread(fd_of(file), bytes, size, offset));
}

static int on_write(const char *path, const char *bytes, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    int status = inject_at(ON_WRITE, path, offset, size);
    if (status < 0)
        return status;
    char *zeros = status == DATA_LOST ? calloc(1, size) : NULL;
    status = result(pwrite(fd_of(file), zeros ? zeros : bytes, size, offset));
    free(zeros);
    return status;
}

/* No test cuts the power, so the backing file is not synced. */
static int on_sync(const char *path, int data_only, struct fuse_file_info *file)
{
    (void)data_only, (void)file;
    return inject(ON_SYNC, path);
}

static int on_close(const char *path, struct fuse_file_info *file)
{
    (void)file;
    return inject(ON_CLOSE, path);
}

static int on_release(const char *path, struct fuse_file_info *file)
{
    (void)path;
    return close(fd_of(file));
}

static int on_mkdir(const char *path, mode_t mode)
{
    int status = inject(ON_OTHER, path);
    return status ? status : result(mkdir(backing(path), mode));
}

static int on_remove(const char *path)
{
    int status = inject(ON_REMOVE, path);
    return status ? status : result(remove(backing(path)));
}

static int on_rename(const char *from, const char *to, unsigned flags)
{
    int status = flags && faults->quirks.no_rename_flags ? -EINVAL : inject(ON_RENAME, to);
    return status ? status
                  : result(renameat2(AT_FDCWD, backing(from), AT_FDCWD, backing(to), flags));
}

static int on_link(const char *from, const char *to)
{
    int status = inject(ON_LINK, to);
    return status ? status : result(link(backing(from), backing(to)));
}

static int on_symlink(const char *target, const char *path)
{
    int status = inject(ON_OTHER, path);
    return status ? status : result(symlink(target, backing(path)));
}

static int on_readlink(const char *path, char *target, size_t size)
{
    int status = inject(ON_OTHER, path);
    int length = status ? status : result(readlink(backing(path), target, size - 1));
    if (length < 0)
        return length;
    target[length] = '\0';
    return 0;
}

static int on_chmod(const char *path, mode_t mode, struct fuse_file_info *file)
{
    int status = inject(ON_CHMOD, path);
    return status ? status : result(file ? fchmod(fd_of(file), mode) : chmod(backing(path), mode));
}

static int on_truncate(const char *path, off_t size, struct fuse_file_info *file)
{
    int status = inject(ON_OTHER, path);
    return status ? status
                  : result(file ? ftruncate(fd_of(file), size) : truncate(backing(path), size));
}

static int on_set_times(const char *path, const struct timespec times[2],
                        struct fuse_file_info *file)
{
    int status = inject(ON_OTHER, path);
    return status ? status
                  : result(file ? futimens(fd_of(file), times)
                                : utimensat(AT_FDCWD, backing(path), times, AT_SYMLINK_NOFOLLOW));
}

static int on_statfs(const char *path, struct statvfs *info)
{
    int status = inject(ON_OTHER, path);
    return status ? status : result(statvfs(".", info));
}

static int inject_xattr(unsigned call, const char *path)
{
    return faults->quirks.no_xattrs ? -ENOTSUP : inject(call, path);
}

static int on_set_xattr(const char *path, const char *name, const char *value, size_t size,
                        int flags)
{
    int status = inject_xattr(ON_SET_XATTR, path);
    return status ? status : result(lsetxattr(backing(path), name, value, size, flags));
}

static int on_get_xattr(const char *path, const char *name, char *value, size_t size)
{
    int status = inject_xattr(ON_OTHER, path);
    return status ? status : result(lgetxattr(backing(path), name, value, size));
}

static int on_list_xattrs(const char *path, char *names, size_t size)
{
    int status = inject_xattr(ON_OTHER, path);
    return status ? status : result(llistxattr(backing(path), names, size));
}

static int refuse_flock(const char *path, struct fuse_file_info *file, int operation)
{
    (void)path, (void)file, (void)operation;
    return -ENOSYS;
}

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
    const struct quirks *quirks = &faults->quirks;
    config->use_ino = config->hard_remove = 1;
    config->entry_timeout = config->attr_timeout = quirks->caches_attributes ? 3600 : 0;
    config->kernel_cache = quirks->caches_data;
    config->direct_io = quirks->sizes_read_zero; /* or the kernel would read no further than 0 */
    /* Without this, each read asks for the file's times first, which would refresh the caches. */
    connection->want &= ~(unsigned)FUSE_CAP_AUTO_INVAL_DATA;
    connection->max_background = 1000; /* hung reads must not hold up the others */
    faults->mounted = true;
    return NULL;
}

static int serve(char *program, const char *mount_point)
{
    const struct fuse_operations operations = {
        .init = on_init,
        .getattr = on_stat,
        .readdir = on_list,
        .create = on_create,
        .open = on_open,
        .read = on_read,
        .write = on_write,
        .fsync = on_sync,
        .fsyncdir = on_sync,
        .flush = on_close,
        .release = on_release,
        .mkdir = on_mkdir,
        .unlink = on_remove,
        .rmdir = on_remove,
        .rename = on_rename,
        .link = on_link,
        .symlink = on_symlink,
        .readlink = on_readlink,
        .chmod = on_chmod,
        .truncate = on_truncate,
        .utimens = on_set_times,
        .statfs = on_statfs,
        .setxattr = on_set_xattr,
        .getxattr = on_get_xattr,
        .listxattr = on_list_xattrs,
        .flock = faults->quirks.no_flock ? refuse_flock : NULL,
    };
    struct fuse_args args = FUSE_ARGS_INIT(1, &program);
    struct fuse *fuse = fuse_new(&args, &operations, sizeof operations, NULL);
    if (!fuse || fuse_mount(fuse, mount_point) != 0)
        return 1;
    struct fuse_loop_config *threads = fuse_loop_cfg_create();
    fuse_loop_cfg_set_max_threads(threads, 1000); /* each call that hangs takes one */
    return fuse_loop_mt(fuse, threads) != 0;
}

int main(int argc, char **argv)
{
    int fd = argc == 4 ? open(argv[1], O_RDWR | O_CLOEXEC) : -1;
    faults = mmap(NULL, sizeof *faults, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (faults == MAP_FAILED || chdir(argv[2]) != 0) {
        perror("faultyfs_mirror FAULTS BACKING MOUNT");
        return 1;
    }
    umask(0); /* the kernel has applied the caller's */
    return serve(argv[0], argv[3]);
}

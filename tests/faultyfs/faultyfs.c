#include "tests/faultyfs/faultyfs.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/mount.h>

static void unmap(void *faults)
{
    munmap(faults, sizeof(struct faults));
}

static void unmount(void *folder)
{
    umount2(folder, MNT_DETACH);
}

static struct faults *map_faults(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    assert_int_equal(ftruncate(fd, sizeof(struct faults)), 0);
    struct faults *faults = mmap(NULL, sizeof *faults, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    assert_true(faults != MAP_FAILED);
    test_defer(unmap, faults);
    return faults;
}

struct faulty *faulty_mount(const char *folder, struct quirks quirks)
{
    if (access("/dev/fuse", R_OK | W_OK) != 0)
        test_skip("this user cannot use /dev/fuse");
    struct error err;
    struct faulty *fs = malloc(sizeof *fs);
    assert_non_null(fs);
    test_defer(free, fs);
    char *home = format("%s/faulty-XXXXXX", test_dir());
    assert_non_null(mkdtemp(home));
    fs->backing = format("%s/backing", home);
    assert_true(make_folders(fs->backing, 0755, &err) && make_folders(folder, 0755, &err));

    /* This also moves us into a mount namespace of our own, so no mount outlives the program. */
    mount_tmpfs(format("%s/shared", home), "");
    char *shared = format("%s/shared/faults", home), *log = format("%s/output", home);
    fs->faults = map_faults(shared);
    fs->faults->quirks = quirks;
    test_defer(unmount, format("%s", folder));
    pid_t pid = background(log, BUILD_DIR "/test-bin/faultyfs_mirror '%s' '%s' '%s'", shared,
                           fs->backing, folder);
    WAIT_FOR(fs->faults->mounted || !process_alive(pid));
    if (!fs->faults->mounted)
        test_skip(format("FUSE cannot be mounted: %s", read_text(log)));
    return fs;
}

struct fault *faulty_add(struct faulty *fs, struct fault fault)
{
    assert_true((size_t)fs->faults->count < COUNT_OF(fs->faults->list));
    struct fault *added = memcpy(&fs->faults->list[fs->faults->count], &fault, sizeof fault);
    fs->faults->count++;
    return added;
}

struct fault *faulty_hang(struct faulty *fs)
{
    return faulty_add(fs, (struct fault){.calls = ON_ANY, .hangs = true});
}

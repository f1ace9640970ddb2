/* What a test and its faulty file system share, in a file that both map. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* How the file system differs from a local one, for as long as it is mounted. */
struct quirks {
    bool whole_seconds;     /* times have no fraction, as on Lustre */
    bool no_xattrs;         /* ENOTSUP, as on Lustre without user_xattr */
    bool no_flock;          /* ENOSYS, as on Lustre without flock */
    bool no_rename_flags;   /* EINVAL for RENAME_NOREPLACE, as on NFS */
    bool caches_attributes; /* stat does not see changes to the backing folder, as on NFS */
    bool caches_data;       /* what was written is read back from the page cache */
    bool sizes_read_zero;   /* as in procfs */
};

enum {
    ON_STAT = 1 << 0, /* look-ups too; after ESTALE, the kernel itself tries once more */
    ON_OPEN = 1 << 1, /* creating too */
    ON_READ = 1 << 2,
    ON_WRITE = 1 << 3,
    ON_SYNC = 1 << 4,
    ON_CLOSE = 1 << 5,
    ON_LIST = 1 << 6,
    ON_RENAME = 1 << 7, /* the glob is matched with the new name */
    ON_LINK = 1 << 8,   /* likewise */
    ON_CHMOD = 1 << 9,
    ON_SET_XATTR = 1 << 10,
    ON_REMOVE = 1 << 11,
    ON_OTHER = 1 << 12,
    /* Without ON_CLOSE: a killed process could not exit while its close hangs. */
    ON_ANY = (1 << 13) - 1 - ON_CLOSE,
};

/* A fault has one effect: `error`, `hangs` or `loses_data`. With none, it only counts. */
struct fault {
    unsigned calls;
    char glob[128];   /* for the path, such as "/a/big" or "*.part"; "" for all */
    int64_t from, to; /* of reads and writes, those that touch this range; `to` 0 for no end */
    int after;        /* this many matching calls pass first */
    int times;        /* then this many are hit; 0 for all */

    int error;
    bool hangs;      /* until it is lifted or the caller is killed, as on a hard NFS mount */
    bool unkillable; /* with `hangs`: until it is lifted */
    bool loses_data; /* a write succeeds, but the backing file gets zeros */

    atomic_int matched, hits;
    atomic_int waiting; /* calls that hang now */
    atomic_bool lifted;
};

struct faults {
    struct quirks quirks;
    atomic_bool mounted;
    atomic_int count;
    struct fault list[32];
};

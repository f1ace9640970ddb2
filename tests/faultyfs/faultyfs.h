/*
 * A FUSE file system that mirrors a folder, and fails or hangs on demand. Without FUSE or
 * namespaces, the test is skipped. For the test's main thread.
 *
 *     struct faulty *fs = faulty_mount(cluster.b->data, (struct quirks){.whole_seconds = true});
 *     cluster_start(cluster);
 *     struct fault *hang = faulty_add(fs, (struct fault){.calls = ON_WRITE, .hangs = true});
 *     ...
 *     WAIT_FOR(hang->waiting > 0);
 *     hang->lifted = true;
 */
#pragma once

#include "tests/copying/copying.h"
#include "tests/faultyfs/faults.h"

#include <errno.h>

struct faulty {
    const char *backing; /* the mirrored folder, where a test reads and writes past the faults */
    struct faults *faults;
};

/* Mounts it on `folder` until the test ends. Only gateways that start afterwards see it. */
struct faulty *faulty_mount(const char *folder, struct quirks quirks);
/* Returns the fault in force, whose counts can be read and which can be lifted. */
struct fault *faulty_add(struct faulty *fs, struct fault fault);
/* Makes every call hang. */
struct fault *faulty_hang(struct faulty *fs);

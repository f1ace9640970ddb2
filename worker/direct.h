/*
 * Reading and writing the chunks of a large file past the page cache, which belongs to the node's
 * jobs. For I/O threads; several may use one file at once.
 *
 * The file keeps its ordinary descriptor, for its attributes and for ranges that are not aligned.
 * Buffers start on a page, and have room to the end of their last page.
 */
#pragma once

#include "base/status.h"

#include <stdatomic.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    DIRECT_ALIGNMENT = 4096,
    SMALLEST_DIRECT = 1 << 20, /* file, for direct_io = auto */
    /* Requests in flight. They wait for storage, so their number is not bound to the cores. */
    DIRECT_DEPTH = 16
};

struct direct {
    int fd;           /* with O_DIRECT; -1 if the file is not read or written that way */
    bool asks_cache;  /* a range that is cached is read from there */
    atomic_bool cold; /* the last read went to storage */
};

#define DIRECT_CLOSED ((struct direct){.fd = -1})

/*
 * Opens the file of `fd` again with O_RDONLY or O_RDWR, if the setting `direct_io` wants that for a
 * file of `size` bytes. Fails only if the setting is `yes` and the file system refuses.
 */
bool direct_open(struct direct *direct, int setting, int fd, int access, uint64_t size,
                 struct error *err);
/* For a verify: has reads of the file go to storage. `direct` may be NULL. */
void direct_pass_cache(struct direct *direct, int fd);
/* As read_at and write_at on `fd`. */
ssize_t direct_read(struct direct *direct, int fd, void *buffer, size_t size, off_t offset);
bool direct_write(const struct direct *direct, int fd, const void *buffer, size_t size,
                  off_t offset);

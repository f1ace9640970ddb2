/* A large file that a receiver has open. For I/O threads, but for the first four members. */
#pragma once

#include "storage/staged.h"
#include "worker/direct.h"
#include "worker/receiver.h"

#include <fcntl.h>

enum {
    MOST_RANGES = WIRE_SLOTS + 2,
    INFILE_FLAGS = O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC
};

struct infile {
    unsigned busy; /* requests being served */
    bool usable;
    struct job_group writers, direct_writers;

    struct entry entry;
    struct cursor cursor;
    char staged[STAGED_NAME_SIZE];
    int fd;
    struct direct direct;
    _Atomic uint64_t allocated; /* as far as blocks have been set aside for direct writes */
    uint64_t have;              /* the size of what was there at first */
    uint64_t record;            /* in the feed */
    bool is_staged;             /* `fd` is the staged file, and the feed has its record */
    bool mode_only;             /* `update` takes the existing file's content as right, unread */

    pthread_mutex_t lock; /* guards what is verified: ranges that do not touch, in no order */
    struct {
        uint64_t start, end;
    } ranges[MOST_RANGES];
    size_t range_count;
    uint64_t verified;
    uint8_t encoded[];
};

static inline bool has_flag(const struct infile *file, int flag)
{
    return file->entry.head.flags & flag;
}

/* receive_staged.c. Those that take a request set the outcome of its reply. */
/* Makes the staged file, or takes up the one that is there. */
bool staged_open(struct inbound *request, struct error *err);
/*
 * Call with the errno of a failed write, sync or close. Removes the staged file, sees that no later
 * attempt builds on it, sets the error and returns false.
 */
bool staged_fail(const struct receiver *receiver, const struct infile *file, const char *what,
                 struct error *err);
/* Syncs a stripe's ranges, or syncs the whole file and puts it in place. */
bool staged_commit(struct inbound *request, struct error *err);
/* Does nothing if it is closed already. */
bool staged_close(const struct receiver *receiver, struct infile *file, struct error *err);

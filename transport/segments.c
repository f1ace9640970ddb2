#include "transport/segments.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

uint64_t segment_epid(pid_t owner)
{
    return (uint64_t)owner << 32 | 0xa; /* version 2, shared memory only */
}

void segment_path(pid_t owner, char path[SEGMENT_PATH_SIZE])
{
    snprintf(path, SEGMENT_PATH_SIZE, "/dev/shm/psm2_shm.%ld%016" PRIx64 "0", (long)getuid(),
             segment_epid(owner));
}

void segment_remove(pid_t owner)
{
    char path[SEGMENT_PATH_SIZE];
    segment_path(owner, path);
    unlink(path);
}

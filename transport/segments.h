/* The file in /dev/shm that libpsm2 makes for the endpoint of a psm2/shm lane. Any thread. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum {
    SEGMENT_PATH_SIZE = 64
};

uint64_t segment_epid(pid_t owner);
void segment_path(pid_t owner, char path[SEGMENT_PATH_SIZE]);
/* Removes the segment of one of this user's processes, if there is one. */
void segment_remove(pid_t owner);

/*
 * libpsm2 before 11.2.229 refuses to start without an adapter, even for shared memory alone. All
 * that it asks is whether /dev/hfi1_0 exists. A program that loads transports has this `stat` in
 * place of the C library's: it says yes to that one question, and only for a psm2/shm lane.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
int stat(const char *path, struct stat *status)
{
    int result = fstatat(AT_FDCWD, path, status, 0);
    if (result == 0 || strcmp(path, "/dev/hfi1_0"))
        return result;
    const char *devices = getenv("PSM2_DEVICES");
    return devices && !strcmp(devices, "self,shm") ? fstatat(AT_FDCWD, "/", status, 0) : result;
}

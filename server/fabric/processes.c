#include "server/fabric/processes.h"

#include "base/fields.h"
#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_HOLDERS = 4096,
    MOST_ENVIRONMENT = 256 * 1024,
};
/* The kernel gives the first pid namespace this inode number. */
static const ino_t HOST_PID_NAMESPACE = 0xeffffffc;

static size_t read_file(int process, const char *name, char *text, size_t size)
{
    int fd = openat(process, name, O_RDONLY | O_CLOEXEC);
    ssize_t count = fd < 0 ? -1 : read_at(fd, text, size - 1, 0);
    close_fd(&fd);
    size_t length = count < 0 ? 0 : (size_t)count;
    text[length] = '\0';
    return length;
}

/* The number that follows `mark` in a file of the process, or -1. */
static int64_t number_after(int process, const char *file, const char *mark, size_t mark_size)
{
    char *text = malloc(MOST_ENVIRONMENT), *end = NULL;
    if (!text)
        return -1;
    /* A NUL goes first, so that a mark can ask for the start of a variable. */
    text[0] = '\0';
    size_t size = 1 + read_file(process, file, text + 1, MOST_ENVIRONMENT - 1);
    const char *found = memmem(text, size, mark, mark_size);
    int64_t number = found ? strtoll(found + mark_size, &end, 10) : -1;
    if (found && end == found + mark_size)
        number = -1;
    free(text);
    return number;
}
#define NUMBER_AFTER(process, file, mark) number_after(process, file, mark, sizeof(mark) - 1)

/* The cgroup is Slurm's own word; the environment serves where Slurm makes none. */
static json_t *slurm_job(int process)
{
    int64_t job = NUMBER_AFTER(process, "cgroup", "/job_");
    if (job < 0)
        job = NUMBER_AFTER(process, "environ", "\0SLURM_JOB_ID=");
    return job < 0 ? json_null() : json_integer(job);
}

static json_t *user_name(int64_t uid)
{
    char buffer[4096];
    struct passwd entry, *found = NULL;
    if (uid >= 0)
        getpwuid_r((uid_t)uid, &entry, buffer, sizeof buffer, &found);
    return json_bytes(found ? found->pw_name : NULL);
}

/* Only the command's name: its arguments may hold secrets. */
static json_t *describe(int process, int64_t pid, const char *unit, json_t *descriptors)
{
    char command[64];
    size_t length = read_file(process, "comm", command, sizeof command);
    if (length)
        command[length - 1] = '\0';
    int64_t uid = NUMBER_AFTER(process, "status", "\nUid:");
    return json_pack("{ss sI so so so so sO}", "unit", unit, "pid", (json_int_t)pid, "uid",
                     uid < 0 ? json_null() : json_integer(uid), "user", user_name(uid), "command",
                     json_bytes(length ? command : NULL), "slurm_job", slurm_job(process),
                     "descriptors", descriptors);
}

/* Counts the process's descriptors for each unit. Returns false if it may not be looked at. */
static bool count_descriptors(int process, const json_t *nodes, json_t *counts)
{
    int fd = openat(process, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (!dir) {
        close_fd(&fd);
        return errno == ENOENT || errno == ESRCH;
    }
    bool allowed = true;
    for (const struct dirent *entry; allowed && (entry = readdir(dir));) {
        char target[PATH_MAX];
        ssize_t length = readlinkat(dirfd(dir), entry->d_name, target, sizeof target - 1);
        allowed = length >= 0 || errno != EACCES;
        target[length < 0 ? 0 : length] = '\0';
        const char *unit = text_at(nodes, target);
        if (*unit)
            json_object_set_new(counts, unit, json_integer(int_at(counts, unit) + 1));
    }
    closedir(dir);
    return allowed;
}

static bool inspect(int proc, const char *name, const json_t *nodes, json_t *holders)
{
    int64_t pid;
    if (!parse_int(name, &pid))
        return true;
    int process = openat(proc, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (process < 0)
        return errno == ENOENT || errno == ESRCH;
    const char *unit;
    json_t *counts = json_object(), *count;
    bool allowed = count_descriptors(process, nodes, counts);
    json_object_foreach(counts, unit, count) {
        if (json_array_size(holders) < MOST_HOLDERS)
            json_array_append_new(holders, describe(process, pid, unit, count));
    }
    json_decref(counts);
    close(process);
    return allowed;
}

static json_t *why_hidden(unsigned refused, size_t found)
{
    struct stat status;
    if (refused)
        return json_sprintf("/proc refuses to show the descriptors of %u processes: the gateway "
                            "needs CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH to see other users'",
                            refused);
    if (access("/proc/1", F_OK) != 0)
        return json_string("/proc hides other users' processes (hidepid or ProtectProc)");
    if (stat("/proc/self/ns/pid", &status) != 0 || status.st_ino != HOST_PID_NAMESPACE)
        return json_string("the gateway has a pid namespace of its own, so /proc lacks the "
                           "host's processes: run its container with --pid=host");
    return found < MOST_HOLDERS ? json_null()
                                : json_sprintf("only the first %d are listed", MOST_HOLDERS);
}

json_t *processes_holding(const json_t *nodes)
{
    DIR *proc = opendir("/proc");
    if (!proc)
        return json_pack("{s[] so}", "holders", "hidden",
                         json_sprintf("/proc cannot be listed: %s", strerror(errno)));
    json_t *holders = json_array();
    unsigned refused = 0;
    for (const struct dirent *entry; (entry = readdir(proc));)
        refused += !inspect(dirfd(proc), entry->d_name, nodes, holders);
    closedir(proc);
    json_t *hidden = why_hidden(refused, json_array_size(holders));
    return json_pack("{so so}", "holders", holders, "hidden", hidden);
}

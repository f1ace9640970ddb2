#include "base/audit.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    AUDIT_VERSION = 1
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct audit_file {
    int fd;
    int64_t max_size;
    char path[PATH_MAX];
} current = {.fd = -1}, staged = {.fd = -1};

static bool open_file(struct audit_file *file, struct error *err)
{
    int fd = open(file->path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0600);
    if (fd < 0)
        return fail_errno(err, "audit_file: cannot open %s", file->path);
    close_fd(&file->fd);
    file->fd = fd;
    return true;
}

bool audit_stage(const struct settings *settings, struct error *err)
{
    COPY_TEXT(staged.path, settings->audit_file);
    staged.max_size = settings->audit_max_size;
    return open_file(&staged, err);
}

void audit_settle(bool keep)
{
    pthread_mutex_lock(&lock);
    close_fd(keep ? &current.fd : &staged.fd);
    if (keep)
        current = staged;
    staged.fd = -1;
    pthread_mutex_unlock(&lock);
}

bool audit_start(const struct settings *settings, struct error *err)
{
    bool ok = audit_stage(settings, err);
    audit_settle(ok);
    return ok;
}

void audit_stop(void)
{
    pthread_mutex_lock(&lock);
    close_fd(&current.fd);
    pthread_mutex_unlock(&lock);
}

/* If this fails, the lines go on to the file that is open. */
static bool rotate(void)
{
    struct error err;
    char older[PATH_MAX + 2];
    snprintf(older, sizeof older, "%s.1", current.path);
    rename(current.path, older);
    if (open_file(&current, &err))
        return true;
    log_warn("audit", "%s", err.detail);
    return false;
}

static void append(const char *line, size_t length)
{
    struct stat info = {0};
    fstat(current.fd, &info);
    if (current.max_size && S_ISREG(info.st_mode) && info.st_size >= current.max_size && rotate())
        fstat(current.fd, &info);
    if (write_all(current.fd, line, length))
        return;
    log_warn("audit", "cannot write to %s (%m): %.*s", current.path, (int)length - 1, line);
    if (S_ISREG(info.st_mode) && ftruncate(current.fd, info.st_size) != 0)
        log_warn("audit", "%s may end with part of a line", current.path);
}

void audit_record(const char *who, json_t *details)
{
    json_t *record = json_pack("{si so so}", "version", AUDIT_VERSION, "time",
                               json_time(clock_wall()), "who", json_bytes(who));
    json_object_update_new(record, details);
    char *line = json_dumps(record, JSON_COMPACT | JSON_ENSURE_ASCII);
    json_decref(record);
    if (!line) {
        log_warn("audit", "out of memory: a change by %s is not recorded", who);
        return;
    }
    size_t length = strlen(line);
    line[length++] = '\n';
    pthread_mutex_lock(&lock);
    if (current.fd >= 0)
        append(line, length);
    pthread_mutex_unlock(&lock);
    free(line);
}

#include "base/file.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

ssize_t read_at(int fd, void *buffer, size_t size, off_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t n =
            TEMP_FAILURE_RETRY(pread(fd, (char *)buffer + done, size - done, offset + (off_t)done));
        if (n < 0)
            return -1;
        if (n == 0)
            break;
        done += (size_t)n;
    }
    return (ssize_t)done;
}

bool write_at(int fd, const void *buffer, size_t size, off_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t n = TEMP_FAILURE_RETRY(
            pwrite(fd, (const char *)buffer + done, size - done, offset + (off_t)done));
        if (n < 0)
            return false;
        done += (size_t)n;
    }
    return true;
}

bool write_all(int fd, const void *buffer, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t n = TEMP_FAILURE_RETRY(write(fd, (const char *)buffer + done, size - done));
        if (n < 0)
            return false;
        done += (size_t)n;
    }
    return true;
}

void close_fd(int *fd)
{
    int number = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = number;
}

bool file_read_text(const char *path, char *text, size_t size, struct error *err)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return fail_errno(err, "cannot open %s", path);
    size_t length = fread(text, 1, size, file);
    bool ok = !ferror(file) || fail_errno(err, "cannot read %s", path);
    fclose(file);
    if (!ok)
        return false;
    if (length == size)
        return fail(err, STATUS_TOO_LARGE, "%s is longer than the limit of %zu bytes", path,
                    size - 1);
    if (memchr(text, '\0', length))
        return fail(err, STATUS_INVALID, "%s holds NUL bytes: save it as UTF-8 text", path);
    text[length] = '\0';
    const char *start = text_trim(text + (text_starts(text, "\xef\xbb\xbf") ? 3 : 0));
    memmove(text, start, strlen(start) + 1);
    return true;
}

bool file_replace(const char *path, const char *text, mode_t mode, struct error *err)
{
    char staged[PATH_MAX];
    snprintf(staged, sizeof staged, "%s.XXXXXX", path);
    int fd = mkostemp(staged, O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "cannot write %s", path);
    bool ok = (write_all(fd, text, strlen(text)) && !fchmod(fd, mode) && !fsync(fd) &&
               !rename(staged, path)) ||
              fail_errno(err, "cannot write %s", path);
    close(fd);
    if (!ok) {
        unlink(staged);
        return false;
    }
    fd = open(dirname(staged), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    ok = (fd >= 0 && !fsync(fd)) || fail_errno(err, "cannot sync the folder of %s", path);
    close_fd(&fd);
    return ok;
}

bool make_folders(const char *path, mode_t mode, struct error *err)
{
    char part[PATH_MAX];
    for (size_t end = 0; path[end];) {
        end += 1 + strcspn(path + end + 1, "/");
        snprintf(part, sizeof part, "%.*s", (int)end, path);
        if (mkdir(part, mode) != 0 && errno != EEXIST)
            return fail_errno(err, "cannot make the folder %s", part);
    }
    return true;
}

bool private_path(const char *name, char *path, size_t size, struct error *err)
{
    char program[PATH_MAX] = "";
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        return fail_errno(err, "cannot find this program through /proc/self/exe");
    snprintf(path, size, "%s/lib/psmgate%s%s", dirname(dirname(program)), *name ? "/" : "", name);
    return true;
}

#include "server/history/archive.h"

#include "base/clock.h"
#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

enum {
    PERIODS = 16, /* in the time that is kept */
    READ_SIZE = 32 << 10,
};

/* The digit is the format's version. A file with any other suffix is left alone. */
static const struct {
    const char *suffix;
    size_t size;
} kinds[RECORD_KINDS] = {
    [RECORD_STEP] = {".steps1", sizeof(struct step)},
    [RECORD_STAY] = {".jobs1", sizeof(struct stay)},
};

/* It is named "<start>-<end><suffix>", in Unix time. */
struct file {
    int64_t start, end;
    enum record_kind kind;
};

struct files {
    LIST_OF(file) list;
};

enum {
    FILE_PATH_SIZE = PATH_MAX + 64
};

static const char *path_of(const struct archive *archive, struct file file,
                           char path[FILE_PATH_SIZE])
{
    snprintf(path, FILE_PATH_SIZE, "%s/%" PRId64 "-%" PRId64 "%s", archive->folder, file.start,
             file.end, kinds[file.kind].suffix);
    return path;
}

static bool parse_name(const char *name, struct file *file)
{
    char *rest;
    file->start = strtoll(name, &rest, 10);
    if (*rest != '-')
        return false;
    file->end = strtoll(rest + 1, &rest, 10);
    for (file->kind = 0; file->kind < RECORD_KINDS; file->kind++)
        if (!strcmp(rest, kinds[file->kind].suffix))
            return true;
    return false;
}

static int by_start(const void *one, const void *other)
{
    int64_t a = ((const struct file *)one)->start, b = ((const struct file *)other)->start;
    return (a > b) - (a < b);
}

/* Oldest first. The caller frees the items, also after a failure. */
static bool list_files(const struct archive *archive, struct files *files, struct error *err)
{
    DIR *dir = opendir(archive->folder);
    if (!dir)
        return errno == ENOENT || fail_errno(err, "cannot list %s", archive->folder);
    bool ok = true;
    struct file file;
    for (const struct dirent *entry; ok && (entry = readdir(dir));) {
        if (!parse_name(entry->d_name, &file))
            continue;
        struct file *added = LIST_APPEND(files->list);
        if (added)
            *added = file;
        else
            ok = fail_memory(err);
    }
    closedir(dir);
    if (files->list.count)
        qsort(files->list.items, files->list.count, sizeof file, by_start);
    return ok;
}

static uint64_t checksum_of(const struct span *span, size_t size)
{
    return XXH3_64bits((const char *)span + sizeof span->checksum, size - sizeof span->checksum);
}

bool archive_append(const struct archive *archive, struct record *record, struct error *err)
{
    char path[FILE_PATH_SIZE];
    int64_t period = (int64_t)ceil(archive->keep / PERIODS);
    int64_t start = (int64_t)record->span.from / period * period;
    off_t size = (off_t)kinds[record->kind].size;
    record->span.checksum = checksum_of(&record->span, (size_t)size);
    path_of(archive, (struct file){start, start + period, record->kind}, path);
    if (!make_folders(archive->folder, 0700, err))
        return false;
    struct stat status;
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    /* The offset is rounded down, so a record that a full disk has torn is written over. */
    bool ok = fd >= 0 && !fstat(fd, &status) &&
              write_at(fd, &record->span, (size_t)size, status.st_size / size * size);
    close_fd(&fd);
    return ok || fail_errno(err, "cannot write %s", path);
}

static bool read_file(const char *path, size_t size, record_fn *visit, void *arg, struct error *err)
{
    _Alignas(struct record) char buffer[READ_SIZE];
    ssize_t whole = (ssize_t)(sizeof buffer / size * size), count = -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    for (off_t offset = 0; fd >= 0 && (!offset || count == whole); offset += whole) {
        count = read_at(fd, buffer, (size_t)whole, offset);
        for (ssize_t at = 0; at + (ssize_t)size <= count; at += (ssize_t)size) {
            const struct span *span = (const struct span *)(buffer + at);
            if (span->checksum == checksum_of(span, size))
                visit(arg, span);
        }
    }
    close_fd(&fd);
    return count >= 0 || fail_errno(err, "cannot read %s", path);
}

bool archive_read(const struct archive *archive, enum record_kind kind, double from, double to,
                  record_fn *visit, void *arg, struct error *err)
{
    struct files files = {0};
    char path[FILE_PATH_SIZE];
    bool ok = list_files(archive, &files, err);
    for (size_t i = 0; ok && i < files.list.count; i++) {
        struct file file = files.list.items[i];
        if (file.kind == kind && (double)file.end >= from && (double)file.start <= to)
            ok = read_file(path_of(archive, file, path), kinds[kind].size, visit, arg, err);
    }
    free(files.list.items);
    return ok;
}

void archive_trim(const struct archive *archive, int64_t most_bytes)
{
    struct files files = {0};
    struct error ignored; /* the next append meets the same fault, and reports it */
    char path[FILE_PATH_SIZE];
    int64_t bytes = 0;
    list_files(archive, &files, &ignored);
    for (size_t i = files.list.count; i--;) {
        struct file file = files.list.items[i];
        struct stat status;
        if (!stat(path_of(archive, file, path), &status))
            bytes += status.st_size;
        if (bytes > most_bytes || (double)file.end < clock_wall() - archive->keep)
            unlink(path);
    }
    free(files.list.items);
}

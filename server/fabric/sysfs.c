#include "server/fabric/sysfs.h"

#include "base/clock.h"
#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void count_error(const struct sysfs *folder, const char *name, const char *fault)
{
    struct unit *unit = folder->unit;
    unit->read_errors++;
    snprintf(unit->read_error, sizeof unit->read_error, "%s%s: %s", folder->path, name, fault);
}

static int open_in(const struct sysfs *folder, const char *name, int flags)
{
    errno = ENOENT;
    int fd = folder->fd < 0 ? -1 : openat(folder->fd, name, flags | O_RDONLY | O_CLOEXEC);
    if (fd < 0 && errno == ENOTDIR)
        errno = ENOENT;
    if (fd < 0 && errno != ENOENT)
        count_error(folder, name, strerror(errno));
    return fd;
}

struct sysfs sysfs_enter(const struct sysfs *parent, const char *name)
{
    struct sysfs folder = {.fd = open_in(parent, name, O_DIRECTORY), .unit = parent->unit};
    snprintf(folder.path, sizeof folder.path, "%s%s/", parent->path, name);
    return folder;
}

void sysfs_leave(struct sysfs *folder)
{
    close_fd(&folder->fd);
}

void sysfs_list(const struct sysfs *folder, void (*fn)(const char *name, void *arg), void *arg)
{
    int fd = open_in(folder, ".", O_DIRECTORY);
    DIR *dir = fd < 0 ? NULL : fdopendir(fd);
    if (!dir) {
        close_fd(&fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(dir));)
        if (entry->d_name[0] != '.')
            fn(entry->d_name, arg);
    closedir(dir);
}

/* One read is enough: sysfs gives all of an attribute, up to a page, at once. */
ssize_t sysfs_bytes(const struct sysfs *folder, const char *name, void *buffer, size_t size)
{
    int fd = open_in(folder, name, 0);
    if (fd < 0)
        return -1;
    ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer, size));
    close_fd(&fd);
    return count;
}

bool sysfs_text(const struct sysfs *folder, const char *name, char *text, size_t size)
{
    uint64_t errors = folder->unit->read_errors;
    ssize_t count = sysfs_bytes(folder, name, text, size - 1);
    if (count < 0 && errno != ENOENT && errors == folder->unit->read_errors)
        count_error(folder, name, strerror(errno));
    text[count < 0 ? 0 : count] = '\0';
    const char *trimmed = text_trim(text + (text_starts(text, "\xef\xbb\xbf") ? 3 : 0));
    memmove(text, trimmed, strlen(trimmed) + 1);
    return *text;
}

static bool read_number(const struct sysfs *folder, const char *name, uint64_t *value)
{
    char text[48];
    if (!SYSFS_TEXT(folder, name, text))
        return false;
    if (parse_u64(text, value))
        return true;
    /* The kernel's own ways to say that there is no value. */
    if (!text_starts(text, "N/A") && strcmp(text, "-1"))
        count_error(folder, name, "not a number");
    return false;
}

int sysfs_int(const struct sysfs *folder, const char *name)
{
    uint64_t value;
    return read_number(folder, name, &value) && value <= INT_MAX ? (int)value : UNKNOWN;
}

void sysfs_link(const struct sysfs *folder, const char *name, char *text, size_t size)
{
    char target[PATH_MAX];
    ssize_t length = folder->fd < 0 ? -1 : readlinkat(folder->fd, name, target, sizeof target - 1);
    target[length < 0 ? 0 : length] = '\0';
    snprintf(text, size, "%s", basename(target));
}

static int by_name(const void *one, const void *other)
{
    return strcmp(((const struct counter *)one)->name, ((const struct counter *)other)->name);
}

struct listing {
    const struct counters *before;
    struct counters now;
    bool have_ceilings;
    bool (*watched)(const char *name);
};

static void list_counter(const char *name, void *arg)
{
    struct listing *listing = arg;
    struct counter fresh = {.watched = !listing->watched || listing->watched(name)};
    /* `lifespan` is a setting that lives among the counters. */
    if (listing->now.count == MOST_COUNTERS || strlen(name) >= sizeof fresh.name ||
        !strcmp(name, "lifespan"))
        return;
    COPY_TEXT(fresh.name, name);
    fresh.ceiling = listing->have_ceilings ? counter_ceiling(name) : 0;
    const struct counters *before = listing->before;
    const struct counter *old =
        before->count ? bsearch(&fresh, before->items, before->count, sizeof fresh, by_name) : NULL;
    listing->now.items[listing->now.count++] = old ? *old : fresh;
}

static void relist(const struct sysfs *folder, struct counters *counters,
                   bool (*watched)(const char *name), bool have_ceilings)
{
    struct listing listing = {
        .before = counters, .watched = watched, .have_ceilings = have_ceilings};
    if (folder->fd >= 0) {
        listing.now.items = malloc(MOST_COUNTERS * sizeof *listing.now.items);
        if (!listing.now.items)
            return;
        sysfs_list(folder, list_counter, &listing);
        qsort(listing.now.items, listing.now.count, sizeof *listing.now.items, by_name);
    }
    struct counter *old = counters->items;
    counters->items = listing.now.items;
    counters->count = listing.now.count;
    free(old);
}

void sysfs_counters(const struct sysfs *parent, const char *name, struct counters *counters,
                    bool (*watched)(const char *name), struct sweep sweep)
{
    if (!sweep.full && !counters->count)
        return;
    struct sysfs folder = sysfs_enter(parent, name);
    if (sweep.full)
        relist(&folder, counters, watched, !strcmp(name, "counters"));
    for (size_t i = 0; i < counters->count; i++) {
        struct counter *counter = &counters->items[i];
        uint64_t value;
        counter->rise = 0;
        if (!sweep.full && !counter->watched)
            continue;
        if (read_number(&folder, counter->name, &value))
            counter_update(counter, value, clock_now(), sweep.least_span);
        else
            counter->known = false;
    }
    sysfs_leave(&folder);
}

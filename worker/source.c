#include "worker/source.h"
#include "storage/staged.h"

#include "base/clock.h"
#include "base/file.h"
#include "storage/spool.h"
#include "worker/attributes.h"

#include <errno.h>
#include <fcntl.h>

enum {
    READ_FLAGS = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC
};

bool source_open(struct source *source, const char *state_dir, struct error *err)
{
    if (!tree_open(&source->tree, err))
        return false;
    if (!source->follows)
        return (source->walk = walk_new(&source->tree, &source->excludes)) || fail_memory(err);
    source->feed.fd = spool_peek(state_dir, source->tree.transfer, "feed");
    return source->feed.fd >= 0 || fail(err, STATUS_NOT_FOUND, "the relay has no feed to follow");
}

void source_close(struct source *source)
{
    walk_free(source->walk);
    close_fd(&source->feed.fd);
    excludes_free(&source->excludes);
    root_close(&source->tree.root);
}

/* A new attempt unlinks the feed before it touches any staged file. */
static bool feed_is_live(const struct source *source, struct error *err)
{
    struct stat info;
    return (!fstat(source->feed.fd, &info) && info.st_nlink) ||
           fail(err, STATUS_UNAVAILABLE, "the relay's own copy was interrupted");
}

enum record_result source_next(struct source *source, struct entry *entry, struct error *err)
{
    if (!source->follows)
        return walk_next(source->walk, entry) ? RECORD_ENTRY : RECORD_LAST;
    uint64_t mark = 0;
    enum record_result result = records_next(&source->feed, entry, &mark, source->record, err);
    if (result == RECORD_LAST)
        source->upstream_failed = mark;
    return result == RECORD_NOT_YET && !feed_is_live(source, err) ? RECORD_FAILED : result;
}

static bool fail_changed(struct error *err)
{
    return fail(err, STATUS_SOURCE_CHANGED, "the source kept changing while it was read");
}

/* Most kernels stamp files by a coarse clock: a write within the tick of the last leaves no trace.
 */
static bool stat_settled(int fd, struct stat *info)
{
    for (int tries = 0; !fstat(fd, info); tries++) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME_COARSE, &now);
        double ahead = (double)(info->st_ctim.tv_sec - now.tv_sec) +
                       (double)(info->st_ctim.tv_nsec - now.tv_nsec) / 1e9;
        if (ahead < 0 || ahead > 0.02 || tries == 20 || !S_ISREG(info->st_mode))
            return true;
        clock_sleep(0.001);
    }
    return false;
}

static int open_walked(struct cursor *cursor, struct entry *entry, uint8_t xattrs[MOST_XATTR_BYTES],
                       struct error *err)
{
    struct stat info;
    int fd = openat(cursor->place.folder, cursor->place.name, READ_FLAGS);
    if (fd < 0 || !stat_settled(fd, &info))
        error_set_errno(err, "cannot read the source");
    else if (entry->head.type == ENTRY_FOLDER ? !S_ISDIR(info.st_mode) : !S_ISREG(info.st_mode))
        error_set(err, STATUS_WRONG_TYPE, "the source has turned into another kind of file");
    else if (xattrs_read(fd, entry, xattrs, err)) {
        entry_from_stat(&entry->head, &info);
        return fd;
    }
    close_fd(&fd);
    return -1;
}

static bool read_mark(const struct source *source, const struct entry_head *head, uint64_t *mark,
                      struct error *err)
{
    if (!records_get_mark(&source->feed, head->record, mark))
        return fail(err, STATUS_IO, "cannot read the relay's feed");
    return feed_is_live(source, err) && (*mark != MARK_ABANDONED || fail_changed(err));
}

static int open_relayed(const struct source *source, struct cursor *cursor,
                        const struct entry *entry, struct error *err)
{
    uint64_t mark;
    char staged[STAGED_NAME_SIZE];
    if (!read_mark(source, &entry->head, &mark, err))
        return -1;
    staged_name(staged, source->tree.transfer, path_hash(entry->path));
    int fd = openat(cursor->place.folder, MARK_COMMITTED(mark) ? cursor->place.name : staged,
                    READ_FLAGS);
    if (fd < 0 && errno == ENOENT && !MARK_COMMITTED(mark))
        error_set(err, STATUS_BUSY, "the relay is renaming its copy");
    else if (fd < 0)
        error_set_errno(err, "cannot read the relay's copy");
    return fd;
}

int source_open_entry(const struct source *source, struct cursor *cursor, struct entry *entry,
                      uint8_t xattrs[MOST_XATTR_BYTES], struct error *err)
{
    if (!cursor_move(cursor, &source->tree, entry->path, err))
        return -1;
    return source->follows ? open_relayed(source, cursor, entry, err)
                           : open_walked(cursor, entry, xattrs, err);
}

bool source_check(const struct source *source, int fd, const struct entry_head *head,
                  uint64_t *available, struct error *err)
{
    struct stat info;
    uint64_t mark = 0;
    *available = head->size;
    if (source->follows && !read_mark(source, head, &mark, err))
        return false;
    if (fstat(fd, &info) != 0)
        return fail_errno(err, "cannot read the source");
    if (!source->follows)
        return stat_version(&info) == head->version || fail_changed(err);
    if (!MARK_COMMITTED(mark))
        *available = mark;
    return (MARK_COMMITTED(mark) ? stat_stamp(&info) == mark : info.st_ino == head->stamp) ||
           fail(err, STATUS_CONFLICT, "the relay's copy has been replaced");
}

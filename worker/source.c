#include "worker/source.h"

#include "base/clock.h"
#include "base/file.h"
#include "storage/spool.h"
#include "storage/staged.h"
#include "storage/times.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#define LONGEST_SLEEP 0.025

enum {
    READ_FLAGS = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC
};

bool source_open(struct source *source, const char *state_dir, struct error *err)
{
    if (!tree_open(&source->tree, err))
        return false;
    if (!source->follows) {
        source->walk = walk_new(&source->tree, &source->excludes);
        return source->walk || fail_memory(err);
    }
    source->feed.fd = spool_peek(state_dir, source->tree.plan.transfer, "feed");
    return (source->feed.fd >= 0 &&
            spool_peek_owner(state_dir, source->tree.plan.transfer, &source->staged_owner)) ||
           fail(err, STATUS_NOT_FOUND, "the relay has no feed to follow");
}

void source_close(struct source *source)
{
    walk_free(source->walk);
    close_fd(&source->feed.fd);
    excludes_free(&source->excludes);
    strings_free(&source->tree.list.files);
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
    /* A feed that could not take a record is unlinked, but may still get its end. */
    return (result == RECORD_NOT_YET || result == RECORD_LAST) && !feed_is_live(source, err)
               ? RECORD_FAILED
               : result;
}

static bool fail_changed(struct error *err)
{
    return fail(err, STATUS_SOURCE_CHANGED, "the source kept changing while it was read");
}

/* Sleeps out a kernel's tick. A longer wait is left in *wait, so as not to hold the thread. */
static bool stat_settled(int fd, struct stat *info, double *wait)
{
    for (int tries = 0; stat_fresh(fd, "", info); tries++) {
        *wait = S_ISREG(info->st_mode) ? seconds_until_settled(info) : 0;
        if (*wait == 0 || *wait > LONGEST_SLEEP || tries == 20)
            return true;
        clock_sleep(0.001);
    }
    return false;
}

static bool has_grown(const struct stat *info, const struct entry_head *head, atomic_bool *grew)
{
    bool longer = grew && (uint64_t)info->st_size > head->size;
    if (longer)
        *grew = true;
    return longer;
}

static bool describe_open(int fd, unsigned preserve, struct entry *entry,
                          struct attributes *attributes, double *wait, atomic_bool *grew,
                          struct error *err)
{
    struct stat info;
    if (fd < 0 || !stat_settled(fd, &info, wait))
        return fail_errno(err, "cannot read the source");
    if (entry->head.type == ENTRY_FOLDER ? !S_ISDIR(info.st_mode) : !S_ISREG(info.st_mode))
        return fail(err, STATUS_WRONG_TYPE, "the source has turned into another kind of file");
    if (*wait > 0 && !has_grown(&info, &entry->head, grew))
        return fail_changed(err);
    *wait = 0;
    entry_from_stat(&entry->head, &info);
    return attributes_read(fd, &info, preserve, entry, attributes, err);
}

static bool read_mark(const struct source *source, const struct entry_head *head, uint64_t *mark,
                      struct error *err)
{
    if (!records_get_mark(&source->feed, head->record, mark))
        return fail(err, STATUS_IO, "cannot read the relay's feed");
    return feed_is_live(source, err) && (*mark != MARK_ABANDONED || fail_changed(err));
}

static int open_relayed(const struct source *source, struct cursor *cursor,
                        const struct entry *entry, double *wait, struct error *err)
{
    uint64_t mark;
    char staged[STAGED_NAME_SIZE];
    if (!read_mark(source, &entry->head, &mark, err))
        return -1;
    staged_name(staged, source->staged_owner, path_hash(entry->path));
    int fd = openat(cursor->place.folder, MARK_COMMITTED(mark) ? cursor->place.name : staged,
                    READ_FLAGS);
    if (fd < 0 && errno == ENOENT && !MARK_COMMITTED(mark))
        *wait = RELAY_POLL_SECONDS; /* it has been renamed, and the mark will follow */
    if (fd < 0)
        error_set_errno(err, "cannot read the relay's copy");
    return fd;
}

int source_open_entry(const struct source *source, struct cursor *cursor, struct entry *entry,
                      struct attributes *attributes, double *wait, atomic_bool *grew,
                      struct error *err)
{
    attributes->has_acl = false;
    attributes->left_out[0] = '\0';
    *wait = 0;
    if (!cursor_move(cursor, &source->tree, entry->path, err))
        return -1;
    if (source->follows)
        return open_relayed(source, cursor, entry, wait, err);
    int fd = openat(cursor->place.folder, cursor->place.name, READ_FLAGS);
    if (!describe_open(fd, source->tree.plan.options.preserve, entry, attributes, wait, grew, err))
        close_fd(&fd);
    return fd;
}

bool source_check_end(const struct source *source, int fd, const struct entry_head *head,
                      atomic_bool *grew, struct error *err)
{
    uint8_t byte;
    uint64_t available;
    ssize_t count = source->follows ? 0 : read_at(fd, &byte, 1, (off_t)head->size);
    if (count <= 0)
        return !count || fail_errno(err, "cannot read the source");
    if (!source_check(source, fd, head, &available, grew, err))
        return false;
    if (grew && *grew)
        return true;
    return fail(err, STATUS_UNSUPPORTED,
                "its size reads %" PRIu64 " but it holds more, as files of /proc do: write its "
                "content to an ordinary file, and copy that",
                head->size);
}

bool source_check(const struct source *source, int fd, const struct entry_head *head,
                  uint64_t *available, atomic_bool *grew, struct error *err)
{
    struct stat info;
    uint64_t mark = 0;
    *available = head->size;
    if (source->follows && !read_mark(source, head, &mark, err))
        return false;
    if (source->follows ? fstat(fd, &info) != 0 : !stat_fresh(fd, "", &info))
        return fail_errno(err, "cannot read the source");
    if (!source->follows)
        return stat_version(&info) == head->version || has_grown(&info, head, grew) ||
               fail_changed(err);
    if (!MARK_COMMITTED(mark))
        *available = mark;
    return (MARK_COMMITTED(mark) ? stat_stamp(&info) == mark : info.st_ino == head->stamp) ||
           fail(err, STATUS_CONFLICT, "the relay's copy has been replaced");
}

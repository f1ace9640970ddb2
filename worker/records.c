#include "worker/records.h"

#include "base/file.h"

#include <sched.h>
#include <string.h>

struct record_head {
    uint64_t mark, inverse; /* a reader can see half of a write */
    uint64_t size;
};

bool records_append(struct records *records, const struct entry *entry, uint64_t mark,
                    uint64_t *position)
{
    uint8_t buffer[sizeof(struct record_head) + LARGEST_ENTRY];
    struct record_head head = {mark, ~mark, 0};
    if (entry) {
        struct entry bare = *entry;
        bare.head.data_size = 0;
        head.size = entry_encode(&bare, buffer + sizeof head);
    }
    memcpy(buffer, &head, sizeof head);
    pthread_mutex_lock(&records->lock);
    if (position)
        *position = records->end;
    bool ok = write_at(records->fd, buffer, sizeof head + head.size, (off_t)records->end);
    records->end += ok ? sizeof head + head.size : 0;
    pthread_mutex_unlock(&records->lock);
    return ok;
}

bool records_set_mark(const struct records *records, uint64_t position, uint64_t mark)
{
    const uint64_t pair[] = {mark, ~mark};
    return write_at(records->fd, pair, sizeof pair, (off_t)position);
}

bool records_get_mark(const struct records *records, uint64_t position, uint64_t *mark)
{
    uint64_t pair[2];
    for (int tries = 0; tries < 1000; tries++, sched_yield()) {
        if (read_at(records->fd, pair, sizeof pair, (off_t)position) != sizeof pair)
            return false;
        *mark = pair[0];
        if (pair[0] == ~pair[1])
            return true;
    }
    return false;
}

enum record_result records_next(struct records *records, struct entry *entry, uint64_t *mark,
                                uint8_t buffer[LARGEST_ENTRY], struct error *err)
{
    struct record_head head;
    ssize_t count = read_at(records->fd, &head, sizeof head, (off_t)records->next);
    if (count == sizeof head && head.mark == ~head.inverse && head.size <= LARGEST_ENTRY) {
        *mark = head.mark;
        if (!head.size)
            return RECORD_LAST;
        count = read_at(records->fd, buffer, head.size, (off_t)(records->next + sizeof head));
        if (count == (ssize_t)head.size) {
            const uint8_t *at = buffer;
            if (!entry_decode(entry, &at, buffer + head.size, err))
                return RECORD_FAILED;
            entry->head.record = records->next;
            records->next += sizeof head + head.size;
            return RECORD_ENTRY;
        }
    }
    if (count < 0)
        error_set_errno(err, "cannot read a list of entries");
    return count < 0 ? RECORD_FAILED : RECORD_NOT_YET;
}

/* What a worker takes from its peer: frames, and the manifests of trees. */
#include "fuzz.h"

#include "worker/attributes.h"
#include "worker/frame.h"
#include "worker/records.h"

#include <sys/mman.h>
#include <unistd.h>

static void check_frame(const uint8_t *message, size_t size)
{
    struct frame frame;
    struct error err;
    if (!frame_parse(message, size, &frame, &err))
        return;
    size_t header = size < sizeof frame ? size : sizeof frame;
    require(frame.length <= size - header && frame.type <= FRAME_PRUNE);
    frame_checksum(&frame, message, frame.length);
    uint8_t *again = copy_of(message, size);
    require(frame_append(&frame, again) == size && !memcmp(again, message, size));
    again[size - 1 - frame.slot % header] ^= 1 << frame.item % 8;
    require(!frame_parse(again, size, &frame, &err));
    free(again);
}

static void check_error(const uint8_t *payload, size_t size)
{
    struct error err, again;
    size_t taken = error_decode(&err, payload, size), room = 64 + size % 600;
    require(taken <= size && (taken || !size) && err.code != STATUS_OK);
    uint8_t *encoded = malloc(room);
    require(encoded);
    size_t used = error_encode(&err, encoded, room);
    require(error_decode(&again, encoded, used) == used && again.code == err.code);
    free(encoded);
}

void fuzz_frames(const uint8_t *data, size_t size)
{
    check_frame(data, size);
    check_error(data, size);
    size_t length = size < sizeof(struct frame) ? size : sizeof(struct frame);
    if (!length)
        return;
    /* A hostile peer can compute the CRC too, so get past it. */
    uint8_t *message = copy_of(data, size), *header = message + size - length;
    *header = crc8_maxim(header + 1, length - 1);
    check_frame(message, size);
    free(message);
}

static void check_path(const char *path)
{
    require(strlen(path) < PATH_MAX);
    for (const char *name = path; *path;) {
        size_t length = strcspn(name, "/");
        require(length && length <= NAME_MAX && !(length <= 2 && strspn(name, ".") == length));
        if (!name[length])
            return;
        name += length + 1;
    }
}

static int file_with(const uint8_t *data, size_t size)
{
    int fd = memfd_create("fuzz", MFD_CLOEXEC);
    require(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    return fd;
}

static void check_attributes(const struct entry *entry)
{
    const uint8_t *at = entry->xattrs, *end = at + entry->head.xattr_size, *value;
    const char *name;
    for (uint32_t size; xattr_next(&at, end, &name, &value, &size);)
        require(!strncmp(name, "user.", 5) && value + size <= end);
    require(at == end);
    struct error err;
    struct stat info;
    int fd = file_with(end, 0);
    bool applied = attributes_apply(fd, entry, PRESERVE_ACL, &WARNINGS_NONE, &err);
    require(!fstat(fd, &info) && !(info.st_mode & (S_ISUID | S_ISGID)));
    bool matches = mtime_matches(&entry->head, &info, fd);
    require(!applied || matches || llabs(info.st_mtim.tv_sec / 2) > INT32_MAX / 2);
    close(fd);
}

/* An entry passes through a file of records unchanged, but for its data. */
static void check_stored(const struct entry *entry, uint8_t *buffer)
{
    struct records records = RECORDS_CLOSED;
    struct entry stored;
    struct error err;
    uint64_t mark;
    records.fd = file_with(buffer, 0);
    require(records_append(&records, entry, 7, NULL));
    require(records_next(&records, &stored, &mark, buffer, &err) == RECORD_ENTRY && mark == 7);
    require(!strcmp(stored.path, entry->path) && !strcmp(stored.link, entry->link) &&
            stored.head.size == entry->head.size);
    require(records_next(&records, &stored, &mark, buffer, &err) == RECORD_NOT_YET);
    close(records.fd);
}

static void check_records(const uint8_t *data, size_t size, uint8_t *buffer)
{
    struct records records = RECORDS_CLOSED;
    struct entry entry;
    struct error err;
    records.fd = file_with(data, size);
    for (uint64_t mark; records_next(&records, &entry, &mark, buffer, &err) == RECORD_ENTRY;) {
        require(entry.head.record < records.next && records.next <= size);
        check_path(entry.path);
    }
    close(records.fd);
}

void fuzz_manifests(const uint8_t *data, size_t size)
{
    static uint8_t buffer[LARGEST_ENTRY];
    static struct entry entries[MOST_BATCH];
    struct error err;
    int count = entries_decode(entries, data, size, &err);
    uint8_t *again = copy_of(data, size);
    size_t used = 0;
    memset(again, 0xff, size);
    for (int i = 0; i < count; i++) {
        check_path(entries[i].path);
        if (entries[i].head.type == ENTRY_HARDLINK)
            check_path(entries[i].link);
        used += entry_encode(&entries[i], again + used);
    }
    if (count > 0) {
        require(used == size && !memcmp(again, data, size));
        check_attributes(&entries[count - 1]);
        check_stored(&entries[count - 1], buffer);
    }
    free(again);
    check_records(data, size, buffer);
}

#include "worker/entry.h"

#include "base/text.h"
#include "storage/confine.h"
#include "worker/frame.h"

#include <string.h>

size_t entry_size(const struct entry *entry)
{
    return sizeof entry->head + strlen(entry->path) + strlen(entry->link) + 2 +
           entry->head.xattr_size + entry->head.data_size;
}

size_t entry_encode(const struct entry *entry, uint8_t *to)
{
    struct entry_head head = entry->head;
    head.path_size = (uint16_t)(strlen(entry->path) + 1);
    head.link_size = (uint16_t)(strlen(entry->link) + 1);
    uint8_t *at = mempcpy(to, &head, sizeof head);
    at = mempcpy(at, entry->path, head.path_size);
    at = mempcpy(at, entry->link, head.link_size);
    if (head.xattr_size)
        at = mempcpy(at, entry->xattrs, head.xattr_size);
    if (head.data_size && entry->data)
        memcpy(at, entry->data, head.data_size);
    return (size_t)(at - to) + head.data_size;
}

bool xattr_next(const uint8_t **at, const uint8_t *end, const char **name, const uint8_t **value,
                uint32_t *size)
{
    const uint8_t *nul = *at < end ? memchr(*at, 0, (size_t)(end - *at)) : NULL;
    if (!nul || (size_t)(end - nul - 1) < sizeof *size)
        return false;
    memcpy(size, nul + 1, sizeof *size);
    *name = (const char *)*at;
    *value = nul + 1 + sizeof *size;
    if (*size > (size_t)(end - *value) ||
        !(text_starts(*name, "user.") || !strcmp(*name, ACCESS_ACL) ||
          !strcmp(*name, DEFAULT_ACL) || !strcmp(*name, OWNER_ATTRIBUTE)))
        return false;
    *at = *value + *size;
    return true;
}

void xattr_add_owner(struct entry *entry, uint8_t *buffer, const struct stat *info)
{
    const uint32_t fields[] = {2 * sizeof(uint32_t), info->st_uid, info->st_gid};
    uint8_t *at = mempcpy(buffer + entry->head.xattr_size, OWNER_ATTRIBUTE, sizeof OWNER_ATTRIBUTE);
    at = mempcpy(at, fields, sizeof fields);
    entry->xattrs = buffer;
    entry->head.xattr_size = (uint32_t)(at - buffer);
}

static bool xattrs_valid(const struct entry *entry)
{
    const uint8_t *at = entry->xattrs, *end = at + entry->head.xattr_size, *value;
    const char *name;
    for (uint32_t size; xattr_next(&at, end, &name, &value, &size);)
        continue;
    return at == end && entry->head.xattr_size <= MOST_XATTR_BYTES;
}

static bool text_valid(const char *text, size_t size)
{
    return size > 0 && size <= PATH_MAX && strnlen(text, size) == size - 1;
}

static bool path_is_clean(const char *path)
{
    char copy[PATH_MAX];
    struct error ignored;
    memcpy(copy, path, strlen(path) + 1);
    return path_clean(copy, &ignored) && !strcmp(copy, path);
}

bool entry_decode(struct entry *entry, const uint8_t **at, const uint8_t *end, struct error *err)
{
    struct entry_head *head = &entry->head;
    size_t room = (size_t)(end - *at);
    if (room < sizeof *head)
        return fail(err, STATUS_BAD_REPLY, "a manifest is cut short");
    memcpy(head, *at, sizeof *head);
    size_t size = sizeof *head + head->path_size + head->link_size + (size_t)head->xattr_size +
                  head->data_size;
    if (size > room)
        return fail(err, STATUS_BAD_REPLY, "a manifest is cut short");
    entry->path = (const char *)*at + sizeof *head;
    entry->link = entry->path + head->path_size;
    entry->xattrs = (const uint8_t *)entry->link + head->link_size;
    entry->data = entry->xattrs + head->xattr_size;
    if (head->type > ENTRY_ERROR || head->size > INT64_MAX || head->mtime_nsec < 0 ||
        head->mtime_nsec > 999999999 || !text_valid(entry->path, head->path_size) ||
        !text_valid(entry->link, head->link_size) || !xattrs_valid(entry))
        return fail(err, STATUS_BAD_REPLY, "a manifest holds an entry that is not valid");
    if (!path_is_clean(entry->path) ||
        (head->type == ENTRY_HARDLINK && !path_is_clean(entry->link)))
        return fail(err, STATUS_PATH_ESCAPES, "a manifest holds a path that is not plain");
    *at += size;
    return true;
}

int entries_decode(struct entry entries[MOST_BATCH], const uint8_t *bytes, size_t size,
                   struct error *err)
{
    int count = 0;
    for (const uint8_t *end = bytes + size; bytes < end; count++) {
        if (count == MOST_BATCH) {
            error_set(err, STATUS_BAD_REPLY, "a manifest holds too many entries");
            return -1;
        }
        if (!entry_decode(&entries[count], &bytes, end, err))
            return -1;
    }
    return count;
}

uint64_t stat_stamp(const struct stat *info)
{
    const int64_t identity[] = {(int64_t)info->st_ino, info->st_size, info->st_mtim.tv_sec,
                                info->st_mtim.tv_nsec};
    return hash_bytes(identity, sizeof identity, 0) | 1ULL << 63;
}

uint64_t stat_version(const struct stat *info)
{
    return hash_bytes(&info->st_ctim, sizeof info->st_ctim, stat_stamp(info));
}

uint64_t path_hash(const char *path)
{
    return hash_bytes(path, strlen(path), 0);
}

void entry_from_stat(struct entry_head *head, const struct stat *info)
{
    head->mode = info->st_mode & (ACCESSPERMS | S_ISVTX | (S_ISDIR(info->st_mode) ? S_ISGID : 0));
    head->mtime_sec = info->st_mtim.tv_sec;
    head->mtime_nsec = info->st_mtim.tv_nsec;
    head->size = S_ISREG(info->st_mode) ? (uint64_t)info->st_size : 0;
    head->allocated = (uint64_t)info->st_blocks * 512;
    head->version = stat_version(info);
    head->flags &= (uint8_t)~ENTRY_SPARSE;
    /* A file within one block has no hole worth keeping, and may be stored in its inode. */
    if (head->size > 4096 && head->allocated < head->size)
        head->flags |= ENTRY_SPARSE;
}

uint64_t stripe_share(uint64_t size, unsigned stripe, unsigned stripes)
{
    uint64_t turn = (uint64_t)STRIPE_SIZE * stripes, before = (uint64_t)STRIPE_SIZE * stripe;
    uint64_t rest = size % turn > before ? size % turn - before : 0;
    return size / turn * STRIPE_SIZE + (rest < STRIPE_SIZE ? rest : STRIPE_SIZE);
}

/* Comparing an entry with what has its name at the destination, for a verify. */
#include "base/file.h"
#include "worker/infile.h"

#include <string.h>
#include <unistd.h>

static enum outcome compare_content(const struct place *place, const struct entry *entry,
                                    struct error *err)
{
    uint8_t content[SMALL_FILE];
    int fd = openat(place->folder, place->name, O_RDONLY | INFILE_FLAGS);
    if (fd >= 0)
        direct_pass_cache(NULL, fd);
    ssize_t count = fd >= 0 ? read_at(fd, content, entry->head.size, 0) : -1;
    if (count < 0)
        error_set_errno(err, "cannot read it at the destination");
    close_fd(&fd);
    if (count < 0)
        return OUTCOME_FAILED;
    uint64_t checksum = hash_bytes(content, (size_t)count, 0);
    return memcmp(&checksum, entry->data, sizeof checksum) ? OUTCOME_DIFFERS : OUTCOME_SKIPPED;
}

/* A folder takes setgid from its parent, and an export's root or a shared top keeps its mode. */
static bool same_mode(const struct tree *tree, const struct entry *entry, const struct stat *info)
{
    bool keeps_own = !*entry->path && S_ISDIR(info->st_mode) &&
                     (!*tree->path || info->st_mode & (S_ISGID | S_ISVTX));
    return keeps_own || !((entry->head.mode ^ info->st_mode) & (ACCESSPERMS | S_ISVTX));
}

enum outcome verify_judge(const struct tree *tree, const struct place *place,
                          const struct entry *entry, const struct stat *info, struct error *err)
{
    const struct entry_head *head = &entry->head;
    if (head->type == ENTRY_SYMLINK)
        return same_symlink(place, entry->link) ? OUTCOME_SKIPPED : OUTCOME_DIFFERS;
    if (head->type == ENTRY_FOLDER)
        return S_ISDIR(info->st_mode) && same_mode(tree, entry, info) ? OUTCOME_SKIPPED
                                                                      : OUTCOME_DIFFERS;
    if (!S_ISREG(info->st_mode) || (uint64_t)info->st_size != head->size ||
        !same_mode(tree, entry, info))
        return OUTCOME_DIFFERS;
    bool has_checksum = head->data_size == sizeof(uint64_t) && head->size <= SMALL_FILE;
    return has_checksum ? compare_content(place, entry, err) : OUTCOME_COMPARE;
}

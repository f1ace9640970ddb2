#include "worker/attributes.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/magic.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <string.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum {
    FILE_MODE_BITS = ACCESSPERMS | S_ISVTX
};

/* ---- At the source ---- */

/*
 * With an ACL, the group bits of a mode are its mask, not the group's rights. And once the ACL is
 * gone, a user whom it names counts as the group or as others, and a named group as others.
 */
static uint16_t mode_without_acl(uint16_t mode, const uint8_t *acl, size_t size)
{
    unsigned mask = mode >> 3 & 7, group = mask, others = mode & 7;
    struct posix_acl_xattr_entry rule;
    for (size_t at = sizeof(struct posix_acl_xattr_header); at + sizeof rule <= size;
         at += sizeof rule) {
        memcpy(&rule, acl + at, sizeof rule);
        if (rule.e_tag == ACL_USER || rule.e_tag == ACL_GROUP_OBJ)
            group &= rule.e_perm;
        if (rule.e_tag == ACL_USER || rule.e_tag == ACL_GROUP)
            others &= rule.e_perm & mask;
    }
    return (uint16_t)((mode & ~(S_IRWXG | S_IRWXO)) | group << 3 | others);
}

static bool read_acl(int fd, struct entry *entry, struct error *err)
{
    uint8_t acl[XATTR_SIZE_MAX];
    ssize_t size = fgetxattr(fd, ACCESS_ACL, acl, sizeof acl);
    if (size < 0)
        return fail_errno(err, "cannot read its ACL");
    entry->head.mode = mode_without_acl(entry->head.mode, acl, (size_t)size);
    return true;
}

static bool read_xattr(int fd, const char *name, struct entry *entry, struct attributes *attributes,
                       struct error *err)
{
    uint8_t *buffer = attributes->xattrs;
    size_t head = entry->head.xattr_size + strlen(name) + 1 + sizeof(uint32_t);
    errno = ERANGE;
    ssize_t size =
        head < MOST_XATTR_BYTES ? fgetxattr(fd, name, buffer + head, MOST_XATTR_BYTES - head) : -1;
    if (size < 0 && errno == ERANGE) {
        COPY_TEXT(attributes->left_out, name);
        return true;
    }
    if (size < 0) /* ENODATA: it was removed since it was listed */
        return errno == ENODATA || fail_errno(err, "cannot read its attribute %s", name);
    uint32_t stored = (uint32_t)size;
    memcpy(mempcpy(buffer + entry->head.xattr_size, name, strlen(name) + 1), &stored,
           sizeof stored);
    entry->head.xattr_size = (uint32_t)head + stored;
    return true;
}

bool attributes_read(int fd, const struct stat *info, unsigned preserve, struct entry *entry,
                     struct attributes *attributes, struct error *err)
{
    char names[XATTR_LIST_MAX];
    entry->xattrs = attributes->xattrs;
    entry->head.xattr_size = 0;
    if (preserve & (PRESERVE_GROUP | PRESERVE_OWNER))
        xattr_add_owner(entry, attributes->xattrs, info);
    ssize_t length = flistxattr(fd, NULL, 0); /* spares the kernel a buffer where there are none */
    if (length > 0)
        length = flistxattr(fd, names, sizeof names);
    if (length < 0)
        return errno == ENOTSUP || fail_errno(err, "cannot list its attributes");
    for (const char *name = names; name < names + length; name += strlen(name) + 1) {
        bool is_acl = !strcmp(name, ACCESS_ACL) || !strcmp(name, DEFAULT_ACL);
        uint32_t before = entry->head.xattr_size;
        if ((is_acl ? preserve & PRESERVE_ACL : text_starts(name, "user.")) &&
            !read_xattr(fd, name, entry, attributes, err))
            return false;
        if (!is_acl || entry->head.xattr_size > before)
            continue;
        attributes->has_acl = true;
        if (!strcmp(name, ACCESS_ACL) && !read_acl(fd, entry, err))
            return false;
    }
    return true;
}

void attributes_warn(const struct attributes *attributes, const struct entry *entry,
                     struct warnings *warnings)
{
    if (attributes->has_acl)
        warnings_add(warnings, WARNING_ACL_LOST, entry->path,
                     "its ACL is not copied without preserve; the copy's mode gives nobody more "
                     "access than it did");
    if (*attributes->left_out)
        warnings_add(warnings, WARNING_ATTRIBUTES_LOST, entry->path,
                     "the attribute %.60s passes the limit of %d bytes for each file",
                     attributes->left_out, MOST_XATTR_BYTES);
}

/* ---- At the destination ---- */

/* Errors that are about the attribute. Any other is about the disk, and fails the file. */
static bool is_refusal(int number)
{
    return number == ENOTSUP || number == ENOSPC || number == E2BIG || number == ERANGE ||
           number == EINVAL || number == EPERM || number == EACCES;
}

/* Setting one takes write permission, which a file that was there before may not give its owner. */
static bool set_xattr(int fd, const char *name, const uint8_t *value, size_t size)
{
    struct stat info;
    if (!fsetxattr(fd, name, value, size, 0))
        return true;
    if (errno != EACCES || fstat(fd, &info) != 0 || !S_ISREG(info.st_mode))
        return false;
    return !fchmod(fd, (info.st_mode & FILE_MODE_BITS) | S_IWUSR) &&
           !fsetxattr(fd, name, value, size, 0);
}

static bool set_xattrs(int fd, const struct entry *entry, struct warnings *warnings,
                       struct error *err)
{
    const uint8_t *at = entry->xattrs, *end = at + entry->head.xattr_size, *value;
    const char *name;
    bool warned = false;
    for (uint32_t size; xattr_next(&at, end, &name, &value, &size);) {
        if (!text_starts(name, "user.") || set_xattr(fd, name, value, size))
            continue;
        if (!is_refusal(errno))
            return fail_errno(err, "cannot set its attribute %s", name);
        if (!warned)
            warnings_add(warnings, WARNING_ATTRIBUTES_LOST, entry->path,
                         "the destination cannot hold the attribute %.60s: %m", name);
        warned = true;
    }
    return true;
}

static bool set_mtime(int fd, const struct entry_head *head)
{
    const struct timespec times[] = {{0, UTIME_OMIT}, {head->mtime_sec, head->mtime_nsec}};
    return !futimens(fd, times);
}

static const uint8_t *find_xattr(const struct entry *entry, const char *wanted, uint32_t *size)
{
    const uint8_t *at = entry->xattrs, *end = at + entry->head.xattr_size, *value;
    for (const char *name; xattr_next(&at, end, &name, &value, size);)
        if (!strcmp(name, wanted))
            return value;
    return NULL;
}

void attributes_apply_owner(int fd, const char *name, const struct entry *entry, unsigned preserve,
                            struct warnings *warnings)
{
    const int flags = AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW;
    uint32_t size, ids[2];
    const uint8_t *value = preserve ? find_xattr(entry, OWNER_ATTRIBUTE, &size) : NULL;
    if (!value || size != sizeof ids)
        return;
    memcpy(ids, value, sizeof ids);
    if (preserve & PRESERVE_GROUP && fchownat(fd, name, (uid_t)-1, ids[1], flags))
        warnings_add(warnings, WARNING_GROUP_LOST, entry->path,
                     "it cannot be given the group %u, which takes a member of that: %m", ids[1]);
    if (preserve & PRESERVE_OWNER && fchownat(fd, name, ids[0], (gid_t)-1, flags))
        warnings_add(warnings, WARNING_OWNER_LOST, entry->path,
                     "it cannot be given to the user %u, which takes root: %m", ids[0]);
}

/* One that the destination's folder handed down is removed. Returns the mode that is safe now. */
static mode_t set_acl(int fd, const char *name, const struct entry *entry, mode_t mode,
                      struct warnings *warnings)
{
    uint32_t size;
    const uint8_t *acl = find_xattr(entry, name, &size);
    if (!acl)
        fremovexattr(fd, name);
    if (!acl || !fsetxattr(fd, name, acl, size, 0))
        return mode;
    warnings_add(warnings, WARNING_ACL_LOST, entry->path,
                 "the destination cannot hold its ACL: %m");
    return strcmp(name, ACCESS_ACL) ? mode : mode_without_acl((uint16_t)mode, acl, size);
}

bool attributes_apply(int fd, const struct entry *entry, unsigned preserve,
                      struct warnings *warnings, struct error *err)
{
    mode_t mode = entry->head.mode & FILE_MODE_BITS;
    if (!set_xattrs(fd, entry, warnings, err))
        return false;
    attributes_apply_owner(fd, "", entry, preserve, warnings);
    if (preserve & PRESERVE_ACL)
        mode = set_acl(fd, ACCESS_ACL, entry, mode, warnings);
    return (!fchmod(fd, mode) && set_mtime(fd, &entry->head)) ||
           fail_errno(err, "cannot set its mode and time");
}

bool attributes_are_plain(const struct entry *entry, unsigned preserve)
{
    return !preserve && !entry->head.xattr_size && !(entry->head.mode & ~ACCESSPERMS);
}

bool attributes_apply_time(int fd, const struct entry *entry, struct error *err)
{
    return set_mtime(fd, &entry->head) || fail_errno(err, "cannot set its time");
}

/* A folder that we made has no group rights yet, so only one that was there can be shared. */
static bool is_shared_with_group(int fd, mode_t mode)
{
    return (mode & S_IWGRP) && ((mode & S_ISGID) || fgetxattr(fd, ACCESS_ACL, NULL, 0) > 0);
}

static bool is_shared(int fd, mode_t mode)
{
    return is_shared_with_group(fd, mode) || ((mode & S_ISVTX) && (mode & S_IWOTH));
}

static mode_t folder_mode(int fd, mode_t present, const struct entry *entry)
{
    mode_t source = entry->head.mode & (FILE_MODE_BITS | S_ISGID);
    bool with_group = is_shared_with_group(fd, present);
    /* Below the top, a source that is private, or is itself set up for a group, has its way. */
    if (with_group && (source & S_IRWXG) && !(source & S_ISGID))
        return present & (source | ~(mode_t)S_IRWXO);
    return source | (present & S_ISGID);
}

/* The kernel clears setgid for a caller outside the folder's group, and a sandbox may refuse it. */
static bool set_folder_mode(int fd, mode_t mode, const char *path, struct warnings *warnings)
{
    struct stat info;
    if (!(mode & S_ISGID))
        return !fchmod(fd, mode);
    if (fchmod(fd, mode) != 0 && (errno != EPERM || fchmod(fd, mode & ~(mode_t)S_ISGID) != 0))
        return false;
    if (!fstat(fd, &info) && !(info.st_mode & S_ISGID))
        warnings_add(warnings, WARNING_MODE_LOST, path,
                     "the folder's setgid bit cannot be set: the user must be in the "
                     "group %u, and the gateway's unit must not have RestrictSUIDSGID",
                     info.st_gid);
    return true;
}

bool attributes_apply_to_folder(int fd, const struct entry *entry, unsigned preserve,
                                int export_root, struct warnings *warnings, struct error *err)
{
    struct stat info, root;
    if (fstat(fd, &info) != 0 || fstat(export_root, &root) != 0)
        return fail_errno(err, "cannot read its mode");
    if (!set_xattrs(fd, entry, warnings, err))
        return false;
    mode_t present = info.st_mode & ALLPERMS;
    bool is_root = info.st_dev == root.st_dev && info.st_ino == root.st_ino;
    bool stays = is_root || (!*entry->path && is_shared(fd, present));
    mode_t mode = stays ? present : folder_mode(fd, present, entry);
    if (!stays)
        attributes_apply_owner(fd, "", entry, preserve, warnings);
    bool sets_acls = !stays && preserve & PRESERVE_ACL;
    if (sets_acls) {
        mode = (entry->head.mode & (FILE_MODE_BITS | S_ISGID)) | (present & S_ISGID);
        set_acl(fd, DEFAULT_ACL, entry, mode, warnings);
        mode = set_acl(fd, ACCESS_ACL, entry, mode, warnings);
    }
    if ((mode != present || sets_acls) && !set_folder_mode(fd, mode, entry->path, warnings))
        return fail_errno(err, "cannot set its mode");
    return attributes_apply_time(fd, entry, err);
}

bool mode_matches(const struct entry_head *head, const struct stat *copy)
{
    return (head->mode & FILE_MODE_BITS) == (copy->st_mode & FILE_MODE_BITS);
}

bool mtime_matches(const struct entry_head *head, const struct stat *copy, int folder)
{
    if (copy->st_mtim.tv_sec == head->mtime_sec) {
        for (int64_t tick = 1; tick <= 1000000000; tick *= 10)
            if (copy->st_mtim.tv_nsec == head->mtime_nsec / tick * tick)
                return true;
        return false;
    }
    struct statfs system; /* FAT keeps even seconds */
    return copy->st_mtim.tv_sec == (head->mtime_sec & ~1) && !fstatfs(folder, &system) &&
           system.f_type == MSDOS_SUPER_MAGIC;
}

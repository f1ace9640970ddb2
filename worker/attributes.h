/* Reading and setting what a file has besides its content. For I/O threads. */
#pragma once

#include "worker/entry.h"
#include "worker/warnings.h"

/* What was read of a source's extended attributes. */
struct attributes {
    uint8_t xattrs[MOST_XATTR_BYTES];
    bool has_acl;
    char left_out[NAME_MAX + 1]; /* the name of a user attribute that did not fit, or "" */
};

/*
 * Points the entry at the user attributes, and at what `preserve` asks for. If an ACL is not
 * copied, the entry's mode is narrowed until it gives nobody more than the ACL did.
 */
bool attributes_read(int fd, const struct stat *info, unsigned preserve, struct entry *entry,
                     struct attributes *attributes, struct error *err);
/* Counts what attributes_read had to leave behind. */
void attributes_warn(const struct attributes *attributes, const struct entry *entry,
                     struct warnings *warnings);

/*
 * Sets a file's user attributes, mode and mtime. Never sets setuid or setgid. An attribute that
 * the file system cannot hold is a warning.
 */
bool attributes_apply(int fd, const struct entry *entry, unsigned preserve,
                      struct warnings *warnings, struct error *err);
/* Whether a file needs nothing before its mode, and so may be made with it. */
bool attributes_are_plain(const struct entry *entry, unsigned preserve);
/* attributes_apply for such a file, once it has its mode. */
bool attributes_apply_time(int fd, const struct entry *entry, struct error *err);
/* As attributes_apply, for a folder, which keeps setgid. An export's root and shared folders keep
 * their modes.
 */
bool attributes_apply_to_folder(int fd, const struct entry *entry, unsigned preserve,
                                int export_root, struct warnings *warnings, struct error *err);
/* Gives a name in a folder, or with "" an open file, the owner and group that are to be kept. */
void attributes_apply_owner(int fd, const char *name, const struct entry *entry, unsigned preserve,
                            struct warnings *warnings);

/* Whether a file's mode is the one that attributes_apply would set. */
bool mode_matches(const struct entry_head *head, const struct stat *copy);
/* Whether a copy's mtime is the entry's, or that cut to the coarser clock of some file system. */
bool mtime_matches(const struct entry_head *head, const struct stat *copy, int folder);

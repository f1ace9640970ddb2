/* Reading and setting what a file has besides its content. For I/O threads. */
#pragma once

#include "worker/entry.h"

/* Reads the user attributes into `buffer`, and points the entry at them. */
bool xattrs_read(int fd, struct entry *entry, uint8_t buffer[MOST_XATTR_BYTES], struct error *err);
/* Sets user attributes, mode and mtime. Never sets setuid or setgid. */
bool attributes_apply(int fd, const struct entry *entry, struct error *err);
/* Whether a copy's mtime is the entry's, or that cut to the coarser clock of some file system. */
bool mtime_matches(const struct entry_head *head, const struct stat *copy, int folder);

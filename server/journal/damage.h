/*
 * The journal's files, seen from outside SQLite: finding damage, and keeping what is damaged.
 * Private to journal/. For its thread, or before that starts.
 *
 * SQLite reads a missing file as a new database, and a write-ahead log that is cut short or garbled
 * as one that ends there. So the database counts its commits, and the file journal.mark repeats the
 * count after each. The mark may lag; if it leads, commits were lost.
 */
#pragma once

#include "base/status.h"

#include <limits.h>
#include <stdint.h>
#include <sys/stat.h>

/* The count is kept among the tables' versions, where earlier releases ignore it. */
#define READ_COMMITS "SELECT version FROM versions WHERE subject = 'commits'"

struct journal_files {
    const char *folder;
    char database[PATH_MAX], log[PATH_MAX];
    int mark;
    struct stat database_seen, log_seen;
};

/* Examines the journal in `folder`, sets it aside if it is damaged, and opens the mark. */
bool journal_files_prepare(struct journal_files *files, const char *folder, struct error *err);
/* Call once SQLite has opened the files, and whenever it has written them. */
void journal_files_remember(struct journal_files *files);
enum files_state {
    FILES_UNTOUCHED,
    FILES_WRITTEN, /* by another program */
    FILES_GONE     /* removed, emptied or replaced */
};
enum files_state journal_files_compare(const struct journal_files *files);
void journal_files_mark(const struct journal_files *files, int64_t commits);
/* Finds the latest journal that was set aside, and tells why it was. */
bool journal_files_find_set_aside(const struct journal_files *files, struct error *why);

struct sqlite3;
/* Reads every page. Fails with CONFLICT for damage, and with IO if it cannot tell. */
bool database_is_sound(struct sqlite3 *db, struct error *err);

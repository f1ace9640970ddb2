/*
 * Where a sender gets entries and their content: by walking the source, or, on a relay, by
 * following the feed of what is arriving there. For I/O threads.
 */
#pragma once

#include "worker/attributes.h"
#include "worker/records.h"
#include "worker/walk.h"

#include <stdatomic.h>

#define RELAY_POLL_SECONDS 0.001

struct source {
    struct tree tree;
    struct excludes excludes;
    bool follows;
    struct walk *walk;
    struct records feed;
    uint64_t staged_owner; /* of the files that are arriving at a relay */
    bool upstream_failed;  /* the feed ends by saying that it is not all there */
    uint8_t record[LARGEST_ENTRY];
};

bool source_open(struct source *source, const char *state_dir, struct error *err);
void source_close(struct source *source);
/* For one thread at a time. */
enum record_result source_next(struct source *source, struct entry *entry, struct error *err);

/*
 * In each of the next three, `grew` may be NULL. If it is not, a file that has changed but is now
 * longer passes, and sets it: the caller must then find out whether the start has stayed the same.
 *
 * Opens an entry's file or folder. From a walk, the entry is brought up to date and gets its
 * attributes. Returns -1 on failure. If *wait is then above 0, it is worth trying again after that
 * many seconds: the file's times have not settled, or a relay's file is between two names.
 */
int source_open_entry(const struct source *source, struct cursor *cursor, struct entry *entry,
                      struct attributes *attributes, double *wait, atomic_bool *grew,
                      struct error *err);
/* Fails if the file holds more than its size says, as those of procfs do. */
bool source_check_end(const struct source *source, int fd, const struct entry_head *head,
                      atomic_bool *grew, struct error *err);
/*
 * Call after reading. Sets how much of the file may be read. Fails with SOURCE_CHANGED if it is no
 * longer the entry's version, so that what was read must not be used.
 */
bool source_check(const struct source *source, int fd, const struct entry_head *head,
                  uint64_t *available, atomic_bool *grew, struct error *err);

/*
 * The history's files, in state_dir/history. Each holds records of one kind that began in one
 * period, and is only appended to. A record that is torn or damaged is skipped. Any call may hang.
 */
#pragma once

#include "server/history/records.h"

#include <limits.h>

enum {
    BYTES_PER_PORT = 32 << 20
};

struct archive {
    char folder[PATH_MAX];
    double keep; /* seconds */
};

bool archive_append(const struct archive *archive, struct record *record, struct error *err);
/* Visits, oldest first, at least the records that began between the two times. */
bool archive_read(const struct archive *archive, enum record_kind kind, double from, double to,
                  record_fn *visit, void *arg, struct error *err);
/* Removes the files that are too old, and then the oldest until the rest fit `most_bytes`. */
void archive_trim(const struct archive *archive, int64_t most_bytes);

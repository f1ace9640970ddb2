/*
 * A file of entries that is read in order, perhaps while another process still writes it: the
 * feed of a relay, the folders to finish at the end, the hard links to make last. For I/O threads.
 *
 * In a feed, each file's record has a mark that the receiver moves on as the file arrives.
 */
#pragma once

#include "worker/entry.h"

#include <pthread.h>

/* Below these, a mark is the number of verified bytes; with the top bit set, the final stamp. */
#define MARK_ABANDONED (UINT64_MAX >> 1)
#define MARK_COMMITTED(mark) ((mark) > MARK_ABANDONED)

struct records {
    int fd; /* -1 while closed */
    pthread_mutex_t lock;
    uint64_t end;  /* for the writer */
    uint64_t next; /* for the reader */
};

#define RECORDS_CLOSED ((struct records){.fd = -1, .lock = PTHREAD_MUTEX_INITIALIZER})

/* Leaves out the entry's data. NULL is the last record. Returns false with errno. */
bool records_append(struct records *records, const struct entry *entry, uint64_t mark,
                    uint64_t *position);
bool records_set_mark(const struct records *records, uint64_t position, uint64_t mark);
bool records_get_mark(const struct records *records, uint64_t position, uint64_t *mark);

enum record_result {
    RECORD_ENTRY,
    RECORD_NOT_YET,
    RECORD_LAST,
    RECORD_FAILED
};
/* Reads the next record into `buffer`. Sets head.record to its position. */
enum record_result records_next(struct records *records, struct entry *entry, uint64_t *mark,
                                uint8_t buffer[LARGEST_ENTRY], struct error *err);

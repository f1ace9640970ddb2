/* What an attempt could not keep of files that still arrived, counted by kind. Any thread. */
#pragma once

#include "worker/messages/messages.h"

#include <pthread.h>
#include <stdint.h>

enum warning_kind {
    WARNING_ATTRIBUTES_LOST,
    WARNING_ACL_LOST,
    WARNING_MODE_LOST,
    WARNING_GROUP_LOST,
    WARNING_OWNER_LOST,
    WARNING_NOT_DELETED,
    WARNING_SOURCE_GREW,
    WARNING_KINDS
};

/* Also its form in a reply. */
struct warning {
    uint64_t count; /* of files and folders */
    char code[24];
    char detail[224]; /* of the first */
};

struct warnings {
    pthread_mutex_t lock;
    struct warning kinds[WARNING_KINDS];
};

#define WARNINGS_NONE ((struct warnings){.lock = PTHREAD_MUTEX_INITIALIZER})

/* `path` is the entry's. */
void warnings_add(struct warnings *warnings, enum warning_kind kind, const char *path,
                  const char *format, ...) PRINTF(4, 5);
/* Writes as many as fit, and returns their size. */
size_t warnings_encode(struct warnings *warnings, uint8_t *to, size_t room);
/* Takes the other end's totals, which may come out of order. Ignores codes that it does not know.
 */
void warnings_decode(struct warnings *warnings, const uint8_t *from, size_t size);
/* Adds the sums of both ends to `progress`. */
void warnings_sum(struct warnings *one, struct warnings *other, struct progress *progress);

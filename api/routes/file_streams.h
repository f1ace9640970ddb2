/*
 * The bodies of downloads and uploads. An HTTP thread never waits for a disk: it works on the
 * front block while a disk thread works on the back one, and the two are swapped when both are
 * done.
 */
#pragma once

#include "api/http/request.h"
#include "server/files/files.h"

#include <stdatomic.h>

enum {
    BLOCK_BYTES = 256 << 10
};

struct block {
    char *bytes;
    size_t size;
};

/* The first member of a download or an upload. */
struct relay {
    struct job job;
    struct request *request;
    struct block front, back;
    atomic_bool busy; /* while it is set, the disk thread owns the back block and what follows */
    bool failed;
    struct error err;
};

/* Allocates the blocks. Replies with the error itself if it fails. */
bool relay_prepare(struct relay *relay, size_t block_size);
/* Swaps the blocks, runs `work` on a disk thread, and then wakes the request. */
void relay_run(struct relay *relay, void (*work)(struct job *job));
/* Frees the blocks and the structure that starts with the relay. */
void relay_free(struct relay *relay);

/* Replies with a file's bytes, or with the page of a folder that `cursor` and `limit` name. */
void download_start(struct request *request, const struct file_address *address, int64_t limit);

extern const struct upload file_upload;
void upload_finish(struct request *request);

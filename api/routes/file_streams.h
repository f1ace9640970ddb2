/*
 * The bodies of downloads and uploads. An HTTP thread never waits for a disk: it works on the
 * front block while a thread of the export works on the back one, and the two are swapped when
 * both are done.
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

struct relay;
/* Runs on the export's thread. It may outlive the request, and must not touch it. */
typedef bool relay_work(struct relay *relay, struct error *err);

/* The first member of a download or an upload. It lives while its request or its work does. */
struct relay {
    struct export_job job;
    struct request *request;
    const char *export;
    void (*close)(struct job *job); /* on the export's thread, at the end, if `is_open` */
    atomic_int references;
    struct block front, back;

    atomic_bool busy; /* while it is set, what follows and the back block are not the request's */
    bool failed;      /* then the work may still be running, and no more may be started */
    struct error err;
    void (*then)(struct relay *relay);

    relay_work *work; /* this and the rest are the export thread's */
    bool is_open, worked;
    struct error work_err;
};

/* Makes a zeroed structure of `size` bytes the request's state. Replies if it fails. */
void *relay_new(struct request *request, size_t size, void (*close)(struct job *job));
/* Allocates the blocks. Replies with the error itself if it fails. */
bool relay_prepare(struct relay *relay, size_t block_size);
/*
 * Swaps the blocks and runs `work`, the first time with the export's root open. When it has ended
 * or was given up, `then` is called, if there is one, and the request is woken.
 */
void relay_run(struct relay *relay, relay_work *work, void (*then)(struct relay *relay));

/* Replies with a file's bytes, or with the page of a folder that `cursor` and `limit` name. */
void download_start(struct request *request, const struct file_address *address, int64_t limit);

extern const struct upload file_upload;
void upload_finish(struct request *request);

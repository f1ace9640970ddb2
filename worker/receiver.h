/*
 * The receiving end of one attempt at a transfer. Each request is served by a task; all but the
 * table of open files is for I/O threads.
 *
 * Everything is made under a staged name, synced, and renamed. Folders stay open to the gateway's
 * user until the end, when they get their own mode and time.
 */
#pragma once

#include "storage/spool.h"
#include "worker/records.h"
#include "worker/tree.h"
#include "worker/wire.h"

enum {
    MOST_INFILES = 16
};

struct infile;

struct receiver {
    struct stream stream;
    struct tree tree;
    struct spool spool;
    struct records folders; /* to finish at the end */
    struct records feed;    /* for the nodes that this one relays to; closed if there are none */
    bool relays, opened;
    struct task task;
    struct error opening;
    unsigned requests; /* being served */
    struct job_group packers;
    struct infile *files[MOST_INFILES];
};

static inline struct receiver *receiver_of(const struct inbound *request)
{
    return (struct receiver *)request->task.stream;
}

/* receiver.c */
/* Serves the request on an I/O thread. The reply follows. */
void receiver_work(struct receiver *receiver, struct inbound *request, struct job_group *group,
                   void (*work)(struct task *));
/* Tells the nodes downstream of an entry. Returns its position in the feed. */
uint64_t receiver_feed(struct receiver *receiver, const struct entry *entry, uint64_t mark);
void receiver_feed_mark(struct receiver *receiver, uint64_t position, uint64_t mark);
/* What the spool keeps of a file that is in place. */
uint64_t receipt_of(const struct entry *entry, const struct stat *copy);

/* receive_folder.c */
/* Makes a folder and those above it, and sees that we can write in it. */
bool folder_make(const struct receiver *receiver, const char *path, struct error *err);
/* Moves the cursor to where an entry is to be staged, making and noting its folder. */
bool folder_enter(const struct receiver *receiver, struct cursor *cursor, const char *path,
                  struct error *err);
/* Whether the cursor's folder is still where the path leads: it may have been moved away. */
bool folder_in_place(const struct receiver *receiver, const struct cursor *cursor, const char *path,
                     struct error *err);
/* Fails if a folder has the place of a file or a link. */
bool folder_not_in_the_way(const struct place *place, struct error *err);
/* Gives every folder its attributes, and syncs it. */
bool folders_finish(struct receiver *receiver, struct error *err);

/* receive_batch.c */
void offer_work(struct task *task);
void unpack_work(struct task *task);

/* receive_file.c */
/* For the progress thread: before and after the task of a request about a large file. */
void infile_serve(struct receiver *receiver, struct inbound *request);
void infile_served(struct receiver *receiver, struct inbound *request);
void infiles_free(struct receiver *receiver);

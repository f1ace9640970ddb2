/*
 * The sending end of one attempt at a transfer. For the progress thread.
 *
 * Entries are gathered in batches. The receiver says which it wants; small ones then travel packed,
 * and large files chunk by chunk, several at a time. Hard links wait until all else has arrived.
 */
#pragma once

#include "worker/direct.h"
#include "worker/source.h"
#include "worker/wire.h"

enum {
    MOST_OPEN_FILES = 16,
    MOST_FILE_TRIES = 3,
    MOST_FILE_WAITS = 5 /* for its times to settle */
};

struct counts {
    uint64_t files, bytes;
};

struct outfile;

struct sender {
    struct stream stream;
    struct source source;
    struct task task; /* to open the source, and later to count it */
    struct error opening;
    enum {
        SENDER_NEW,
        SENDER_OPENING,
        SENDER_SENDING,
        SENDER_ENDING
    } phase;
    double started_at;

    /* Gathering: while `gathering`, an I/O thread has the source and `carried`. */
    bool gathering, gathered_all, links_allowed;
    struct entry carried; /* read, but left for the next batch */
    bool carries;
    double gather_at;
    uint8_t not_arrived[8192]; /* a bit for each path hash: no hard link may point there */

    struct outfile *waiting, *open[MOST_OPEN_FILES];
    unsigned waiting_count, open_count;
    struct job_group readers, direct_readers;

    struct bucket bucket;
    struct slot *held; /* filled, and waiting for their time */

    struct counts seen, done;
    struct {
        struct walk *walk;
        struct counts counted;
        bool busy, finished, reached_end;
    } census;
    uint64_t skipped, failed, specials, bytes_sent, resent;
    uint64_t bytes_found; /* at the destination, where an earlier attempt must have sent them */
    bool incomplete;      /* a relay could not pass on everything */
    uint64_t bytes_skipped, deleted, differences;
    bool deferred, pruned;
    struct changes changes; /* that the server has not been told of */
    size_t changes_bytes, changes_count;
    struct warnings warnings, receiver_warnings;
    double slot_seconds[WAIT_STAGES], seconds[WAIT_STAGES], seconds_until;
};

static inline struct sender *sender_of(const struct slot *slot)
{
    return (struct sender *)slot->stream;
}

static inline bool sends_ahead(const struct sender *sender)
{
    return sender->source.tree.plan.stripes > 1;
}

/* sender.c */
/* Runs `work` for a slot on an I/O thread. `then` starts with sender_worked. */
void sender_work(struct slot *slot, struct job_group *group, void (*work)(struct task *),
                 void (*then)(struct task *));
/* Each of these two accounts for the step, and releases the slot if the stream is ending. */
bool sender_worked(struct slot *slot);
bool sender_replied(struct slot *slot, const struct frame *reply, const uint8_t *payload);
/* Sends a slot that holds `bytes` of file content, when the rate limits allow. */
void sender_send(struct slot *slot, size_t bytes, slot_reply_fn *replied);
/* Counts an entry that needs nothing more. `bytes` is what is not counted yet. */
void sender_finish(struct sender *sender, const struct entry *entry, enum outcome outcome,
                   uint64_t bytes);
void sender_fail(struct sender *sender, const struct entry *entry, const struct error *err,
                 bool at_source);
/* A mirror sends the entry in its next pass. Nothing is deleted for one that cannot be read. */
void sender_defer(struct sender *sender, struct entry *entry);
bool sender_has_arrived(const struct sender *sender, const char *path);
/* The part of an entry's bytes that is this attempt's to send. */
uint64_t sender_share(const struct sender *sender, const struct entry_head *head);

/* send_changes.c */
void sender_change(struct sender *sender, const char *path, enum change_kind kind);
void sender_flush_changes(struct sender *sender);
/* Uses the slot for the next step of the receiver's search for extras, if one is due. */
bool sender_prune(struct slot *slot);

/* send_batch.c */
void batch_gather(struct slot *slot);

/* send_file.c */
/* Queues a file to be sent chunk by chunk. */
void outfile_add(struct sender *sender, const struct entry *entry);
/* Starts one step of some file. Returns whether it did. */
bool outfiles_step(struct sender *sender);
void outfiles_free(struct sender *sender);

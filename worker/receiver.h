/*
 * The receiving end of one attempt at a transfer. Each request is served by a task; all but the
 * table of open files is for I/O threads.
 *
 * Everything is made under a staged name, synced, and renamed. Folders stay writable for the
 * gateway's user until the end, when they get their own mode and time.
 */
#pragma once

#include "storage/excludes.h"
#include "storage/prune.h"
#include "storage/spool.h"
#include "worker/records.h"
#include "worker/tree.h"
#include "worker/warnings.h"
#include "worker/wire.h"

#include <sys/statvfs.h>

enum {
    MOST_INFILES = 16
};

struct infile;

/* What a dry run would have left free so far, on each file system that it has met. */
struct forecast {
    pthread_mutex_t lock;
    struct free_space {
        dev_t device;
        uint64_t block_size, bytes, inodes;
    } spaces[16];
    size_t count;
};

/* The search for what the destination holds and the source lacks. */
struct extras {
    pthread_mutex_t lock; /* guards the keys and `err` until the search begins */
    uint64_t *keys;       /* a hash of each path of the source */
    size_t count;
    bool source_has_some; /* below its top */
    bool met_fault;       /* while it counted */
    struct excludes excludes;
    struct strings barred;
    enum {
        EXTRAS_UNSOUGHT,
        EXTRAS_COUNTING,
        EXTRAS_NAMING /* and deleting, for a real mirror */
    } phase;
    struct prune *prune;
    int64_t found;
    struct error err; /* the first */
};

struct receiver {
    struct stream stream;
    struct tree tree;
    struct spool spool;
    struct records folders; /* to finish at the end */
    struct records feed;    /* for the nodes that this one relays to; closed if there are none */
    struct warnings warnings;
    struct forecast forecast;
    struct extras extras;
    bool opened;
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
/* The same for an entry whose name is held by something that was not compared with the source. */
void receiver_feed_skipped(struct receiver *receiver, const struct entry *entry);
void receiver_feed_mark(struct receiver *receiver, uint64_t position, uint64_t mark);
/* Fails if the entry would have to go through a link that the transfer does not follow. */
bool receiver_admits(const struct receiver *receiver, const struct entry *entry, struct error *err);
/* Renames a staged file to place->name: DONE, FAILED, or SKIPPED if `keep` finds the name taken. */
enum outcome receiver_publish(const struct receiver *receiver, const struct place *place,
                              const char *staged, struct error *err);
/* What the spool keeps of a file that is in place. */
uint64_t receipt_of(const struct entry *entry, const struct stat *copy);

/* receive_folder.c */
/* Opens the folder at a place with O_PATH. Returns -1 on failure. */
int folder_open(const struct place *place, struct error *err);
/* Fails if a symlink leads the path `asked` to a place where another part of the copy goes. */
bool folder_stands_alone(const struct receiver *receiver, const char *asked,
                         const struct place *place, struct error *err);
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
bool fail_folder_in_the_way(struct error *err);
/* Gives every folder its attributes, and syncs it. */
bool folders_finish(struct receiver *receiver, struct error *err);

/* receive_dry_run.c */
/* The folder that the last entry would have gone in. Start with `known` false. */
struct landing {
    bool known, exists, writable;
    char path[PATH_MAX];
    struct stat info; /* of the folder, or of the nearest above it that exists */
    struct error why_not;
    struct free_space *space;
};
/* Fails as putting the entry in place would. `old` is what has its name now, or NULL. */
bool dry_run_foresee(struct receiver *receiver, struct landing *landing, const struct entry *entry,
                     const struct stat *old, struct error *err);

/* receive_offer.c */
/* Whether the entry is to be sent. FAILED comes with an error. */
enum outcome offer_answer(struct receiver *receiver, struct cursor *cursor, struct landing *landing,
                          const struct entry *entry, struct error *err);
bool same_symlink(const struct place *place, const char *target);

/* receive_verify.c. SKIPPED if they are the same, or DIFFERS, COMPARE or FAILED. */
enum outcome verify_judge(const struct tree *tree, const struct place *place,
                          const struct entry *entry, const struct stat *info, struct error *err);

/* receive_prune.c */
bool extras_init(struct extras *extras, const struct start *start, struct error *err);
void extras_free(struct extras *extras);
/* The source has that path. What has its name at the destination is then judged so. */
void extras_note_source(struct receiver *receiver, const char *path, enum prune_verdict verdict);
void prune_work(struct task *task);

/* receive_staged.c */
/* What the gateway's user may fill. */
uint64_t free_bytes(const struct statvfs *system);
bool fail_no_room(struct error *err, uint64_t needed, uint64_t room);

/* receive_batch.c */
void offer_work(struct task *task);
void unpack_work(struct task *task);

/* receive_file.c */
/* For the progress thread: before and after the task of a request about a large file. */
void infile_serve(struct receiver *receiver, struct inbound *request);
void infile_served(struct receiver *receiver, struct inbound *request);
void infiles_free(struct receiver *receiver);

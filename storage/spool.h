/*
 * What a destination remembers of one unfinished transfer: a folder under STATE_DIR/staging/1,
 * where 1 is the format. Losing any of it only means that more is sent again. Workers fill it and
 * the server clears it away. Any thread that may block, also while it acts as a user.
 *
 *   export    the export's folder; also the file that is locked
 *   user      the name of the user who staged the files, if it was not the gateway
 *   stripe-*  locked by that stripe
 *   owners    a struct staged_owners; the first release wrote none
 *   folders   each folder that was given a staged file, NUL-terminated
 *   receipts  a 64-bit fingerprint of each file that was put in place
 *   claim-*   for a folder that a symlink led to: which of the source's folders went there
 *   damaged-* a file whose write or sync failed, so that its staged data must not be used
 *   others    the worker's own, good for one attempt
 */
#pragma once

#include "base/actor.h"
#include "storage/confine.h"

/* The owners in the names of a transfer's staged files. */
struct staged_owners {
    uint64_t present; /* differs between nodes, which may share a folder */
    uint64_t former;  /* the transfer's id, if the first release has staged files for it; or 0 */
};

struct spool {
    struct staged_owners owners;
    int folder, lock, stripe_lock, folders, receipts; /* -1 while closed */
    uint64_t *earlier;                                /* the receipts of earlier attempts, sorted */
    size_t earlier_count;
};

#define SPOOL_CLOSED                                                                               \
    ((struct spool){.folder = -1, .lock = -1, .stripe_lock = -1, .folders = -1, .receipts = -1})

struct spool_user {
    const char *state_dir;
    uint64_t transfer;
    uint64_t owner;   /* for staged names, unless the spool has one already */
    const char *user; /* who the export is reached as, or "" */
    int stripe;       /* -1 for an attempt that has the whole transfer */
};

/* Stripes share a spool; anything else has it alone. Fails with UNAVAILABLE while it is held. */
bool spool_open(struct spool *spool, const struct spool_user *user, const struct root *root,
                struct error *err);
void spool_close(struct spool *spool);
/* For the worker's own files in it: opens one that is new and empty, or -1; and removes one. */
int spool_create(const struct spool *spool, const char *name);
void spool_remove(const struct spool *spool, const char *name);
/* Opens another's file to read, without the lock; -1 with errno. */
int spool_peek(const char *state_dir, uint64_t transfer, const char *name);
/* The present owner of another's spool. */
bool spool_peek_owner(const char *state_dir, uint64_t transfer, uint64_t *owner);

/* Call before making a staged file in a folder. */
bool spool_note_folder(const struct spool *spool, const char *path, struct error *err);
/* Whether `claimant` is the first, or the same as the first, to ask for `key`. Sets errno. */
bool spool_claim(const struct spool *spool, uint64_t key, uint64_t claimant);
/* `file` is the hash of its path. */
void spool_mark_damaged(const struct spool *spool, uint64_t file);
bool spool_is_damaged(const struct spool *spool, uint64_t file);
void spool_clear_damaged(const struct spool *spool, uint64_t file);
void spool_add_receipts(const struct spool *spool, const uint64_t *receipts, size_t count);
bool spool_load_receipts(struct spool *spool, struct error *err);
bool spool_has_receipt(const struct spool *spool, uint64_t receipt);
/* Removes this node's staged files of the transfer from the export. */
void spool_sweep(const struct spool *spool, const struct root *root);

/*
 * For the server. Removes staged files if `sweep`, and the spool itself if `remove`.
 * False if a worker still holds it.
 */
bool spool_release(const char *state_dir, uint64_t transfer, bool sweep, bool remove);
/* Calls `found` for each spool that nobody has used since the wall time `before`. */
void spools_find_unused(const char *state_dir, double before,
                        void (*found)(void *arg, uint64_t transfer), void *arg);

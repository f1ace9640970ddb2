/*
 * What a destination remembers of one unfinished transfer: a folder under STATE_DIR/staging/1,
 * where 1 is the format. Losing any of it only means that more is sent again. Workers fill it and
 * the server clears it away. Any thread that may block.
 *
 *   export    the export's folder; also the file that is locked
 *   folders   each folder that was given a staged file, NUL-terminated
 *   receipts  a 64-bit fingerprint of each file that was put in place
 *   claim-*   for a folder that a symlink led to: which of the source's folders went there
 *   others    the worker's own, good for one attempt
 */
#pragma once

#include "storage/confine.h"

struct spool {
    uint64_t transfer;
    int folder, lock, folders, receipts; /* -1 while closed */
    uint64_t *earlier;                   /* the receipts of earlier attempts, sorted */
    size_t earlier_count;
};

#define SPOOL_CLOSED ((struct spool){.folder = -1, .lock = -1, .folders = -1, .receipts = -1})

/* Stripes share a spool; anything else has it alone. Fails with BUSY while another holds it. */
bool spool_open(struct spool *spool, const char *state_dir, uint64_t transfer,
                const struct root *root, bool shared, struct error *err);
void spool_close(struct spool *spool);
/* Opens another's file to read, without the lock; -1 with errno. */
int spool_peek(const char *state_dir, uint64_t transfer, const char *name);

/* Call before making a staged file in a folder. */
bool spool_note_folder(const struct spool *spool, const char *path, struct error *err);
/* Whether `claimant` is the first, or the same as the first, to ask for `key`. Sets errno. */
bool spool_claim(const struct spool *spool, uint64_t key, uint64_t claimant);
void spool_add_receipts(const struct spool *spool, const uint64_t *receipts, size_t count);
bool spool_load_receipts(struct spool *spool, struct error *err);
bool spool_has_receipt(const struct spool *spool, uint64_t receipt);
/* Removes the transfer's staged files from the export. */
void spool_sweep(const struct spool *spool, const struct root *root);

/*
 * For the server. Removes staged files if `sweep`, and the spool itself if `remove`.
 * False if a worker still holds it.
 */
bool spool_release(const char *state_dir, uint64_t transfer, bool sweep, bool remove);
/* Releases every spool that nobody has used since the wall time `before`. */
void spools_expire(const char *state_dir, double before);

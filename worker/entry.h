/* One file, folder or link of a transfer, and its encoding in manifests. Pure functions. */
#pragma once

#include "base/status.h"

#include <limits.h>
#include <stdint.h>
#include <sys/stat.h>

enum {
    SMALL_FILE = 64 << 10, /* up to this size, files travel in batches */
    MOST_BATCH = 128,
    MOST_XATTR_BYTES = 96 << 10,
    STRIPE_SIZE = 8 << 20,
};

enum entry_type {
    ENTRY_FILE,
    ENTRY_FOLDER,
    ENTRY_SYMLINK,
    ENTRY_HARDLINK, /* `link` is the path of a file that was sent before */
    /* These two are not copied. `link` is the detail, and `mode` the status. */
    ENTRY_SPECIAL,
    ENTRY_ERROR,
};

enum {
    ENTRY_SPARSE = 1,
    ENTRY_ABSENT = 2,  /* a relay knows of it, but does not hold the source's content */
    ENTRY_COMPARE = 4, /* open the existing file to check it, not a staged one */
    ENTRY_STRIPED = 8, /* each stripe sends its own ranges of it */
    ENTRY_TRIED = 16,  /* the sender only opens it, to see that it could be sent */
};

struct entry_head {
    uint8_t type, flags;
    uint16_t mode;
    uint16_t path_size, link_size; /* with their NULs */
    uint32_t xattr_size, data_size;
    int64_t mtime_sec, mtime_nsec;
    uint64_t size, allocated;
    uint64_t version; /* changes whenever the source does */
    uint64_t stamp;   /* at a relay, the identity of its own copy */
    uint64_t record;  /* at a relay, where the entry is in its feed */
};

/* The pointers lead into the buffer that it was decoded from. */
struct entry {
    struct entry_head head;
    const char *path; /* below the transfer's root; "" is the root itself */
    const char *link;
    const uint8_t *xattrs; /* each: name, NUL, 32-bit size, value */
    const uint8_t *data;
};

/* Attributes besides "user.*", which are sent only for `preserve`. The last holds a uid and a gid.
 */
#define ACCESS_ACL "system.posix_acl_access"
#define DEFAULT_ACL "system.posix_acl_default"
#define OWNER_ATTRIBUTE "psmgate.owner"

enum {
    LARGEST_ENTRY = sizeof(struct entry_head) + 2 * PATH_MAX + MOST_XATTR_BYTES
};

size_t entry_size(const struct entry *entry);
/* Returns entry_size. Without `data`, its room at the end is left as it is. */
size_t entry_encode(const struct entry *entry, uint8_t *to);
/* Trusts nothing: the path must be clean and every length must fit. Moves *at past the entry. */
bool entry_decode(struct entry *entry, const uint8_t **at, const uint8_t *end, struct error *err);
/* Decodes a whole manifest. Returns the number of entries, or -1. */
int entries_decode(struct entry entries[MOST_BATCH], const uint8_t *bytes, size_t size,
                   struct error *err);
/* Steps through encoded attributes. False at their end, or at a malformed one. */
bool xattr_next(const uint8_t **at, const uint8_t *end, const char **name, const uint8_t **value,
                uint32_t *size);
/* Appends an OWNER_ATTRIBUTE to the entry's attributes, which are in `buffer`. */
void xattr_add_owner(struct entry *entry, uint8_t *buffer, const struct stat *info);

/* Sets everything that stat gives. */
void entry_from_stat(struct entry_head *head, const struct stat *info);
uint64_t stat_version(const struct stat *info);
/* Like the version, but a rename or a new link leaves it as it is. The top bit is set. */
uint64_t stat_stamp(const struct stat *info);
uint64_t path_hash(const char *path);
/* The bytes of a file that belong to one stripe: every n-th range of STRIPE_SIZE. */
uint64_t stripe_share(uint64_t size, unsigned stripe, unsigned stripes);

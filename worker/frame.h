/*
 * The frames on a lane. Pure functions.
 *
 * A message is a payload, padded to 8 bytes, followed by its frame header: so the payload keeps
 * the page alignment of its buffer. Every request gets one reply, which also returns its credit.
 * The last `span` bytes of a reply's payload are the receiver's warnings so far.
 */
#pragma once

#include "base/status.h"

#include <stddef.h>
#include <stdint.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "frames are little-endian");

enum {
    FRAME_VERSION = 1
};

enum frame_type {
    FRAME_PING,    /* payload: the ids of the streams that the caller is sending */
    FRAME_PROBE,   /* any payload, unchecked */
    FRAME_OFFER,   /* entries without data; the reply has an outcome for each */
    FRAME_PACK,    /* entries with their data, to put in place; likewise */
    FRAME_OPEN,    /* one large file's entry; the reply's offset is how much of it is staged */
    FRAME_DATA,    /* a chunk */
    FRAME_CHECK,   /* the checksum of a chunk that the receiver may have, without the chunk */
    FRAME_HOLE,    /* a range with no data */
    FRAME_COMMIT,  /* the file is complete */
    FRAME_ABANDON, /* it will not be; offset 1 keeps what is staged */
    FRAME_END,     /* everything was sent; offset 1 if some of it failed */
    FRAME_REPLY,
    FRAME_PRUNE, /* a step of the search for extras; the reply names some, and is SEND until the end
                  */
};

enum outcome {
    OUTCOME_DONE,
    OUTCOME_SEND,    /* wanted; for a CHECK, the chunk differs */
    OUTCOME_COMPARE, /* a file of that size is there: open it with ENTRY_COMPARE */
    OUTCOME_PRESENT, /* this transfer has put it there before */
    OUTCOME_SKIPPED, /* what is there stays, by `existing` */
    OUTCOME_STAGED,  /* the receiver needs none of its content: commit */
    OUTCOME_FAILED,  /* an error follows in the payload */
    OUTCOME_CORRUPT, /* the checksum is wrong: send it again */
    OUTCOME_GONE,    /* the stream has ended; an error follows */
    /* The first release has none of these, which are only for the entries of a batch. */
    OUTCOME_ABSENT,   /* as SEND, and nothing has its name: only for an offer with offset 1 */
    OUTCOME_DIFFERS,  /* for a verify */
    OUTCOME_DEFERRED, /* a mirror must first delete what is in its way */
};

struct frame {
    uint8_t crc; /* CRC-8/MAXIM of the rest of the header */
    uint8_t version;
    uint8_t type;
    uint8_t outcome;   /* of a reply */
    uint16_t slot;     /* the caller's; the reply repeats it */
    uint16_t item;     /* which of the stream's open files */
    uint32_t length;   /* of the payload */
    uint32_t busy_us;  /* of a reply: how long the receiver took */
    uint64_t checksum; /* XXH3 of the payload, seeded with stream, file, offset and span */
    uint64_t stream;
    uint64_t file; /* the hash of its path */
    uint64_t offset, span;
};

enum {
    FRAME_TRAILER = 48, /* on an encrypted lane */
    FRAME_ROOM = 8 + sizeof(struct frame) + FRAME_TRAILER,
    /*
     * A frame with no payload ends here if the rest is zero, as in most replies. That much fits in
     * the cache line of a libpsm2 packet; more takes a second buffer and twice the time.
     */
    SHORT_FRAME = offsetof(struct frame, stream)
};

uint8_t crc8_maxim(const void *bytes, size_t size);
uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);
uint64_t frame_checksum(const struct frame *frame, const void *payload, size_t size);

/* Writes the header behind the payload, and returns the length of the message. */
size_t frame_append(struct frame *frame, uint8_t *message);
/* Of a message of that size, without any trailer. */
size_t frame_header_size(size_t size);
/* Reads and validates a message's header. Does not verify the checksum. */
bool frame_parse(const uint8_t *message, size_t size, struct frame *frame, struct error *err);

/* An error in a payload: its code and its detail, each NUL-terminated. `room` is at least 64. */
size_t error_encode(const struct error *err, uint8_t *payload, size_t room);
/* Returns the bytes that it took. A malformed one reads as BAD_REPLY. */
size_t error_decode(struct error *err, const uint8_t *payload, size_t size);

#include "worker/frame.h"

#include <stdio.h>
#include <string.h>
#include <xxhash.h>
#ifdef HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

_Static_assert(sizeof(struct frame) == 56, "a bare header fits the default inject_size");

/* crc_tables[n][b] is the CRC of the byte b followed by n zeros, so eight bytes go at a time. */
static uint8_t crc_tables[8][256];

__attribute__((constructor)) static void make_crc_tables(void)
{
    for (unsigned byte = 0; byte < 256; byte++) {
        unsigned crc = byte;
        for (unsigned bit = 0; bit < 64; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? 0x8c : 0);
            crc_tables[bit / 8][byte] = (uint8_t)crc;
        }
    }
}

uint8_t crc8_maxim(const void *bytes, size_t size)
{
    const uint8_t *at = bytes;
    uint8_t crc = 0;
    for (; size >= 8; size -= 8, at += 8) {
        uint8_t rest = crc_tables[6][at[1]] ^ crc_tables[5][at[2]] ^ crc_tables[4][at[3]] ^
                       crc_tables[3][at[4]] ^ crc_tables[2][at[5]] ^ crc_tables[1][at[6]] ^
                       crc_tables[0][at[7]];
        crc = crc_tables[7][crc ^ at[0]] ^ rest;
    }
    while (size--)
        crc = crc_tables[0][crc ^ *at++];
    return crc;
}

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, size, seed);
}

uint64_t frame_checksum(const struct frame *frame, const void *payload, size_t size)
{
    const uint64_t bound[] = {frame->stream, frame->file, frame->offset, frame->span,
                              (uint64_t)frame->item << 8 | frame->outcome};
    return hash_bytes(payload, size, hash_bytes(bound, sizeof bound, 0));
}

static size_t padded(size_t length)
{
    return (length + 7) & ~(size_t)7;
}

static size_t header_size(const struct frame *frame)
{
    bool bare = !(frame->length | frame->stream | frame->file | frame->offset | frame->span);
    return bare ? SHORT_FRAME : sizeof *frame;
}

/* Clears the frame's own CRC: a leading zero changes no CRC, and makes the length whole words. */
static uint8_t header_crc(struct frame *frame, size_t size)
{
    frame->crc = 0;
    return crc8_maxim(frame, size);
}

size_t frame_append(struct frame *frame, uint8_t *message)
{
    size_t header = header_size(frame);
    frame->version = FRAME_VERSION;
    frame->crc = header_crc(frame, header);
    memcpy(message + padded(frame->length), frame, header);
    return padded(frame->length) + header;
}

size_t frame_header_size(size_t size)
{
    return size == SHORT_FRAME ? SHORT_FRAME : sizeof(struct frame);
}

bool frame_parse(const uint8_t *message, size_t size, struct frame *frame, struct error *err)
{
    size_t header = frame_header_size(size);
    if (size < header)
        return fail(err, STATUS_LANE_FAILED, "a message is too short to be a frame");
    *frame = (struct frame){0};
    memcpy(frame, message + size - header, header);
    uint8_t stated = frame->crc;
    frame->crc = header_crc(frame, header);
    if (frame->crc != stated)
        return fail(err, STATUS_LANE_FAILED, "a frame's header is corrupt");
    if (frame->version != FRAME_VERSION || frame->type > FRAME_PRUNE ||
        frame->outcome > OUTCOME_GONE || padded(frame->length) + header_size(frame) != size)
        return fail(err, STATUS_LANE_FAILED, "a frame's header is not valid");
    return true;
}

size_t error_encode(const struct error *err, uint8_t *payload, size_t room)
{
    size_t used = (size_t)sprintf((char *)payload, "%s", status_code(err->code)) + 1;
    char *detail = (char *)payload + used;
    /* The cause stands last, so a long detail loses its start. */
    size_t length = strlen(err->detail), cut = length < room - used ? 0 : length + used + 4 - room;
    return used + (size_t)sprintf(detail, "%s%s", cut ? "..." : "", err->detail + cut) + 1;
}

size_t error_decode(struct error *err, const uint8_t *payload, size_t size)
{
    const uint8_t *middle = memchr(payload, 0, size);
    const uint8_t *end =
        middle ? memchr(middle + 1, 0, (size_t)(payload + size - middle - 1)) : NULL;
    if (end)
        error_set(err, status_from_code((const char *)payload), "%s", (const char *)middle + 1);
    else
        error_set(err, STATUS_BAD_REPLY, "a malformed error");
    return end ? (size_t)(end + 1 - payload) : size;
}

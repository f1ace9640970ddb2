/* GIDs and partition keys. Any thread. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    GID_TEXT_SIZE = 46,
    LAST_UNICAST_LID = 0xbfff,
    /* A pkey's low 15 bits name the partition; the top bit is full membership. */
    PARTITION_MASK = 0x7fff,
    DEFAULT_PARTITION = 0x7fff,
};

/* In host order. */
struct gid {
    uint64_t prefix, guid;
};

struct gid gid_from_bytes(const uint8_t bytes[16]);
bool gid_parse(const char *text, struct gid *gid);
void gid_format(struct gid gid, char text[GID_TEXT_SIZE]);
/* Null if the GUID is 0. */
json_t *json_gid(struct gid gid);

static inline bool same_partition(unsigned pkey, unsigned other)
{
    return !((pkey ^ other) & PARTITION_MASK);
}

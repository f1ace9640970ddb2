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

#define LINK_LOCAL_PREFIX UINT64_C(0xfe80000000000000)

/* In host order. */
struct gid {
    uint64_t prefix, guid;
};

struct gid gid_from_bytes(const uint8_t bytes[16]);
bool gid_parse(const char *text, struct gid *gid);
void gid_format(struct gid gid, char text[GID_TEXT_SIZE]);
/* Null if the GUID is 0. */
json_t *json_gid(struct gid gid);

/* The link-local prefix, or none, names a port on any subnet. */
static inline bool gid_on_subnet(struct gid gid, uint64_t prefix)
{
    return !gid.prefix || gid.prefix == LINK_LOCAL_PREFIX || gid.prefix == prefix;
}

static inline bool same_partition(unsigned pkey, unsigned other)
{
    return !((pkey ^ other) & PARTITION_MASK);
}

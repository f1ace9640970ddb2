#include "server/paths/common/gid.h"

#include <arpa/inet.h>
#include <endian.h>
#include <string.h>

struct gid gid_from_bytes(const uint8_t bytes[16])
{
    uint64_t halves[2];
    memcpy(halves, bytes, sizeof halves);
    return (struct gid){be64toh(halves[0]), be64toh(halves[1])};
}

bool gid_parse(const char *text, struct gid *gid)
{
    uint8_t bytes[16];
    if (inet_pton(AF_INET6, text, bytes) != 1)
        return false;
    *gid = gid_from_bytes(bytes);
    return true;
}

void gid_format(struct gid gid, char text[GID_TEXT_SIZE])
{
    uint64_t halves[2] = {htobe64(gid.prefix), htobe64(gid.guid)};
    inet_ntop(AF_INET6, halves, text, GID_TEXT_SIZE);
}

json_t *json_gid(struct gid gid)
{
    char text[GID_TEXT_SIZE];
    gid_format(gid, text);
    return gid.guid ? json_string(text) : json_null();
}

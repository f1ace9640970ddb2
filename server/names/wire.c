#include "server/names/wire.h"

#include <arpa/inet.h>
#include <errno.h>
#include <string.h>
#include <uuid/uuid.h>

enum {
    VERSION = 0,
    STATUS_AT = 4, /* the only field in network order */
    SERVICE_AT = 8,
    ADDRESS_AT = 12,
    LOWEST_PORT = 4096
};

static size_t size_of(const struct wire_message *message)
{
    return message->miss                      ? SERVICE_AT
           : message->operation == WIRE_QUERY ? ADDRESS_AT
                                              : WIRE_LONGEST;
}

enum wire_outcome wire_parse(const uint8_t *bytes, size_t size, struct wire_message *message)
{
    if ((size > 0 && bytes[0] != VERSION) || (size > 1 && bytes[1] > WIRE_REPLY))
        return WIRE_BAD;
    if (size < SERVICE_AT)
        return WIRE_SHORT;
    uint32_t status;
    memcpy(&status, bytes + STATUS_AT, sizeof status);
    *message =
        (struct wire_message){.operation = bytes[1], .miss = bytes[1] == WIRE_REPLY && status};
    size_t whole = size_of(message);
    if (size < whole)
        return WIRE_SHORT;
    if (whole > SERVICE_AT)
        memcpy(&message->service, bytes + SERVICE_AT, sizeof message->service);
    if (whole <= ADDRESS_AT)
        return WIRE_COMPLETE;
    /* Real adds carry bytes of the sender's stack, which must go no further. */
    memcpy(&message->address, bytes + ADDRESS_AT, sizeof message->address);
    return psm_address_clean(&message->address) ? WIRE_COMPLETE : WIRE_BAD;
}

size_t wire_format(const struct wire_message *message, uint8_t bytes[WIRE_LONGEST])
{
    uint32_t status = htonl(message->miss ? (uint32_t)-ENOENT : 0);
    memset(bytes, 0, STATUS_AT);
    bytes[0] = VERSION;
    bytes[1] = (uint8_t)message->operation;
    memcpy(bytes + STATUS_AT, &status, sizeof status);
    memcpy(bytes + SERVICE_AT, &message->service, sizeof message->service);
    memcpy(bytes + ADDRESS_AT, &message->address, sizeof message->address);
    return size_of(message);
}

unsigned wire_port(const char *uuid)
{
    uint16_t words[sizeof(uuid_t) / 2] = {0}, sum = 0;
    uuid_parse(uuid, (unsigned char *)words);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        sum += words[i];
    return sum < LOWEST_PORT ? sum + LOWEST_PORT : sum;
}

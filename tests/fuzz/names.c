/* libfabric's name-server protocol, and the addresses that users register. */
#include "fuzz.h"

#include "server/names/wire.h"

/* What the server's read loop relies on: more bytes never change a verdict, and few are needed. */
static void check_prefixes(const uint8_t *data, size_t size)
{
    enum wire_outcome before = WIRE_SHORT;
    for (size_t length = 0; length <= size && length <= WIRE_LONGEST; length++) {
        struct wire_message message;
        uint8_t *prefix = copy_of(data, length);
        enum wire_outcome outcome = wire_parse(prefix, length, &message);
        require(before == WIRE_SHORT || outcome == before);
        require(length < WIRE_LONGEST || outcome != WIRE_SHORT);
        before = outcome;
        free(prefix);
    }
}

static void check_address(const char *text)
{
    char normal[ADDRESS_SIZE], again[ADDRESS_SIZE];
    struct error err;
    if (!address_normalize(text, normal, &err))
        return;
    require(address_normalize(normal, again, &err) && !strcmp(normal, again));
    json_t *decoded = address_decode(normal);
    require(decoded);
    json_decref(decoded);
}

void fuzz_name_server(const uint8_t *data, size_t size)
{
    struct wire_message message, again;
    uint8_t bytes[WIRE_LONGEST];
    check_prefixes(data, size);
    if (wire_parse(data, size, &message) == WIRE_COMPLETE) {
        require(wire_parse(bytes, wire_format(&message, bytes), &again) == WIRE_COMPLETE);
        require(again.operation == message.operation && again.miss == message.miss &&
                again.service == message.service && again.address.epid == message.address.epid &&
                again.address.rest == message.address.rest);
        require(message.address.rest <= UINT16_MAX); /* none of the sender's stack is kept */
    }
    char *text = text_from(data, size);
    check_address(text);
    free(text);
}

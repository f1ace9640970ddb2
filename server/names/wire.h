/*
 * The messages of libfabric's name-server protocol, version 0: one command a TCP connection.
 * Pure functions; any thread.
 */
#pragma once

#include "server/names/address.h"

enum {
    WIRE_LONGEST = 28
};

enum wire_operation {
    WIRE_ADD,
    WIRE_DELETE,
    WIRE_QUERY,
    WIRE_REPLY
};

struct wire_message {
    enum wire_operation operation;
    bool miss; /* of a reply, which then has no service and no address */
    int32_t service;
    struct psm_address address; /* cleaned; a query has none */
};

enum wire_outcome {
    WIRE_COMPLETE,
    WIRE_SHORT, /* more bytes may complete it */
    WIRE_BAD
};

enum wire_outcome wire_parse(const uint8_t *bytes, size_t size, struct wire_message *message);
/* Returns the size. */
size_t wire_format(const struct wire_message *message, uint8_t bytes[WIRE_LONGEST]);
/* The TCP port that libfabric derives from a valid UUID. */
unsigned wire_port(const char *uuid);

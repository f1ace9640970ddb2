/* The ways to name the far end of a path. Any thread. */
#pragma once

#include "base/status.h"
#include "server/paths/common/gid.h"

enum {
    DESCRIPTION_SIZE = 65 /* of a node description, with its NUL */
};

/* Exactly one of the three is set. A bare GUID is a GID whose prefix is 0. */
struct destination {
    struct gid gid;
    uint16_t lid;
    char name[DESCRIPTION_SIZE];
};

/* Reads a LID, a GUID or a GID. Any other text is a name. */
bool destination_parse(const char *text, struct destination *destination, struct error *err);
/* For a message: "LID 12", "GUID 0x11" or the quoted name. */
const char *destination_text(const struct destination *destination, char *text, size_t size);

/* Node descriptions start with the host's name by custom: "n01 hfi1_0". */
size_t host_length(const char *description);
/* Whether `name` is the description or its host, in any letter case. */
bool description_matches(const char *description, const char *name);

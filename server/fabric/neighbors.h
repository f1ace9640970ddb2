/* The other end of each port's cable, as last learned. Any thread; nothing here waits. */
#pragma once

#include "base/codec.h"

struct neighbor {
    char description[65];
    uint64_t guid; /* of the node; 0 if the neighbor is unknown */
    int port;
};
/* {description, guid, port} */
extern const struct codec neighbor_codec;

/* It stands until the next call, also while the link is down. */
void neighbor_set(const char *unit, int port, const struct neighbor *neighbor);
/* The same for what an earlier run had learned: it replaces nothing that this run has. */
void neighbor_restore(const char *unit, int port, const struct neighbor *neighbor);
/* False, with *neighbor zeroed, if it is unknown. */
bool neighbor_of(const char *unit, int port, struct neighbor *neighbor);
void neighbors_forget(void);

/* Null if it is unknown. */
json_t *neighbor_describe(const struct neighbor *neighbor);
/* An array of all that are known. */
json_t *neighbors_describe(void);
enum {
    NEIGHBOR_NAME_SIZE = 96,
    NEIGHBOR_TEXT_SIZE = 112,
};
/* "leaf0 port 2" */
void neighbor_name(const struct neighbor *neighbor, char text[NEIGHBOR_NAME_SIZE]);
/* " (cabled to leaf0 port 2)", or "" if it is unknown. */
const char *neighbor_text(const struct neighbor *neighbor, char text[NEIGHBOR_TEXT_SIZE]);

/* The fabric addresses of this node and its peers, which each gateway tells on request. Any thread.
 */
#pragma once

#include "base/loop.h"
#include "base/text.h"
#include "server/paths/common/destination.h"

/* An active port. What is unknown is 0 or "". */
struct address_entry {
    char node[NAME_SIZE], unit[NAME_SIZE], description[DESCRIPTION_SIZE];
    uint16_t lid;
    uint8_t lmc;
    struct gid gid;
};

void addresses_start(struct loop *owner);
void addresses_stop(void);

/*
 * Asks a peer, or with NULL all of them, unless it was asked within `max_age` seconds. The
 * callback runs on the loop. A peer that cannot be reached does not make it fail.
 */
void addresses_refresh(const char *node, double max_age, struct callback callback);

/*
 * The port of a node, as last heard, that `from` reaches best: on its subnet, and of its unit's
 * name where there is a choice. With NULL, the node's first. A failure says what was last heard.
 */
bool addresses_of_node(const char *node, const struct address_entry *from,
                       struct address_entry *entry, struct error *err);
/* False, with the cause, if the last call to this peer failed. */
bool addresses_are_current(const char *node, struct error *err);
/* The port with this LID, GID, GUID or description on the subnet `prefix`. */
bool addresses_match(const struct destination *destination, uint64_t prefix,
                     struct address_entry *entry);

/* The two ends of a spec, each written "nodes:export/path" or "nodes:/path". Any thread. */
#pragma once

#include "server/transfers/driver/transfer.h"

/* Of a whole transfer, the end that has a list of nodes has "" as its node. */
struct locations {
    char source_node[NAME_SIZE], destination_node[NAME_SIZE];
    struct export_path source, destination;
    bool broadcast; /* the destination names several nodes */
    bool gathers;   /* the source has the list, and the destination's path holds "{node}" */
    bool
        into_folder; /* the destination ends in a slash, which matters if the source is no folder */
};

/* `nodes` gets the list. The caller frees it, also after a failure. */
bool locations_parse(const struct spec *spec, struct locations *locations, struct strings *nodes,
                     struct error *err);
/* Parses them, checks that they are peers, and lists the transfer's destinations. */
bool locations_accept(struct transfer *transfer, struct locations *locations, struct error *err);
/*
 * The two ends for one node of the list. The destination's path is right only if `source`, the
 * facts of that end, is given or `into_folder` is false. A remove's source is its destination.
 */
bool locations_for(const struct locations *all, const char *node, const struct facts *source,
                   struct locations *one, struct error *err);

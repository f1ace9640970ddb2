/* The source and the destination of a spec, written "nodes:export/path" or "nodes:/path". Any
 * thread. */
#pragma once

#include "server/transfers/driver/transfer.h"

struct locations {
    char source_node[NAME_SIZE];
    struct export_path source, destination;
    bool broadcast;   /* the destination names several nodes */
    bool into_folder; /* it ends in a slash, which matters if the source is no folder */
};

/* `nodes` gets the destination's. The caller frees it, also after a failure. */
bool locations_parse(const struct spec *spec, struct locations *locations, struct strings *nodes,
                     struct error *err);
/* Parses them, checks that they are peers, and lists the transfer's destinations. */
bool locations_accept(struct transfer *transfer, struct locations *locations, struct error *err);
/* Gives a file that goes into a folder its own name there. Later calls do nothing. */
bool locations_complete(struct locations *locations, const struct facts *source, struct error *err);

/* A path group as GET /v1/paths shows it: PSM2's rules applied to a port. Any thread. */
#pragma once

#include "server/fabric/unit.h"
#include "server/paths/addresses.h"
#include "server/paths/cache/table.h"
#include "server/paths/query.h"

struct report {
    const struct path_query *query;
    json_t *warnings; /* an array, which report_json adds to and shares */
    bool simulated;

    struct address_entry from, to;
    int port_number;
    double rate_gbps;
    const struct port *port; /* its sample; NULL only for paths of the SA */

    const struct group *group; /* NULL for derived paths */
    const char *virtual_fabric;
    bool stale;
};

/* Adds the text unless it is there. */
void report_warn(json_t *warnings, const char *format, ...) PRINTF(2, 3);
json_t *report_json(const struct report *report);

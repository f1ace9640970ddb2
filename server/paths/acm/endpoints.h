/*
 * ibacm's endpoints: one for each partition of each port that can ask the SA, with its addresses
 * and counters. For the loop's thread.
 */
#pragma once

#include "server/paths/acm/message.h"
#include "server/paths/cache/source.h"

struct acm_endpoint {
    size_t source_index;
    struct source *source;
    unsigned pkey; /* 0 for the port's default, where paths go by the gateway's own service id */
};

/* The n-th from 0, among those of one port number, or with 0 of all. */
bool endpoint_at(size_t n, int port, struct acm_endpoint *endpoint);
bool endpoint_with_address(const char *address, struct acm_endpoint *endpoint);
/* The one that a path starts from: by its source GID or LID, else on its destination's subnet. */
bool endpoint_for_path(const struct ibv_path_record *path, struct gid destination,
                       struct acm_endpoint *endpoint);
void endpoint_describe(struct acm_endpoint endpoint, struct acm_endpoint_info *info);
/* Its ACM_MAX_COUNTER counters. */
uint64_t *endpoint_counters(struct acm_endpoint endpoint);

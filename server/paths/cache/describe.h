/* The cache as the routes under /v1/subnet show it. For the loop's thread. */
#pragma once

#include "server/paths/cache/source.h"

json_t *describe_cache(const struct settings *settings);
json_t *describe_nodes(void);
json_t *describe_fabrics(void);
/* The name of the virtual fabric that a path of this service id and pkey runs in, or NULL. */
const char *fabric_name(const struct source *source, uint64_t service_id, unsigned pkey);

/* The service ids that scans cover, and the virtual fabric of each. Pure functions; any thread. */
#pragma once

#include "base/settings.h"
#include "server/paths/cache/table.h"

enum {
    MOST_FABRICS = 64,
    NO_FABRIC = -1,
};

/* In the order of the setting `default_fabric`. */
enum default_fabric {
    DEFAULT_FABRIC_NORMAL,
    DEFAULT_FABRIC_NONE,
    DEFAULT_FABRIC_ALL,
};

struct services {
    size_t count;
    struct service {
        uint64_t low, high;
    } ranges[MOST_SERVICES];
};

/* The SA's virtual fabrics whose pkey a port holds. */
struct fabrics {
    size_t count; /* 0 if the SA has none */
    struct fabric_record records[MOST_FABRICS];
    int of_service[MOST_SERVICES]; /* an index into `records`, or NO_FABRIC */
};

bool services_parse(const struct settings *settings, struct services *services, struct error *err);
/* The index of the range that holds the id, or -1. */
int services_find(const struct services *services, uint64_t service_id);
/* The key under which paths are cached for a service id and pkey, of which either may be 0. */
struct group_key services_key(const struct services *services, uint64_t service_id, unsigned pkey);
/* The key for these settings' `service_id` and `pkey`. */
struct group_key services_key_of(const struct services *services, const struct settings *settings);

/* Of two fabrics that a service id matches, whether `fabric` is taken before `other`. */
bool fabric_precedes(const struct fabric_record *fabric, const struct fabric_record *other);

/* What the files of the name service share. */
#pragma once

#include "base/loop.h"
#include "base/settings.h"

#include <stdatomic.h>

/* Both are set before any part starts. The loop owns all state that has no lock of its own. */
extern struct loop *names_loop;
extern const struct settings *names_settings;

/* Seconds that another node has to reply. */
#define ASK_TIMEOUT 2.0

#define NAME_COUNTERS(X)                                                                           \
    X(resolves)                                                                                    \
    X(cache_hits)                                                                                  \
    X(lookups)                                                                                     \
    X(lookup_requests)                                                                             \
    X(not_found)                                                                                   \
    X(lookup_failures)                                                                             \
    X(expired)                                                                                     \
    X(wire_queries)                                                                                \
    X(wire_adds)                                                                                   \
    X(wire_deletes)                                                                                \
    X(wire_refused)

extern struct name_counters {
#define X(name) atomic_llong name;
    NAME_COUNTERS(X)
#undef X
} name_counters;

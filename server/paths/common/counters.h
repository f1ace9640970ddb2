/* The figures of the path cache, for its route and the metrics. Any thread. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#define PATH_COUNTERS(X)                                                                           \
    X(ANSWERS_SA, "answers_sa_total")                                                              \
    X(ANSWERS_DERIVED, "answers_derived_total")                                                    \
    X(ANSWERS_STALE, "answers_stale_total")                                                        \
    X(HITS, "cache_hits_total")                                                                    \
    X(MISSES, "cache_misses_total")                                                                \
    X(SHARED, "queries_shared_total")                                                              \
    X(QUERIES, "sa_queries_total")                                                                 \
    X(RETRIES, "sa_retries_total")                                                                 \
    X(TIMEOUTS, "sa_timeouts_total")                                                               \
    X(BUSY, "sa_busy_total")                                                                       \
    X(BAD_PACKETS, "sa_bad_packets_total")                                                         \
    X(LATE_PACKETS, "sa_late_packets_total")                                                       \
    X(CUT_TABLES, "sa_cut_tables_total")                                                           \
    X(TRAPS, "sa_traps_total")                                                                     \
    X(SUBSCRIPTIONS, "sa_subscriptions_total")                                                     \
    X(SCANS, "scans_total")                                                                        \
    X(SCAN_FAILURES, "scan_failures_total")                                                        \
    X(SOURCE_UP, "source_port_up_total")                                                           \
    X(SOURCE_DOWN, "source_port_down_total")                                                       \
    X(DESTINATION_UP, "destination_up_total")                                                      \
    X(DESTINATION_DOWN, "destination_down_total")                                                  \
    X(PORT_RESCAN, "port_rescan_total")                                                            \
    X(FULL_RESCAN, "full_rescan_total")                                                            \
    X(ACM_REQUESTS, "acm_requests_total")                                                          \
    X(ACM_ERRORS, "acm_errors_total")                                                              \
    X(PUBLICATIONS, "publications_total")                                                          \
    X(NODES, "cached_nodes")                                                                       \
    X(PATHS, "cached_paths")                                                                       \
    X(STALE_PORTS, "stale_ports")                                                                  \
    X(SUBSCRIBED_PORTS, "subscribed_ports")

enum path_counter {
#define X(name, text) COUNTER_##name,
    PATH_COUNTERS(X)
#undef X
};

void counter_add(enum path_counter counter, int64_t amount);
void counter_set(enum path_counter counter, int64_t value);
void counters_describe(json_t *object);

/* How libpsm2 builds, chooses and throttles paths, as pure functions. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MOST_GROUP_PATHS = 8,
    RULE_UNKNOWN = -1,
    /* What libpsm2 takes a first-generation peer's rate to be, when no SA tells it. */
    ASSUMED_PEER_GBPS = 100,
};

/* In the order of the setting `path_resolution`. */
enum path_resolution {
    RESOLUTION_AUTO,
    RESOLUTION_SA,
    RESOLUTION_DERIVED,
};

/* In the order of the setting `path_selection`. */
enum selection {
    SELECT_ADAPTIVE,
    SELECT_STATIC_SRC,
    SELECT_STATIC_DEST,
    SELECT_STATIC_BASE,
};

struct size_range {
    uint32_t low, high;
};

struct errchk {
    int64_t min_ms, max_ms;
    int factor;
};

struct throttle {
    int ipd, divisor;
};

/* Path i of a group joins the two base LIDs + i. */
unsigned rule_path_count(unsigned lmc, enum selection selection);
/*
 * The path of the first data message, where paths from `first_data` up carry data. RULE_UNKNOWN if
 * the context that decides it is.
 */
int rule_start_path(enum selection selection, unsigned count, unsigned first_data, int src_context,
                    int dest_context);

/* Each gives what libpsm2 makes of the text, and returns false if it ignores some of it. */
bool rule_no_lmc_range(const char *text, struct size_range *range);
bool rule_errchk(const char *text, struct errchk *errchk);
/* With path records, libpsm2 goes by their packet lifetime and not by PSM2_ERRCHK_TIMEOUT. */
struct errchk rule_errchk_for_lifetime(unsigned lifetime_code);

/* RULE_UNKNOWN where libpsm2's table has no entry. */
int rule_static_ipd(int own_gbps, int peer_gbps);
/* A path's throttle under table CCA, at the table entry `entry`. */
struct throttle rule_throttle(int static_ipd, struct throttle entry);

/* A path record's codes; 0 for one that is not defined. */
unsigned rule_mtu_bytes(unsigned code);
double rule_rate_gbps(unsigned code);

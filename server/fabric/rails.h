/* What lanes need to know of the units. Any thread; never waits for hardware. */
#pragma once

#include "base/status.h"

#include <sched.h>
#include <stdint.h>

enum {
    MOST_RAILS = 16
};

/* A unit that a psm2/hfi lane can use. */
struct rail {
    int unit;                    /* libpsm2's number: N of hfi1_N */
    uint64_t subnet;             /* its port's GID prefix; 0 if unknown */
    int contexts, free_contexts; /* -1 if unknown */
    double sampled_at;           /* by clock_now */
    cpu_set_t cpus;              /* the cores of its NUMA node; empty if unknown */
};

/*
 * The active hfi1 units whose device node can be opened, by number, narrowed by `hfi_unit` and
 * `multirail`. `why_not_more` says why and what to do. Its code is UNAVAILABLE if a link is down,
 * NOT_FOUND if the host has no hfi1 unit at all, and else NO_TRANSPORT.
 */
size_t fabric_rails(struct rail rails[MOST_RAILS], struct error *why_not_more);
/* Whether some RDMA device is active. The code is UNAVAILABLE if one was, and else NOT_FOUND. */
bool fabric_has_verbs(struct error *why_not);
/* Fails with UNAVAILABLE if the last sample shows the link of that unit down. */
bool fabric_link_holds(int number, struct error *err);
/* Who holds the unit's contexts, as last seen, for a message: "pid 12 (a.out, ann, job 7), ...". */
void fabric_holders_text(int number, char *text, size_t size);
/*
 * Whether a lane should slow down now: `congestion_backoff` covers it, and its unit's port is over
 * a threshold. `unit` is -1 for a lane that is not psm2/hfi.
 */
bool fabric_congested(int unit);

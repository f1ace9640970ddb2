/* What the records of a window of time add up to. Pure functions; any thread. */
#pragma once

#include "server/history/records.h"

enum {
    MOST_DIGEST_POINTS = 480
};

/* What is asked of a node's history. */
struct window {
    double from, to;
    int64_t job;          /* if not 0, only that job's stay is looked for */
    unsigned points;      /* in each series */
    char unit[NAME_SIZE]; /* with `port`, narrows it to one; "" for all */
    int port;
};
extern const struct codec window_codec;

struct point {
    float sums[RATE_COUNT], known[RATE_COUNT], peaks[RATE_COUNT];
};

struct port_digest {
    char unit[NAME_SIZE];
    int port;
    double covered; /* seconds */
    struct episode {
        double seconds, from, to; /* in all; of the first and the last step that had it */
        struct neighbor neighbor; /* at that last step */
    } faults[FAULT_COUNT];
    uint64_t downs, errors[ERROR_COUNTER_COUNT];
    unsigned errors_over;
    double bytes, own_bytes, bytes_beside_own; /* both ways; the last, in the steps with copies */
    float peaks[RATE_COUNT], rate_gbps, expected_gbps, pci_gbps, celsius;
    struct point *points;
};

/* The caller sets `window`, and zeroes the rest. */
struct digest {
    struct window window;
    LIST_OF(port_digest) ports;
    double job_from, job_to; /* 0 if it was not here */
    bool held_contexts;
    bool short_of_memory;
};

record_fn digest_add_step, digest_add_stay;
void digest_free(struct digest *digest);

/* A rate at each point: the sum of the ports' means, or the highest sample. Null in a gap. */
json_t *digest_series(const struct digest *digest, enum port_rate rate, bool peaks);

/* A folder of sysfs counters, and how fast each rises. Any thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MOST_COUNTERS = 1024, /* in one folder */
};

struct counter {
    char name[56];    /* of its file */
    bool known;       /* whether the last reading gave a number */
    bool watched;     /* read at every sample, not only at the full ones */
    bool saturated;   /* it has stopped at its ceiling, so its rate is unknown */
    uint64_t ceiling; /* 0 if it has none */
    uint64_t value;
    uint64_t rise;    /* since the sample before; 0 across a reset */
    double rate;      /* a second; NAN at first and across a reset */
    double rate_at;   /* when the rate was last worked out, 0 if never */
    uint64_t unrated; /* the rise since then */
};

struct counters {
    size_t count;
    struct counter *items; /* by name */
};

/* NULL unless its value is known. hfi1's suffix ",32" need not be given. */
const struct counter *counter_find(const struct counters *counters, const char *name);
/* NAN if unknown. */
double counter_rate(const struct counters *counters, const char *name);
/* Where the file of that name in a port's counters/ stops counting. */
uint64_t counter_ceiling(const char *name);
/* Takes a new reading. A rate is worked out only over `least_span` seconds or more. */
void counter_update(struct counter *counter, uint64_t value, double now, double least_span);

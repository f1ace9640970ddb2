/* What the stored history is made of. A change to a record needs a new version in archive.c. */
#pragma once

#include "server/fabric/neighbors.h"
#include "server/fabric/unit.h"

enum fault {
    FAULT_DOWN,
    FAULT_VANISHED,
    FAULT_RATE,
    FAULT_PCIE,
    FAULT_ERRORS,
    FAULT_CONGESTION,
    FAULT_HEAT,
    FAULT_CONTEXTS,
    FAULT_OWN_COPIES,
    FAULT_BLIND, /* a counter stands at its ceiling */
    FAULT_COUNT
};

/* The start of every record. */
struct span {
    uint64_t checksum; /* of all that follows it */
    double from, to;   /* wall time */
};

/* The samples of one port for a while. Port 0 stands for a unit that has vanished. */
struct step {
    struct span span;
    char unit[NAME_SIZE];
    struct neighbor neighbor;
    int32_t port;
    uint32_t downs, errors[ERROR_COUNTER_COUNT];
    uint32_t errors_over; /* a bit for each counter that rose while over its limit */
    float means[RATE_COUNT], peaks[RATE_COUNT];
    float seconds[FAULT_COUNT];
    float rate_gbps, expected_gbps, pci_gbps, celsius; /* the worst during their faults */
    float own_bytes;                                   /* of psmgate's copies, on the whole node */
};

/* A Slurm job was on this node. A long stay takes many records. */
struct stay {
    struct span span;
    uint32_t job;
    uint32_t held_contexts; /* else only its prolog's mark was seen */
};

_Static_assert(sizeof(struct step) == 352 && sizeof(struct stay) == 32, "the stored format");

enum record_kind {
    RECORD_STEP,
    RECORD_STAY,
    RECORD_KINDS
};

struct record {
    enum record_kind kind;
    union {
        struct span span;
        struct step step;
        struct stay stay;
    };
};

/* `span` is the start of a record of the kind that was asked for. */
typedef void record_fn(void *arg, const struct span *span);

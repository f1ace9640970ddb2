/* A link test's figures, and the judgement of them. For one thread. */
#pragma once

#include "base/codec.h"
#include "base/text.h"
#include "server/fabric/neighbors.h"
#include "server/fabric/rails.h"

/* A unit of a node; or the node itself, with a transport that has none. */
struct tested_rail {
    int unit; /* N of hfi1_N, or -1 */
    char neighbor[NEIGHBOR_NAME_SIZE];
    /* The best with any partner; 0 until it is measured. A slow partner can only lower a figure. */
    double latency_us, send_rate, receive_rate;
};

/* What a node says of itself before it is measured. */
struct readiness {
    bool simulated;
    LIST_OF(tested_rail) rails; /* those of psm2/hfi */
    char why_none[400];
};
extern const struct codec readiness_codec;

struct tested_node {
    const char *name;
    struct readiness readiness;
    bool out;           /* it takes no further part */
    bool to_ask;        /* whether it is ready, before the next round */
    struct error error; /* why it is out, or its last pair's */
};

struct pair {
    unsigned round, from, to; /* the last two index the nodes */
    int from_unit, to_unit;
    float latency_us, rate, reverse_rate;
    enum status code;
    char *detail; /* of a failure */
};

struct results {
    uint64_t id;
    enum test_state {
        TEST_RUNNING,
        TEST_SUCCEEDED,
        TEST_FAILED,
        TEST_CANCELLED
    } state;
    bool all_pairs;
    double slow_below, started_at, ended_at;
    unsigned rounds, rounds_done;
    char transport[64]; /* the only one that counts; "" until it is known */
    struct strings names;
    struct tested_node *nodes; /* one for each name */
    LIST_OF(pair) pairs;
};

/* Takes the pair's `detail`. False if memory is short. */
bool results_add(struct results *results, struct pair pair);
void results_free(struct results *results);

struct typical {
    double latency_us, rate; /* 0 if nothing is measured */
};
struct typical results_typical(const struct results *results);
/* Whether each of the node's rails is measured, and none is slow. */
bool node_is_sound(const struct results *results, const struct tested_node *node,
                   struct typical typical);

json_t *results_summary(const struct results *results);
/* The same with the details, and up to `limit` pairs from `first` on. */
json_t *results_describe(const struct results *results, size_t first, size_t limit);

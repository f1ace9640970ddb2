/* Driving one link test, round by round. For its loop. */
#pragma once

#include "base/loop.h"
#include "server/linktest/results.h"

/* The caller fills in `results` up to its nodes and the next three, and zeroes the rest. */
struct run {
    struct results results;
    struct loop *loop;
    void (*changed)(void *arg); /* after each round, and at the end */
    void *arg;

    struct meeting *meetings; /* one for each node */
    size_t pending;
    unsigned *seats; /* the nodes that were ready at the start */
    size_t seat_count;
    unsigned planned, retests;
};

bool rounds_start(struct run *run, struct error *err);
/* Ends it, unless it has ended. The probes under way end by themselves, within a second. */
void rounds_end(struct run *run, enum test_state state);

/*
 * Between the stand-in for libibumad, preloaded into a gateway, and the mock SA in the test. In the
 * folder $MOCK_SA, the file "ports" is an array of mock_port and "sa" a stream socket.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    MOST_MOCK_PORTS = 4
};

struct mock_port {
    char unit[20];
    bool down, forbidden, reports_taken;
    unsigned lid, lmc, sm_lid, rate;
    uint64_t guid;
    uint16_t pkeys[8];
};

/* Comes before each packet. `lid` is where it goes to or comes from. */
struct mock_frame {
    uint32_t size, lid;
};

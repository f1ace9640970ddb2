/*
 * `wait` and `wake` for a transport that has no way to sleep. One thread waits and any rings.
 * Ringing costs a system call only while the other thread sleeps. All zeros is a fresh one.
 */
#pragma once

#include <stdatomic.h>

struct doorbell {
    atomic_int state;
};

void doorbell_wait(struct doorbell *bell, double seconds);
void doorbell_ring(struct doorbell *bell);

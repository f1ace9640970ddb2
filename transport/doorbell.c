#include "transport/doorbell.h"

#include "base/clock.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    QUIET,
    SLEEPING,
    RUNG
};

void doorbell_wait(struct doorbell *bell, double seconds)
{
    struct timespec timeout = clock_timespec(seconds);
    if (atomic_compare_exchange_strong(&bell->state, &(int){QUIET}, SLEEPING))
        syscall(SYS_futex, &bell->state, FUTEX_WAIT_PRIVATE, SLEEPING, &timeout);
    atomic_exchange(&bell->state, QUIET);
}

void doorbell_ring(struct doorbell *bell)
{
    if (atomic_exchange(&bell->state, RUNG) == SLEEPING)
        syscall(SYS_futex, &bell->state, FUTEX_WAKE_PRIVATE, 1);
}

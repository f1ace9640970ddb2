/* The thread that plays the chip for one context. */
#include "device.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

#define FILES_INTERVAL 0.01 /* between readings of the switches, and writings of the counters */
#define SHORTEST_NAP 20e-6
#define LONGEST_NAP 1e-3

enum {
    STEPS_AT_ONCE = 16 /* before the driver's calls get a turn at the lock */
};

double seconds_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

bool one_in(struct context *context, unsigned count)
{
    return count && rand_r(&context->random) % count == 0;
}

static bool step(struct context *context)
{
    bool worked = receive_step(context);
    worked |= pio_step(context);
    worked |= sdma_step(context);
    return worked;
}

/* Only an arriving packet ends a nap early, since PIO has no doorbell. */
static void nap(const struct context *context, double idle_for)
{
    double seconds = MIN(LONGEST_NAP, SHORTEST_NAP + idle_for / 20);
    ppoll(&(struct pollfd){.fd = context->socket, .events = POLLIN}, 1,
          &(struct timespec){.tv_nsec = (long)(seconds * 1e9)}, NULL);
}

static void *run(void *arg)
{
    struct context *context = arg;
    double worked_at = seconds_now(), files_at = worked_at;
    while (!LOAD(context->stopping)) {
        double now = seconds_now();
        pthread_mutex_lock(&context->lock);
        if (now - files_at > FILES_INTERVAL) {
            unit_read_switches(context);
            unit_write_counters(context);
            files_at = now;
        }
        int steps = 0;
        while (steps < STEPS_AT_ONCE && step(context))
            steps++;
        pthread_mutex_unlock(&context->lock);
        if (steps)
            worked_at = now;
        else
            nap(context, now - worked_at);
    }
    return NULL;
}

bool chip_start(struct context *context)
{
    if (ftruncate(context->memory, sizeof *context->chip) ||
        getrandom(&context->pio.salt, sizeof context->pio.salt, 0) < 0)
        return false;
    struct chip *chip =
        mmap(NULL, sizeof *chip, PROT_READ | PROT_WRITE, MAP_SHARED, context->memory, 0);
    if (chip == MAP_FAILED)
        return false;
    context->chip = chip;
    context->random = (unsigned)context->pio.salt;
    chip->status.device = HFI1_STATUS_INITTED | HFI1_STATUS_CHIP_PRESENT;
    pio_reset(context);
    unit_read_switches(context);

    sigset_t all, before; /* signals are for the program's own threads */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&context->thread, NULL, run, context))
        abort();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_setname_np(context->thread, "adapter");
    return true;
}

void chip_stop(struct context *context)
{
    STORE(context->stopping, true);
    pthread_join(context->thread, NULL);
    while (pio_step(context))
        continue;
    unit_write_counters(context);
    munmap(context->chip, sizeof *context->chip);
}

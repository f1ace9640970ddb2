#include "transport/psm2/naps.h"

#include "base/clock.h"

#include <errno.h>
#include <math.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

#define FIRST_SPIN_SECONDS 1e-3 /* enough for a peer that is ready */
#define SPIN_SECONDS 200e-6
#define LONGEST_NAP_SECONDS 0.1

/* A signal handler can be handed nothing. */
static timer_t timer;
static double began_at;
static volatile sig_atomic_t armed;

static void interrupt_in(double seconds)
{
    timer_settime(timer, 0, &(struct itimerspec){.it_value = clock_timespec(seconds)}, NULL);
}

static void nap(int number)
{
    int kept = errno;
    (void)number;
    if (armed) {
        struct timespec time =
            clock_timespec(fmin((clock_now() - began_at) / 4, LONGEST_NAP_SECONDS));
        nanosleep(&time, NULL);
        interrupt_in(SPIN_SECONDS);
    }
    errno = kept;
}

void naps_begin(void)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN};
    sigset_t signals;
    event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = nap, .sa_flags = SA_RESTART}, NULL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGRTMIN);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    began_at = clock_now();
    armed = timer_create(CLOCK_MONOTONIC, &event, &timer) == 0;
    if (armed)
        interrupt_in(FIRST_SPIN_SECONDS);
}

void naps_end(void)
{
    bool exists = armed;
    armed = false;
    if (exists)
        timer_delete(timer);
}

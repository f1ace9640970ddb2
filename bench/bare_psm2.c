/*
 * libpsm2 with nothing on top, between two processes: what the probes are compared with.
 * `bare_psm2 latency` prints microseconds one way; `bare_psm2 bandwidth` prints bytes a second,
 * with the message size and window of a psm2/shm lane. The environment chooses the device.
 */
#include "base/clock.h"

#include <psm2.h>
#include <psm2_mq.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PINGS = 100000,
    CHUNK = 256 << 10,
    HUGE_PAGE = 2 << 20,
    WINDOW = 4,
    CHUNKS = 8192
};

static psm2_ep_t ep;
static psm2_mq_t mq;
static psm2_epaddr_t peer;
static char (*buffers)[CHUNK];

/* libpsm2's default error handler ends the process, so no result needs checking. */
static void open_and_connect(int channel)
{
    int major = PSM2_VERNO_MAJOR, minor = PSM2_VERNO_MINOR;
    struct psm2_ep_open_opts opts;
    psm2_epid_t epid;
    psm2_error_t outcome;
    if (psm2_init(&major, &minor) != PSM2_OK)
        exit(EXIT_FAILURE);
    psm2_ep_open_opts_get_defaults(&opts);
    psm2_ep_open((psm2_uuid_t){1}, &opts, &ep, &epid);
    psm2_mq_init(ep, PSM2_MQ_ORDERMASK_ALL, NULL, 0, &mq);
    if (write(channel, &epid, sizeof epid) < 0 || read(channel, &epid, sizeof epid) <= 0)
        exit(EXIT_FAILURE);
    psm2_ep_connect(ep, 1, &epid, NULL, &outcome, &peer, 0);
}

static double ping_pong(bool leads, int count)
{
    double start = clock_now();
    for (int i = 0; i < count; i++) {
        psm2_mq_req_t request;
        psm2_mq_irecv(mq, 0, UINT64_MAX, 0, buffers[0], 8, NULL, &request);
        if (leads)
            psm2_mq_send(mq, peer, 0, 0, buffers[1], 8);
        psm2_mq_wait(&request, NULL);
        if (!leads)
            psm2_mq_send(mq, peer, 0, 0, buffers[1], 8);
    }
    return (clock_now() - start) / count / 2 * 1e6;
}

static double stream(bool leads)
{
    psm2_mq_req_t requests[WINDOW];
    double start = clock_now();
    for (int i = 0; i < CHUNKS + WINDOW; i++) {
        psm2_mq_req_t *request = &requests[i % WINDOW];
        if (i >= WINDOW)
            psm2_mq_wait(request, NULL);
        if (i < CHUNKS && leads)
            psm2_mq_isend(mq, peer, 0, 1, buffers[i % WINDOW], CHUNK, NULL, request);
        else if (i < CHUNKS)
            psm2_mq_irecv(mq, 1, UINT64_MAX, 0, buffers[i % WINDOW], CHUNK, NULL, request);
    }
    return (double)CHUNKS * CHUNK / (clock_now() - start);
}

int main(int argc, char **argv)
{
    int channel[2];
    if (argc != 2 || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, channel) != 0) {
        fputs("usage: bare_psm2 latency|bandwidth\n", stderr);
        return 2;
    }
    bool leads = fork() != 0;
    close(channel[!leads]);
    open_and_connect(channel[leads]);
    /* In a huge page, as a lane's are: pinning small ones would more than halve the bandwidth. */
    buffers = aligned_alloc(HUGE_PAGE, HUGE_PAGE);
    if (!buffers)
        return EXIT_FAILURE;
    madvise(buffers, HUGE_PAGE, MADV_HUGEPAGE);
    memset(buffers, 1, HUGE_PAGE);
    ping_pong(leads, PINGS / 10);
    double result = strcmp(argv[1], "latency") ? stream(leads) : ping_pong(leads, PINGS);
    psm2_ep_close(ep, PSM2_EP_CLOSE_GRACEFUL, 0);
    if (leads) {
        wait(NULL);
        printf("%f\n", result);
    }
    return 0;
}

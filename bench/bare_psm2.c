/*
 * libpsm2 with nothing on top, between two processes: what the probes are compared with.
 * `bare_psm2 latency` prints microseconds one way; `bare_psm2 bandwidth CHUNK WINDOW BYTES PAUSE`
 * prints bytes a second, and sleeps for PAUSE microseconds between polls, or spins if that is 0.
 * The environment chooses the device.
 */
#include "base/clock.h"

#include <psm2.h>
#include <psm2_mq.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PINGS = 100000,
    HUGE_PAGE = 2 << 20,
    MOST_WINDOW = 32,
};

static psm2_ep_t ep;
static psm2_mq_t mq;
static psm2_epaddr_t peer;
static char *buffers;
static size_t chunk = 4096, window = 2, chunks, pause_us;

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
        psm2_mq_irecv(mq, 0, UINT64_MAX, 0, buffers, 8, NULL, &request);
        if (leads)
            psm2_mq_send(mq, peer, 0, 0, buffers + 64, 8);
        psm2_mq_wait(&request, NULL);
        if (!leads)
            psm2_mq_send(mq, peer, 0, 0, buffers + 64, 8);
    }
    return (clock_now() - start) / count / 2 * 1e6;
}

static void finish(psm2_mq_req_t *request)
{
    if (!pause_us) {
        psm2_mq_wait(request, NULL);
        return;
    }
    while (psm2_mq_test(request, NULL) != PSM2_OK)
        if (psm2_poll(ep) == PSM2_OK_NO_PROGRESS)
            clock_sleep((double)pause_us / 1e6);
}

static double stream(bool leads)
{
    psm2_mq_req_t requests[MOST_WINDOW];
    double start = clock_now();
    for (size_t i = 0; i < chunks + window; i++) {
        psm2_mq_req_t *request = &requests[i % window];
        char *buffer = buffers + i % window * chunk;
        if (i >= window)
            finish(request);
        if (i < chunks && leads)
            psm2_mq_isend(mq, peer, 0, 1, buffer, (uint32_t)chunk, NULL, request);
        else if (i < chunks)
            psm2_mq_irecv(mq, 1, UINT64_MAX, 0, buffer, (uint32_t)chunk, NULL, request);
    }
    return (double)(chunks * chunk) / (clock_now() - start);
}

static bool read_arguments(int argc, char **argv)
{
    if (argc != 6)
        return argc == 2 && !strcmp(argv[1], "latency");
    chunk = strtoul(argv[2], NULL, 10);
    window = strtoul(argv[3], NULL, 10);
    chunks = chunk ? strtoul(argv[4], NULL, 10) / chunk : 0;
    pause_us = strtoul(argv[5], NULL, 10);
    return !strcmp(argv[1], "bandwidth") && chunks && chunk >= 16 && window &&
           window <= MOST_WINDOW;
}

int main(int argc, char **argv)
{
    int channel[2];
    if (!read_arguments(argc, argv) || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, channel) != 0) {
        fputs("usage: bare_psm2 latency | bandwidth CHUNK WINDOW BYTES PAUSE\n", stderr);
        return 2;
    }
    bool leads = fork() != 0;
    close(channel[!leads]);
    open_and_connect(channel[leads]);
    /* In a huge page, as a lane's are: pinning small ones would more than halve the bandwidth. */
    size_t size = roundup(chunk * window, HUGE_PAGE);
    buffers = aligned_alloc(HUGE_PAGE, size);
    if (!buffers)
        return EXIT_FAILURE;
    madvise(buffers, size, MADV_HUGEPAGE);
    memset(buffers, 1, size);
    ping_pong(leads, chunks ? 10 : PINGS / 10);
    double result = chunks ? stream(leads) : ping_pong(leads, PINGS);
    psm2_ep_close(ep, PSM2_EP_CLOSE_GRACEFUL, 0);
    if (leads) {
        wait(NULL);
        printf("%f\n", result);
    }
    return 0;
}

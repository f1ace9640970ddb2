#include "worker/pace.h"

#include "worker/worker.h"

#include <math.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#define BURST_SECONDS 0.02
#define STEP_SECONDS 0.25
#define LEAST_SHARE (1.0 / 32)
#define LEAST_FULL_RATE 32e6

static _Atomic double *node_paid_until;

/* Under congestion the lane halves its rate at each step, and afterwards doubles it. */
static struct {
    bool congested;
    double share, full_rate;
    double step_at, step_bytes;
    struct bucket bucket;
} lane = {.share = 1};

bool pace_start(struct error *err)
{
    void *page = mmap(NULL, sizeof(double), PROT_READ | PROT_WRITE, MAP_SHARED, WORKER_BUCKET, 0);
    if (page == MAP_FAILED)
        return fail_errno(err, "cannot map the node's rate limit");
    close(WORKER_BUCKET);
    node_paid_until = page;
    return true;
}

void pace_set_congested(bool congested)
{
    lane.congested = congested;
}

bool pace_backing_off(void)
{
    return lane.congested || lane.share < 1;
}

static void adjust_lane(size_t bytes)
{
    double elapsed = worker.now - lane.step_at;
    if (elapsed >= STEP_SECONDS) {
        if (lane.share == 1)
            lane.full_rate = fmax(LEAST_FULL_RATE, lane.step_bytes / elapsed);
        lane.share = lane.congested ? fmax(LEAST_SHARE, lane.share / 2)
                                    : fmin(1, lane.share * exp2(fmin(8, elapsed / STEP_SECONDS)));
        lane.bucket.rate = lane.share < 1 ? lane.share * lane.full_rate : 0;
        lane.step_at = worker.now;
        lane.step_bytes = 0;
    }
    lane.step_bytes += (double)bytes;
}

static double later(double paid_until, double rate, size_t bytes)
{
    return fmax(paid_until, worker.now - BURST_SECONDS) + (double)bytes / rate;
}

static double book(struct bucket *bucket, size_t bytes)
{
    if (bucket->rate == 0)
        return 0;
    bucket->paid_until = later(bucket->paid_until, bucket->rate, bytes);
    return bucket->paid_until;
}

static double book_node(size_t bytes)
{
    double rate = (double)worker.settings->rate_limit;
    if (rate == 0)
        return 0;
    double before = *node_paid_until, after;
    do
        after = later(before, rate, bytes);
    while (!atomic_compare_exchange_weak(node_paid_until, &before, after));
    return after;
}

double pace_book(struct bucket *own, size_t bytes)
{
    adjust_lane(bytes);
    return fmax(book(own, bytes), fmax(book(&lane.bucket, bytes), book_node(bytes)));
}

size_t pace_chunk(const struct bucket *own)
{
    double node = (double)worker.settings->rate_limit;
    double rate = fmin(own->rate ? own->rate : INFINITY, node ? node : INFINITY);
    size_t size = worker.chunk_size;
    while (size > 4096 && (double)size > rate / 8)
        size /= 2;
    return size;
}

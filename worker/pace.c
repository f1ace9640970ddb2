#include "worker/pace.h"

#include "worker/messages/messages.h"

#include <math.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#define BURST_SECONDS 0.02
#define STEP_SECONDS 0.25
#define LEAST_SHARE (1.0 / 32)
#define LEAST_FULL_RATE 32e6

bool pace_start(struct pace *pace, double node_rate, size_t chunk_size, struct error *err)
{
    void *page = mmap(NULL, sizeof(double), PROT_READ | PROT_WRITE, MAP_SHARED, WORKER_BUCKET, 0);
    if (page == MAP_FAILED)
        return fail_errno(err, "cannot map the node's rate limit");
    close(WORKER_BUCKET);
    *pace = (struct pace){
        .share = 1, .node_rate = node_rate, .node_paid_until = page, .chunk_size = chunk_size};
    return true;
}

bool pace_backing_off(const struct pace *pace)
{
    return pace->congested || pace->share < 1;
}

static void adjust_lane(struct pace *pace, size_t bytes, double now)
{
    double elapsed = now - pace->step_at;
    if (elapsed >= STEP_SECONDS) {
        if (pace->share == 1)
            pace->full_rate = fmax(LEAST_FULL_RATE, pace->step_bytes / elapsed);
        pace->share = pace->congested
                          ? fmax(LEAST_SHARE, pace->share / 2)
                          : fmin(1, pace->share * exp2(fmin(8, elapsed / STEP_SECONDS)));
        pace->lane.rate = pace->share < 1 ? pace->share * pace->full_rate : 0;
        pace->step_at = now;
        pace->step_bytes = 0;
    }
    pace->step_bytes += (double)bytes;
}

static double later(double paid_until, double rate, size_t bytes, double now)
{
    return fmax(paid_until, now - BURST_SECONDS) + (double)bytes / rate;
}

static double book(struct bucket *bucket, size_t bytes, double now)
{
    if (bucket->rate == 0)
        return 0;
    bucket->paid_until = later(bucket->paid_until, bucket->rate, bytes, now);
    return bucket->paid_until;
}

static double book_node(const struct pace *pace, size_t bytes, double now)
{
    if (pace->node_rate == 0)
        return 0;
    double before = *pace->node_paid_until, after;
    do
        after = later(before, pace->node_rate, bytes, now);
    while (!atomic_compare_exchange_weak(pace->node_paid_until, &before, after));
    return after;
}

double pace_book(struct pace *pace, struct bucket *own, size_t bytes, double now)
{
    adjust_lane(pace, bytes, now);
    return fmax(book(own, bytes, now),
                fmax(book(&pace->lane, bytes, now), book_node(pace, bytes, now)));
}

size_t pace_chunk(const struct pace *pace, const struct bucket *own)
{
    double rate =
        fmin(own->rate ? own->rate : INFINITY, pace->node_rate ? pace->node_rate : INFINITY);
    size_t size = pace->chunk_size;
    while (size > 4096 && (double)size > rate / 8)
        size /= 2;
    return size;
}

/* How long something has gone without progress. For the progress thread. */
#pragma once

/* Operations of one kind that have begun and not ended. All zeros is a fresh one. */
struct wait {
    unsigned count;
    double since; /* when one last ended, or the first began */
};

static inline void wait_begin(struct wait *wait, double now)
{
    if (!wait->count++)
        wait->since = now;
}

static inline void wait_end(struct wait *wait, double now)
{
    wait->count--;
    wait->since = now;
}

static inline double wait_seconds(const struct wait *wait, double now)
{
    return wait->count ? now - wait->since : 0;
}

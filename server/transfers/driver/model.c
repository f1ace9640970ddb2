#include "server/transfers/driver/model.h"

#define LANE_RATE 1.1e9
#define SLOW_LANE_RATE 125e6 /* gigabit Ethernet */
#define HOP_SECONDS 0.004
#define WORTHWHILE_SECONDS 0.1

/* A tree has fewer hops than a chain, but each of its nodes sends the data twice. */
static double seconds_saved(int64_t size, size_t nodes, double rate)
{
    size_t levels = 0;
    for (size_t reached = 0; reached < nodes; levels++)
        reached = 2 * reached + 2;
    return (double)(nodes - levels) * HOP_SECONDS - (double)size / rate;
}

/* The links' rate is not known, so a gain that is too small to notice must hold on slow ones too.
 */
bool model_prefers_tree(int64_t size, size_t nodes)
{
    return nodes > 2 && (seconds_saved(size, nodes, LANE_RATE) > WORTHWHILE_SECONDS ||
                         seconds_saved(size, nodes, SLOW_LANE_RATE) > 0);
}

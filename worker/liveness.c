/* Judging a lane by its progress: pings must be answered, and bulk data must move. */
#include "worker/wire.h"

#include <math.h>

static double ping_at;

static double ping_interval(void)
{
    return fmin(1, worker.settings->stall_timeout / 4);
}

/*
 * For how long bulk data has stood still although the peer was heard meanwhile. A receive is posted
 * for each message before it is sent, so no disk and no rate limit can hold one up.
 */
static double bulk_stall(enum direction direction)
{
    const struct wait *wait = &wire_bulk(direction)->wait;
    return wire_heard_at() - wait->since > ping_interval() / 2 ? wait_seconds(wait, worker.now) : 0;
}

static void judge(void)
{
    double timeout = worker.settings->stall_timeout;
    if (bulk_stall(OUTWARD) > timeout)
        progress_fail("bulk data is stalled: pings pass, but no chunk has left for stall_timeout");
    if (bulk_stall(INWARD) > timeout)
        progress_fail("bulk data is stalled: pings pass, but no chunk has come for stall_timeout");
    if (wire_silence() > timeout)
        progress_fail("the peer's worker has not answered within stall_timeout");
}

static void ping_replied(struct slot *slot, const struct frame *reply, const uint8_t *payload)
{
    (void)slot, (void)reply, (void)payload;
}

void liveness_turn(void)
{
    judge();
    struct slot *slot = worker.now >= ping_at ? ping_slot() : NULL;
    if (!slot)
        return;
    ping_at = worker.now + ping_interval();
    slot_seal(slot, FRAME_PING, streams_name_senders(slot->payload));
    wire_call(slot, ping_replied);
}

void liveness_ping_soon(void)
{
    ping_at = 0;
}

bool liveness_in_doubt(void)
{
    double longest = fmax(wire_silence(), wait_seconds(&wire_bulk(OUTWARD)->wait, worker.now));
    return longest > worker.settings->stall_timeout / 2;
}

/* A stall is told at half time, so that each end's server knows of it before either ends the lane.
 */
const char *liveness_of_bulk(enum direction direction)
{
    static uint64_t told[DIRECTIONS];
    bool moved = wire_bulk(direction)->delivered != told[direction];
    told[direction] = wire_bulk(direction)->delivered;
    if (bulk_stall(direction) > worker.settings->stall_timeout / 2)
        return "stalled";
    return moved ? "moving" : NULL;
}

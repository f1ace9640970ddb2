/* Judging a lane by its progress: pings must be answered, and bulk data must move. */
#include "worker/wire.h"

#include <math.h>

static double ping_interval(const struct worker *worker)
{
    return fmin(1, worker->settings->stall_timeout / 4);
}

/*
 * For how long bulk data has stood still although the peer was heard meanwhile. A receive is posted
 * for each message before it is sent, so no disk and no rate limit can hold one up.
 */
static double bulk_stall(const struct worker *worker, enum direction direction)
{
    const struct wait *wait = &wire_bulk(worker->wire, direction)->wait;
    return wire_heard_at(worker->wire) - wait->since > ping_interval(worker) / 2
               ? wait_seconds(wait, worker->now)
               : 0;
}

static void judge(struct worker *worker)
{
    double timeout = worker->settings->stall_timeout;
    if (bulk_stall(worker, OUTWARD) > timeout)
        progress_fail(worker,
                      "bulk data is stalled: pings pass, but no chunk has left for stall_timeout");
    if (bulk_stall(worker, INWARD) > timeout)
        progress_fail(worker,
                      "bulk data is stalled: pings pass, but no chunk has come for stall_timeout");
    if (wire_silence(worker->wire) > timeout)
        progress_fail(worker, "the peer's worker has not answered within stall_timeout");
}

static void ping_replied(struct slot *slot, const struct frame *reply, const uint8_t *payload)
{
    (void)slot, (void)reply, (void)payload;
}

void liveness_turn(struct worker *worker)
{
    judge(worker);
    struct slot *slot = worker->now >= worker->ping_at ? ping_slot(worker->wire) : NULL;
    if (!slot)
        return;
    worker->ping_at = worker->now + ping_interval(worker);
    slot_seal(slot, FRAME_PING, streams_name_senders(worker, slot->payload));
    wire_call(slot, ping_replied);
}

void liveness_ping_soon(struct worker *worker)
{
    worker->ping_at = 0;
}

bool liveness_in_doubt(const struct worker *worker)
{
    double longest = fmax(wire_silence(worker->wire),
                          wait_seconds(&wire_bulk(worker->wire, OUTWARD)->wait, worker->now));
    return longest > worker->settings->stall_timeout / 2;
}

/* A stall is told at half time, so that each end's server knows of it before either ends the lane.
 */
const char *liveness_of_bulk(struct worker *worker, enum direction direction)
{
    bool moved = wire_bulk(worker->wire, direction)->delivered != worker->bulk_told[direction];
    worker->bulk_told[direction] = wire_bulk(worker->wire, direction)->delivered;
    if (bulk_stall(worker, direction) > worker->settings->stall_timeout / 2)
        return "stalled";
    return moved ? "moving" : NULL;
}

/*
 * Keeping within max_endpoints. A node at the limit answers BUSY, and the asker then drops its own
 * half-made lane and asks again later. So two nodes never wait for each other's endpoints.
 */
#include "base/clock.h"
#include "base/fields.h"
#include "server/lanes/lane.h"
#include "server/peers/peers.h"

#include <string.h>

#define FIRST_USE_SECONDS 0.5 /* the work that a new lane is for may be on its way */
#define KEEP_OPEN_SECONDS 1.0

/* With a reason, a lane closes without `delay` and without a graceful close. */
static const struct error context_needed = {STATUS_BUSY, "other work needs its context"};

static bool is_idle(const struct lane *lane)
{
    return lane->state == LANE_CONNECTED && !lane->sending && !lane->receiving;
}

static void retire_replied(void *arg, json_t *result, const struct error *err)
{
    struct lane *lane = arg;
    (void)result;
    if (err && err->code == STATUS_BUSY) {
        lane->retiring = lane->gives_way = lane->used = false;
        lane->idle_since = clock_now();
        streams_schedule(lane->owner);
    } else {
        lane_drop(lane, !err && lane->gives_way ? &context_needed : err);
    }
}

/* The peer may have just put work on the lane, so it is asked first. */
static void retire(struct lane *lane, bool needed)
{
    struct lanes *lanes = lane->owner;
    lane->retiring = true;
    peers_call(lane->peer, "lanes.retire",
               json_pack("{so sb sb}", "lane", json_hex(lane->id ^ 1), "needed", needed, "at_once",
                         lane->gives_way),
               lanes->settings->stall_timeout,
               loop_await(lanes->loop, &lane->reply, retire_replied, lane));
}

static void serve_retire(void *context, json_t *args, struct callback callback)
{
    const struct lanes *lanes = context;
    struct lane *lane = lane_find(lanes, hex_at(args, "lane"), text_at(args, "from"));
    if (lane && (!is_idle(lane) || (!lanes->settings->lazy_conn && !bool_at(args, "needed")))) {
        callback_fail(callback, STATUS_BUSY, "the lane is in use");
        return;
    }
    if (lane)
        lane_drop(lane, bool_at(args, "at_once") ? &context_needed : NULL);
    callback_ok(callback, json_object());
}

void capacity_start(struct lanes *lanes)
{
    peers_serve_with("lanes.retire", lanes->loop, serve_retire, lanes);
}

static unsigned capacity_left(const struct lanes *lanes)
{
    int64_t left = lanes->settings->max_endpoints;
    for (const struct lane *lane = lanes->list; lane; lane = lane->next)
        left -= !lane_is_trial(lane);
    return left > 0 ? (unsigned)left : 0;
}

bool capacity_is_coming(const struct lanes *lanes)
{
    for (const struct lane *lane = lanes->list; lane; lane = lane->next)
        if (lane->retiring || (lane->state == LANE_CLOSING && clock_now() < lane->deadline))
            return true;
    return false;
}

struct lane *capacity_idlest(const struct lanes *lanes, int unit)
{
    struct lane *oldest = NULL;
    for (struct lane *lane = lanes->list; lane; lane = lane->next)
        if (is_idle(lane) && (unit == NO_UNIT || lane->unit == unit) &&
            (lane->used || clock_now() - lane->idle_since > FIRST_USE_SECONDS) &&
            (!oldest || lane->idle_since < oldest->idle_since))
            oldest = lane;
    return oldest;
}

void capacity_free_context(struct lanes *lanes, int unit)
{
    for (struct lane *lane = lanes->list; lane; lane = lane->next) {
        bool closing = lane->state == LANE_CLOSING;
        if (lane->unit != unit || !(closing ? clock_now() < lane->deadline : lane->retiring))
            continue;
        if (closing)
            lane_hurry(lane);
        return;
    }
    struct lane *idlest = capacity_idlest(lanes, unit);
    if (idlest) {
        idlest->gives_way = true;
        retire(idlest, true);
    }
}

bool capacity_make(struct lanes *lanes, unsigned count, bool needed, struct error *err)
{
    if (capacity_left(lanes) >= count)
        return true;
    struct lane *idlest = capacity_idlest(lanes, NO_UNIT);
    if (idlest && needed && !capacity_is_coming(lanes))
        retire(idlest, true);
    return fail(err, STATUS_BUSY, "%s has all of its max_endpoints (%ld) in use", peers_self(),
                (long)lanes->settings->max_endpoints);
}

void lane_warm(const char *peer)
{
    struct lanes *lanes = lanes_instance();
    struct error ignored;
    if (capacity_left(lanes) > 1 && !lane_to(lanes, peer, 0) &&
        transports_checked(&lanes->transports) && lanes_admit(NULL, &ignored))
        setup_ask(lanes, peer, 0, NULL);
}

/* Takes the peers in turn, so that those that are down do not keep the others out. */
static void keep_open(struct lanes *lanes)
{
    struct error ignored;
    struct strings peers = {0};
    if (clock_now() < lanes->keep_open_at || lanes->stats.waiting || !capacity_left(lanes) ||
        !transports_checked(&lanes->transports) || !lanes_admit(NULL, &ignored))
        return;
    lanes->keep_open_at = clock_now() + KEEP_OPEN_SECONDS;
    peers_names(&peers, &ignored);
    for (size_t i = 0, tries = capacity_left(lanes); i < peers.count && tries; i++) {
        const char *peer = peers.items[lanes->keep_open_turn++ % peers.count];
        if (!lane_to(lanes, peer, 0)) {
            setup_ask(lanes, peer, 0, NULL);
            tries--;
        }
    }
    strings_free(&peers);
}

static void give_way(struct lane *lane)
{
    lane->gives_way = true;
    retire(lane, true);
}

bool capacity_vacate(struct lanes *lanes)
{
    bool left = false;
    for (struct lane *lane = lanes->list; lane && jobs_hold_node(); lane = lane->next) {
        left |= is_idle(lane) || lane->state == LANE_CLOSING;
        if (is_idle(lane) && !lane->retiring)
            give_way(lane);
    }
    return left;
}

void capacity_tend(struct lanes *lanes)
{
    for (struct lane *lane = lanes->list; lane && jobs_hold_node(); lane = lane->next)
        if (is_idle(lane) && !lane->retiring && clock_now() - lane->idle_since > FIRST_USE_SECONDS)
            give_way(lane);
    if (!lanes->settings->lazy_conn) {
        keep_open(lanes);
        return;
    }
    for (struct lane *lane = lanes->list; lane; lane = lane->next)
        if (is_idle(lane) && !lane->retiring &&
            clock_now() - lane->idle_since > lanes->settings->lane_idle_timeout)
            retire(lane, false);
}

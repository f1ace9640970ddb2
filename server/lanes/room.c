/*
 * Keeping within max_endpoints. Nobody waits for a place while holding one, so two nodes cannot
 * deadlock: a node with no place says BUSY, and the other gives its own up and asks again later.
 */
#include "base/clock.h"
#include "base/fields.h"
#include "server/lanes/lane.h"
#include "server/peers/peers.h"

#include <string.h>

#define FIRST_USE_SECONDS 0.5 /* the work that a new lane is for may be on its way */
#define KEEP_OPEN_SECONDS 1.0

static bool is_idle(const struct lane *lane)
{
    return lane->state == LANE_CONNECTED && !lane->sending && !lane->receiving;
}

static void retire_replied(uint64_t id, json_t *result, const struct error *err)
{
    struct lane *lane = lane_find(id, NULL);
    (void)result;
    if (!lane)
        return;
    if (err && err->code == STATUS_BUSY) {
        lane->retiring = lane->used = false;
        lane->idle_since = clock_now();
        streams_schedule();
    } else {
        lane_drop(lane, err);
    }
}

/* The peer may have just put work on the lane, so it is asked first. */
static void retire(struct lane *lane, bool needed)
{
    lane->retiring = true;
    peers_call(lane->peer, "lanes.retire",
               json_pack("{so sb}", "lane", json_hex(lane->id ^ 1), "needed", needed),
               lanes.settings->stall_timeout, loop_callback(lanes.loop, retire_replied, lane->id));
}

static void serve_retire(json_t *args, struct callback callback)
{
    struct lane *lane = lane_find(hex_at(args, "lane"), text_at(args, "from"));
    if (lane && (!is_idle(lane) || (!lanes.settings->lazy_conn && !bool_at(args, "needed")))) {
        callback_fail(callback, STATUS_BUSY, "the lane is in use");
        return;
    }
    if (lane)
        lane_drop(lane, NULL);
    callback_ok(callback, json_object());
}

void room_start(void)
{
    peers_serve("lanes.retire", lanes.loop, serve_retire);
}

unsigned room_left(void)
{
    int64_t left = lanes.settings->max_endpoints;
    for (const struct lane *lane = lanes.list; lane; lane = lane->next)
        left--;
    return left > 0 ? (unsigned)left : 0;
}

bool room_is_coming(void)
{
    for (const struct lane *lane = lanes.list; lane; lane = lane->next)
        if (lane->retiring || (lane->state == LANE_CLOSING && clock_now() < lane->deadline))
            return true;
    return false;
}

bool room_make(unsigned count, struct error *err)
{
    if (room_left() >= count)
        return true;
    struct lane *oldest = NULL;
    for (struct lane *lane = lanes.list; lane; lane = lane->next)
        if (is_idle(lane) && (lane->used || clock_now() - lane->idle_since > FIRST_USE_SECONDS) &&
            (!oldest || lane->idle_since < oldest->idle_since))
            oldest = lane;
    if (oldest && !room_is_coming())
        retire(oldest, true);
    return fail(err, STATUS_BUSY, "%s has all of its max_endpoints (%ld) in use", peers_self(),
                (long)lanes.settings->max_endpoints);
}

void lane_warm(const char *peer)
{
    struct error ignored;
    if (room_left() > 1 && !lane_to(peer, 0) && kinds_checked() && lanes_welcome(&ignored))
        setup_ask(peer, 0);
}

/* Takes the peers in turn, so that those that are down do not keep the others out. */
static void keep_open(void)
{
    static double next_at;
    static size_t turn;
    struct error ignored;
    struct strings peers = {0};
    if (clock_now() < next_at || lanes.stats.waiting || !room_left() || !kinds_checked() ||
        !lanes_welcome(&ignored))
        return;
    next_at = clock_now() + KEEP_OPEN_SECONDS;
    peers_names(&peers, &ignored);
    for (size_t i = 0, tries = room_left(); i < peers.count && tries; i++) {
        const char *peer = peers.items[turn++ % peers.count];
        if (!lane_to(peer, 0)) {
            setup_ask(peer, 0);
            tries--;
        }
    }
    strings_free(&peers);
}

void room_tend(void)
{
    if (!lanes.settings->lazy_conn) {
        keep_open();
        return;
    }
    for (struct lane *lane = lanes.list; lane; lane = lane->next)
        if (is_idle(lane) && !lane->retiring &&
            clock_now() - lane->idle_since > lanes.settings->lane_idle_timeout)
            retire(lane, false);
}

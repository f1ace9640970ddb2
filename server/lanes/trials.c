/*
 * Moving work back from a lane that has fallen back. A trial is a lane on a better transport that
 * carries nothing, so the work is not disturbed unless it connects. Then both are closed, and the
 * work asks for a lane afresh.
 */
#include "base/clock.h"
#include "server/lanes/lane.h"
#include "server/peers/peers.h"

#include <string.h>

#define SOON_SECONDS 2.0
#define SELDOM_SECONDS 30.0 /* where only an administrator can remove the cause */

static bool has_fallen_back(const struct lane *lane, const char *peer)
{
    return lane->state == LANE_CONNECTED && *lane->agreement.fallback && !lane_is_trial(lane) &&
           !strcmp(lane->peer, peer);
}

const struct lane *trials_fallback_lane(const struct lanes *lanes, const char *peer)
{
    const struct lane *lane = lanes->list;
    while (lane && !has_fallen_back(lane, peer))
        lane = lane->next;
    return lane;
}

void trials_narrow(const struct lanes *lanes, const char *peer, struct offer *offer)
{
    const struct lane *lane = trials_fallback_lane(lanes, peer);
    bool better = lane;
    for (size_t i = 0; i < offer->transports.count; i++) {
        struct offered_transport *entry = &offer->transports.items[i];
        better = better && strcmp(entry->name, lane->agreement.name) != 0;
        if (!better)
            offer_withdraw(entry, &(struct error){STATUS_NO_TRANSPORT, "it is not on trial"});
    }
}

static void postpone(struct lanes *lanes, const char *peer)
{
    for (struct lane *lane = lanes->list; lane; lane = lane->next)
        if (has_fallen_back(lane, peer))
            lane->tried_at = clock_now();
}

void trials_tend(struct lanes *lanes)
{
    struct error ignored;
    if (!transports_checked(&lanes->transports) || !lanes_admit(NULL, &ignored))
        return;
    for (struct lane *lane = lanes->list; lane; lane = lane->next) {
        double pause = lane->agreement.may_return ? SOON_SECONDS : SELDOM_SECONDS;
        if (!has_fallen_back(lane, lane->peer) || !strcmp(lane->peer, peers_self()))
            continue;
        if (lane_to(lanes, lane->peer, TRIAL_RAIL)) {
            postpone(lanes, lane->peer);
        } else if (clock_now() > lane->tried_at + pause) {
            postpone(lanes, lane->peer);
            setup_ask(lanes, lane->peer, TRIAL_RAIL,
                      lane->sending || lane->receiving ? &(struct actor){0} : NULL);
        }
    }
}

void trials_failed(const struct lane *trial)
{
    for (struct lane *lane = trial->owner->list; lane; lane = lane->next) {
        struct agreement *agreement = &lane->agreement;
        if (!has_fallen_back(lane, trial->peer))
            continue;
        agreement->may_return = trial->why.code == STATUS_UNAVAILABLE;
        snprintf(agreement->fallback, sizeof agreement->fallback, "%s: %.300s",
                 trial->agreement.name, trial->why.detail);
    }
}

void trials_passed(struct lane *trial)
{
    struct error why;
    error_set(&why, STATUS_BUSY, "%s works again between %s and %s, and the work moves to it",
              trial->agreement.transport, peers_self(), trial->peer);
    for (struct lane *lane = trial->owner->list; lane; lane = lane->next)
        if (has_fallen_back(lane, trial->peer) &&
            strcmp(lane->agreement.name, trial->agreement.name))
            lane_close(lane, &why, NO_CALLBACK);
    lane_close(trial, &why, NO_CALLBACK);
}

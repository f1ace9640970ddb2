/*
 * Remembering for a short while what could not open or connect to a peer, so that the next lane
 * tries another unit, and then a lesser transport.
 */
#include "base/clock.h"
#include "server/lanes/lane.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

#define MEMORY_SECONDS 10.0 /* beyond the time that one more set-up may take */

/* One for each peer and transport. */
struct setback {
    char peer[NAME_SIZE];
    char transport[TRANSPORT_NAME_SIZE];
    uint64_t suspects; /* a bit for each of our units on which a lane has failed */
    unsigned failures; /* of lanes that we asked for */
    bool set_aside;    /* every unit has had its try */
    uint64_t lane;     /* the last to fail, and why */
    struct error why;
    double until;
    struct setback *next;
};

#define FOR_EACH_SETBACK(lanes, name)                                                              \
    for (struct setback *setback = (lanes)->setbacks; setback; setback = setback->next)            \
        if (!strcmp(setback->peer, name))

static uint64_t bit_of(int unit)
{
    return unit == NO_UNIT ? 0 : UINT64_C(1) << unit % 64;
}

static struct setback *find(const struct lane *lane)
{
    FOR_EACH_SETBACK(lane->owner, lane->peer) {
        if (!strcmp(setback->transport, lane->agreement.name))
            return setback;
    }
    return NULL;
}

static struct setback *find_or_add(const struct lane *lane)
{
    struct setback *setback = find(lane);
    if (setback)
        return setback;
    setback = calloc(1, sizeof *setback);
    if (!setback)
        return NULL;
    COPY_TEXT(setback->peer, lane->peer);
    COPY_TEXT(setback->transport, lane->agreement.name);
    LL_APPEND(lane->owner->setbacks, setback);
    return setback;
}

static bool has_working_twin(const struct lane *lane)
{
    for (const struct lane *other = lane->owner->list; other; other = other->next)
        if (other->state == LANE_CONNECTED && !strcmp(other->peer, lane->peer) &&
            !strcmp(other->agreement.name, lane->agreement.name))
            return true;
    return false;
}

static void keep_in_mind(struct lanes *lanes, const char *peer)
{
    double set_up = lanes->settings->conn_timeout + lanes->settings->stall_timeout;
    FOR_EACH_SETBACK(lanes, peer) {
        setback->until = clock_now() + set_up + MEMORY_SECONDS;
    }
}

bool setbacks_note(const struct lane *lane)
{
    struct setback *setback = find_or_add(lane);
    if (!setback)
        return false;
    setback->suspects |= bit_of(lane->unit);
    setback->lane = lane->id;
    setback->why = lane->why;
    keep_in_mind(lane->owner, lane->peer);
    if (has_working_twin(lane))
        return false;
    if (lane_is_ours(lane) && !lane_is_trial(lane))
        setback->set_aside = ++setback->failures >= lane->unit_choices;
    return true;
}

static void give_another_try(struct setback *setback)
{
    setback->failures = 0;
    setback->set_aside = false;
}

void setbacks_note_success(const struct lane *lane)
{
    struct setback *setback = find(lane);
    if (!setback)
        return;
    setback->suspects &= ~bit_of(lane->unit);
    give_another_try(setback);
}

void setbacks_forgive(struct lanes *lanes, const char *peer)
{
    FOR_EACH_SETBACK(lanes, peer) {
        give_another_try(setback);
    }
}

bool setbacks_suspect(const struct lanes *lanes, const char *peer, int unit)
{
    FOR_EACH_SETBACK(lanes, peer) {
        if (setback->suspects & bit_of(unit))
            return true;
    }
    return false;
}

void setbacks_withdraw(const struct lanes *lanes, const char *peer, struct offer *offer)
{
    FOR_EACH_SETBACK(lanes, peer) {
        struct offered_transport *entry = offer_find(offer, setback->transport);
        if (setback->set_aside && entry && entry->available)
            offer_withdraw(entry, &setback->why);
    }
}

const struct error *setbacks_cause(const struct lanes *lanes, const char *peer)
{
    const struct error *cause = NULL;
    FOR_EACH_SETBACK(lanes, peer) {
        if (setback->set_aside && setback->why.code == STATUS_UNAVAILABLE)
            return &setback->why;
        if (setback->set_aside && !cause)
            cause = &setback->why;
    }
    return cause;
}

const struct error *setbacks_of_lane(const struct lanes *lanes, const char *peer, uint64_t id)
{
    FOR_EACH_SETBACK(lanes, peer) {
        if (setback->lane == id)
            return &setback->why;
    }
    return NULL;
}

void setbacks_expire(struct lanes *lanes, double now)
{
    for (struct setback **place = &lanes->setbacks, *setback; (setback = *place);) {
        if (setback->until > now) {
            place = &setback->next;
        } else {
            *place = setback->next;
            free(setback);
        }
    }
}

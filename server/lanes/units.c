/* Choosing the two units of a psm2/hfi lane, and finding it a context. */
#include "base/clock.h"
#include "server/fabric/rails.h"
#include "server/lanes/lane.h"
#include "server/peers/peers.h"

#include <limits.h>
#include <string.h>

/* The sample, corrected by the contexts that lanes have taken and given back since. */
static int free_contexts(const struct lanes *lanes, const struct rail *rail)
{
    int count = rail->free_contexts;
    if (count < 0)
        return INT_MAX;
    for (const struct lane *lane = lanes->list; lane; lane = lane->next)
        count -= lane->unit == rail->unit && lane->opened_at > rail->sampled_at;
    for (size_t i = 0; i < COUNT_OF(lanes->released); i++) {
        const struct released_context *context = &lanes->released[i];
        count += context->unit == rail->unit && context->opened_at <= rail->sampled_at &&
                 context->closed_at > rail->sampled_at;
    }
    return count;
}

void units_release(const struct lane *lane)
{
    struct lanes *lanes = lane->owner;
    if (lane->unit != NO_UNIT)
        lanes->released[lanes->released_count++ % COUNT_OF(lanes->released)] =
            (struct released_context){lane->unit, lane->opened_at, clock_now()};
}

static enum contexts contexts_of(const struct lanes *lanes, const struct rail *rail)
{
    if (free_contexts(lanes, rail) > 0)
        return CONTEXTS_FREE;
    return capacity_idlest(lanes, rail->unit) ? CONTEXTS_IDLE : CONTEXTS_BUSY;
}

/*
 * Units take turns. After a failure the start is random, since two ends that both take turns could
 * meet in the same bad pairs for ever.
 */
static size_t first_in_turn(const struct lanes *lanes, const char *peer, const struct rail *rails,
                            size_t count)
{
    size_t first = 0;
    for (size_t i = 0; i < count; i++)
        if (setbacks_suspect(lanes, peer, rails[i].unit))
            return random_u64() % count;
    while (first < count && rails[first].unit < lanes->next_unit)
        first++;
    return first;
}

bool units_offer(const struct lanes *lanes, const char *peer, struct offer *offer,
                 struct error *err)
{
    struct rail rails[MOST_RAILS];
    struct error why;
    struct offered_transport *hfi = offer_find(offer, TRANSPORT_HFI);
    if (!hfi || !hfi->available)
        return true;
    size_t count = fabric_rails(rails, &why), first = first_in_turn(lanes, peer, rails, count);
    if (!count)
        offer_withdraw(hfi, &why);
    else if (why.code == STATUS_UNAVAILABLE)
        COPY_TEXT(offer->link_down, why.detail);
    for (size_t i = 0; i < count; i++) {
        const struct rail *rail = &rails[(first + i) % count];
        struct offered_unit *unit = LIST_APPEND(offer->units);
        if (!unit)
            return fail_memory(err);
        *unit = (struct offered_unit){rail->unit, rail->subnet, contexts_of(lanes, rail),
                                      setbacks_suspect(lanes, peer, rail->unit)};
    }
    return true;
}

/* Lower is better: a free context counts most, then no recent failure, then an unshared unit. */
static int cost_of(const struct lanes *lanes, const char *peer, const struct offered_unit *our,
                   const struct offered_unit *their)
{
    bool ours_taken = false, theirs_taken = false;
    for (const struct lane *other = lanes->list; other; other = other->next) {
        if (other->state == LANE_CLOSING || other->unit == NO_UNIT || strcmp(other->peer, peer))
            continue;
        ours_taken |= other->unit == our->unit;
        theirs_taken |= other->peer_unit == their->unit;
    }
    return 100 * (int)(our->contexts + their->contexts) + 10 * (our->suspect + their->suspect) +
           ours_taken + theirs_taken;
}

struct unit_pair units_choose(const struct lanes *lanes, const char *peer, const struct offer *ours,
                              const struct offer *theirs)
{
    static const struct offered_unit unknown = {.unit = NO_UNIT};
    size_t their_count = theirs ? theirs->units.count : 0;
    struct unit_pair best = {unknown, unknown};
    int lowest = INT_MAX;
    for (size_t i = 0; i < ours->units.count; i++) {
        for (size_t k = 0; k < their_count || !k; k++) {
            const struct offered_unit *our = &ours->units.items[i];
            const struct offered_unit *their = their_count ? &theirs->units.items[k] : &unknown;
            int cost = cost_of(lanes, peer, our, their);
            if (units_meet(our, their) && cost < lowest) {
                best = (struct unit_pair){*our, *their};
                lowest = cost;
            }
        }
    }
    return best;
}

static bool find_rail(int unit, struct rail *found, struct error *err)
{
    struct rail rails[MOST_RAILS];
    size_t count = fabric_rails(rails, err);
    for (size_t i = 0; i < count; i++) {
        *found = rails[i];
        if (found->unit == unit)
            return true;
    }
    return fail(err, STATUS_LANE_FAILED, "%s can no longer use hfi1_%d", peers_self(), unit);
}

static void name_holders(const struct lane *lane, int unit, char *text, size_t size)
{
    char others[256] = "";
    struct rail rail;
    struct error ignored;
    int own = 0;
    *text = '\0';
    for (const struct lane *other = lane->owner->list; other; other = other->next) {
        if (other == lane || other->unit != unit)
            continue;
        size_t used = strlen(text);
        snprintf(text + used, size - used, "%s%s", own++ ? ", " : "its own lane to ", other->peer);
    }
    if (own && find_rail(unit, &rail, &ignored) && own == rail.contexts)
        return;
    fabric_holders_text(unit, others, sizeof others);
    size_t used = strlen(text);
    snprintf(text + used, size - used, "%s%s", own ? "; in all: " : "", others);
}

bool units_fail_full(const struct lane *lane, int unit, struct error *err)
{
    char holders[400];
    if (lane->needed)
        capacity_free_context(lane->owner, unit);
    name_holders(lane, unit, holders, sizeof holders);
    return fail(err, STATUS_BUSY, "%s has no free context on hfi1_%d; held by: %s", peers_self(),
                unit, holders);
}

bool units_take(struct lane *lane, int unit, struct error *err)
{
    struct rail rail;
    if (!find_rail(unit, &rail, err))
        return false;
    if (free_contexts(lane->owner, &rail) <= 0)
        return units_fail_full(lane, unit, err);
    lane->owner->next_unit = unit + 1;
    lane->unit = unit;
    lane->near = rail.cpus;
    return true;
}

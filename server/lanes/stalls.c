#include "server/lanes/stalls.h"

#include "base/clock.h"
#include "base/fields.h"

#include <string.h>

static void forget(struct stalls *stalls, size_t index)
{
    struct stall *gone = &stalls->list[index];
    memmove(gone, gone + 1, (--stalls->count - index) * sizeof *gone);
}

static void note(struct stalls *stalls, const char *peer, int unit, bool outgoing,
                 const char *state)
{
    if (!*state)
        return;
    for (size_t i = stalls->count; i--;) {
        const struct stall *known = &stalls->list[i];
        if (!strcmp(known->peer, peer) && known->unit == unit && known->outgoing == outgoing)
            forget(stalls, i);
    }
    if (!strcmp(state, "stalled")) {
        if (stalls->count == MOST_STALLS)
            forget(stalls, 0);
        struct stall *stall = &stalls->list[stalls->count++];
        *stall = (struct stall){.unit = unit, .outgoing = outgoing, .seen_at = clock_wall()};
        COPY_TEXT(stall->peer, peer);
    }
}

void stalls_note(struct stalls *stalls, const char *peer, int unit, const json_t *status)
{
    note(stalls, peer, unit, true, text_at(status, "bulk_out"));
    note(stalls, peer, unit, false, text_at(status, "bulk_in"));
}

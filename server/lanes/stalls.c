#include "server/lanes/stalls.h"

#include "base/clock.h"
#include "base/fields.h"

#include <pthread.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stall known[MOST_STALLS]; /* oldest first */
static size_t count;

static void forget(size_t index)
{
    memmove(&known[index], &known[index + 1], (--count - index) * sizeof *known);
}

static void note(const char *peer, int unit, bool outgoing, const char *state)
{
    if (!*state)
        return;
    pthread_mutex_lock(&lock);
    for (size_t i = count; i--;)
        if (!strcmp(known[i].peer, peer) && known[i].unit == unit && known[i].outgoing == outgoing)
            forget(i);
    if (!strcmp(state, "stalled")) {
        if (count == MOST_STALLS)
            forget(0);
        struct stall *stall = &known[count++];
        *stall = (struct stall){.unit = unit, .outgoing = outgoing, .seen_at = clock_wall()};
        COPY_TEXT(stall->peer, peer);
    }
    pthread_mutex_unlock(&lock);
}

void stalls_note(const char *peer, int unit, const json_t *status)
{
    note(peer, unit, true, text_at(status, "bulk_out"));
    note(peer, unit, false, text_at(status, "bulk_in"));
}

size_t stalls_list(struct stall stalls[MOST_STALLS])
{
    pthread_mutex_lock(&lock);
    size_t listed = count;
    memcpy(stalls, known, listed * sizeof *known);
    pthread_mutex_unlock(&lock);
    return listed;
}

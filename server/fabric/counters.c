#include "server/fabric/counters.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A counter that falls by less than this short of 2^32 has wrapped, however slow it was. */
enum {
    SMALL_WRAP = 65536
};

static int compare_name(const void *key, const void *item)
{
    const char *wanted = key, *name = ((const struct counter *)item)->name;
    size_t length = strlen(wanted);
    int order = strncmp(wanted, name, length);
    return order || !name[length] || !strcmp(name + length, ",32") ? order : -1;
}

const struct counter *counter_find(const struct counters *counters, const char *name)
{
    if (!counters->count)
        return NULL;
    const struct counter *found =
        bsearch(name, counters->items, counters->count, sizeof *found, compare_name);
    return found && found->known ? found : NULL;
}

double counter_rate(const struct counters *counters, const char *name)
{
    const struct counter *counter = counter_find(counters, name);
    return counter ? counter->rate : NAN;
}

/* The kernel reads these from InfiniBand's PortCounters, whose fields stop when they are full. */
uint64_t counter_ceiling(const char *name)
{
    static const struct {
        const char *name;
        unsigned bits;
    } narrow[] = {
        {"local_link_integrity_errors", 4},
        {"excessive_buffer_overrun_errors", 4},
        {"link_downed", 8},
        {"link_error_recovery", 8},
        {"port_rcv_constraint_errors", 8},
        {"port_xmit_constraint_errors", 8},
        {"symbol_error", 16},
        {"port_rcv_errors", 16},
        {"port_rcv_remote_physical_errors", 16},
        {"port_rcv_switch_relay_errors", 16},
        {"port_xmit_discards", 16},
        {"VL15_dropped", 16},
    };
    for (size_t i = 0; i < sizeof narrow / sizeof *narrow; i++)
        if (!strcmp(name, narrow[i].name))
            return (UINT64_C(1) << narrow[i].bits) - 1;
    return UINT32_MAX;
}

/*
 * A fall is a 32-bit wrap or a reset, and the values alone cannot tell which. It counts as a wrap
 * only if the rise that this implies is in line with the counter's pace.
 */
static bool wrapped(const struct counter *counter, uint64_t value, double now)
{
    uint32_t rise = (uint32_t)(value - counter->value);
    return counter->value <= UINT32_MAX && !counter->saturated &&
           rise <= fmax(SMALL_WRAP, 2 * counter->rate * (now - counter->rate_at));
}

void counter_update(struct counter *counter, uint64_t value, double now, double least_span)
{
    bool fell = value < counter->value;
    if (counter->rate_at == 0 || (fell && !wrapped(counter, value, now))) {
        counter->rise = counter->unrated = 0;
        counter->rate = NAN;
        counter->rate_at = now;
    } else {
        counter->rise = fell ? (uint32_t)(value - counter->value) : value - counter->value;
        counter->unrated += counter->rise;
        if (now - counter->rate_at >= least_span) {
            counter->rate = (double)counter->unrated / (now - counter->rate_at);
            counter->unrated = 0;
            counter->rate_at = now;
        }
    }
    counter->saturated = counter->ceiling && (value == counter->ceiling || value == UINT32_MAX);
    if (counter->saturated)
        counter->rate = NAN;
    counter->value = value;
    counter->known = true;
}

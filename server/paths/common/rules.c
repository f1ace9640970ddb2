#include "server/paths/common/rules.h"

#include "base/status.h"

#include <stdlib.h>
#include <string.h>

static const struct errchk default_errchk = {160, 640, 2};

unsigned rule_path_count(unsigned lmc, enum selection selection)
{
    if (selection == SELECT_STATIC_BASE)
        return 1;
    return lmc < 3 ? 1U << lmc : MOST_GROUP_PATHS;
}

int rule_start_path(enum selection selection, unsigned count, unsigned first_data, int src_context,
                    int dest_context)
{
    if (count <= 1 || selection == SELECT_STATIC_BASE)
        return 0;
    int data_paths = (int)(count - first_data);
    int context = selection == SELECT_STATIC_DEST ? dest_context : src_context;
    if (data_paths == 1)
        return (int)first_data;
    return context == RULE_UNKNOWN ? RULE_UNKNOWN : (int)first_data + context % data_paths;
}

bool rule_no_lmc_range(const char *text, struct size_range *range)
{
    *range = (struct size_range){UINT32_MAX, UINT32_MAX};
    char *colon, *end;
    uint32_t low = (uint32_t)strtoull(text, &colon, 10);
    if (colon == text || *colon != ':')
        return false;
    uint32_t high = (uint32_t)strtoull(colon + 1, &end, 10);
    if (end == colon + 1 || low > high)
        return false;
    *range = (struct size_range){low, high};
    return !*end;
}

bool rule_errchk(const char *text, struct errchk *errchk)
{
    int values[] = {(int)default_errchk.min_ms, (int)default_errchk.max_ms, default_errchk.factor};
    bool whole = true;
    for (size_t i = 0; i < COUNT_OF(values) && *text; i++) {
        char *end;
        long value = strtol(text, &end, 0);
        if (end != text)
            values[i] = (int)value;
        text += strcspn(text, ":");
        whole &= end == text;
        text += *text == ':';
    }
    *errchk = (struct errchk){values[0], values[1] < values[0] ? values[0] : values[1], values[2]};
    return whole && !*text;
}

struct errchk rule_errchk_for_lifetime(unsigned lifetime_code)
{
    struct errchk errchk = default_errchk;
    /* The product wraps for the largest codes, as libpsm2's does. */
    uint64_t nanoseconds = UINT64_C(4096) << (lifetime_code & 0x3f);
    int64_t longest = errchk.min_ms + (int64_t)(nanoseconds / 1000000);
    if (longest > errchk.max_ms)
        errchk.max_ms = longest;
    return errchk;
}

/* Rates fall into steps, and each step down doubles the delay. */
static int rate_step(int gbps)
{
    static const struct {
        int gbps, step;
    } steps[] = {{300, 0}, {200, 1}, {168, 2}, {120, 3}, {112, 3}, {100, 3}, {80, 4},
                 {60, 4},  {40, 5},  {30, 5},  {25, 6},  {20, 6},  {10, 7},  {5, 7}};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (steps[i].gbps == gbps)
            return steps[i].step;
    return RULE_UNKNOWN;
}

int rule_static_ipd(int own_gbps, int peer_gbps)
{
    int own = rate_step(own_gbps), peer = rate_step(peer_gbps);
    if (own == RULE_UNKNOWN || peer == RULE_UNKNOWN || peer_gbps > 100 || peer_gbps > own_gbps)
        return RULE_UNKNOWN;
    return (1 << (peer - own)) - 1;
}

struct throttle rule_throttle(int static_ipd, struct throttle entry)
{
    if (static_ipd && static_ipd + 1 > entry.ipd)
        return (struct throttle){static_ipd + 1, 0};
    return entry;
}

unsigned rule_mtu_bytes(unsigned code)
{
    static const unsigned bytes[] = {0, 256, 512, 1024, 2048, 4096, 8192, 10240};
    return code < COUNT_OF(bytes) ? bytes[code] : 0;
}

double rule_rate_gbps(unsigned code)
{
    static const double gbps[] = {0,  0,   2.5, 10, 30,  5,   20,  40, 60, 80,  120, 14,
                                  56, 112, 168, 25, 100, 200, 300, 28, 50, 400, 600};
    return code < COUNT_OF(gbps) ? gbps[code] : 0;
}

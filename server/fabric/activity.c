/* What two samples of a unit say together: rates, congestion, troubles and link events. */
#include "server/fabric/reading.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

/*
 * Older adapters keep their 64-bit counters apart; the ordinary ones soon stick at 2^32. Devices
 * with no performance agent count only in hw_counters/, and in bytes.
 */
static double traffic_rate(const struct unit *unit, const struct port *port, enum port_rate which)
{
    static const struct {
        const char *standard, *own[2]; /* bnxt_re's and EFA's; rxe's */
    } files[] = {
        [RATE_TRANSMIT_BYTES] = {"port_xmit_data", {"tx_bytes", "sent_bytes"}},
        [RATE_RECEIVE_BYTES] = {"port_rcv_data", {"rx_bytes", "rcvd_bytes"}},
        [RATE_TRANSMIT_PACKETS] = {"port_xmit_packets", {"tx_pkts", "sent_pkts"}},
        [RATE_RECEIVE_PACKETS] = {"port_rcv_packets", {"rx_pkts", "rcvd_pkts"}},
    };
    const struct counter *counter = port_wide_counter(port, files[which].standard);
    if (!counter)
        counter = counter_find(&port->counters, files[which].standard);
    for (size_t i = 0; (!counter || !counter->value) && i < COUNT_OF(files->own); i++) {
        const struct counter *own = counter_find(&port->hw_counters, files[which].own[i]);
        if (!own && unit->port_count == 1)
            own = counter_find(&unit->hw_counters, files[which].own[i]);
        if (own)
            return own->rate;
    }
    return counter ? counter->rate * (which <= RATE_RECEIVE_BYTES ? unit_data_bytes(unit) : 1)
                   : NAN;
}

static double congestion_rate(const struct unit *unit, const struct port *port,
                              enum vl_counter which)
{
    const struct counter *counter = port_vl_counter(unit, port, which, ALL_VLS);
    return counter ? counter->rate : NAN;
}

static double error_rate(const struct port *port)
{
    double sum = NAN;
    bool saturated = false;
    for (size_t i = 0; i < ERROR_COUNTER_COUNT; i++) {
        const struct counter *counter = counter_find(&port->counters, error_counter_names[i]);
        saturated |= counter && counter->saturated;
        if (counter && !isnan(counter->rate))
            sum = isnan(sum) ? counter->rate : sum + counter->rate;
    }
    return saturated && sum == 0 ? NAN : sum;
}

static void work_out_rates(const struct unit *unit, struct port *port,
                           const struct sampling *sampling)
{
    double *rates = port->rates;
    for (enum port_rate which = 0; which <= RATE_RECEIVE_PACKETS; which++)
        rates[which] = traffic_rate(unit, port, which);
    rates[RATE_ERRORS] = error_rate(port);
    rates[RATE_WAIT] = unit->hfi ? congestion_rate(unit, port, VL_WAIT)
                                 : counter_rate(&port->counters, "port_xmit_wait");
    rates[RATE_FECN] = congestion_rate(unit, port, VL_FECN_RECEIVED);
    rates[RATE_BECN] = congestion_rate(unit, port, VL_BECN_RECEIVED);
    port->congested = port->active && (rates[RATE_BECN] > sampling->becn_threshold ||
                                       rates[RATE_WAIT] > sampling->wait_threshold);
}

static uint64_t rise_of(const struct counters *counters, const char *name)
{
    const struct counter *counter = counter_find(counters, name);
    return counter ? counter->rise : 0;
}

/* The times that the link went down and came back, or came up and went again, unseen. */
static uint64_t count_bounces(struct port *port, const struct port *before)
{
    const struct counter *downs = counter_find(&port->counters, "link_downed");
    uint64_t counted = downs && (downs->rise || !downs->saturated)
                           ? downs->rise
                           : rise_of(&port->hw_counters, "SwLinkDown") +
                                 rise_of(&port->hw_counters, "link_downed");
    /* A down that was seen may reach the counter later, even as late as the link's return. */
    port->down_uncounted = before->active ? !port->active : before->down_uncounted;
    if (!counted || !port->down_uncounted)
        return counted;
    port->down_uncounted = false;
    return counted - 1;
}

/* Troubles are kept in slots of a tenth of the window, so that old ones can be dropped. */
static void record_troubles(struct port *port, uint64_t downs, double now,
                            const struct sampling *sampling)
{
    double window = sampling->health_window;
    int64_t slot = (int64_t)(now / window * WINDOW_SLOTS), slots = COUNT_OF(port->slots);
    for (int64_t i = slot; i > port->last_slot && i > slot - slots; i--)
        port->slots[i % slots] = (struct troubles){0};
    port->last_slot = slot;
    struct troubles *current = &port->slots[slot % slots];
    port->latest.downs = downs;
    current->downs += downs;
    for (size_t i = 0; i < ERROR_COUNTER_COUNT; i++) {
        port->latest.errors[i] = rise_of(&port->counters, error_counter_names[i]);
        current->errors[i] += port->latest.errors[i];
    }

    port->recent = (struct troubles){0};
    for (const struct troubles *each = port->slots; each < port->slots + slots; each++) {
        port->recent.downs += each->downs;
        for (size_t i = 0; i < ERROR_COUNTER_COUNT; i++)
            port->recent.errors[i] += each->errors[i];
    }
    port->errors_over = 0;
    for (size_t i = 0; i < ERROR_COUNTER_COUNT; i++)
        port->errors_over |= (unsigned)(port->recent.errors[i] > sampling->error_limits.most[i])
                             << i;
}

PRINTF(5, 6)
static void add_event(struct link_events *events, enum link_change change, const struct unit *unit,
                      const struct port *port, const char *format, ...)
{
    struct link_event *event = &events->items[events->count++];
    *event = (struct link_event){.change = change, .port = port->number};
    COPY_TEXT(event->unit, unit->name);
    va_list args;
    va_start(args, format);
    vsnprintf(event->detail, sizeof event->detail, format, args);
    va_end(args);
}

/* The first thing about an active port that others must learn anew, or NULL. */
static const char *what_changed(const struct port *port, const struct port *before)
{
    if (port->lid != before->lid)
        return "LID";
    if (port->lmc != before->lmc)
        return "LMC";
    if (port->sm_lid != before->sm_lid)
        return "subnet manager";
    if (islessgreater(port->rate_gbps, before->rate_gbps))
        return "rate";
    if (port->gid_count != before->gid_count ||
        memcmp(port->gids, before->gids, port->gid_count * sizeof *port->gids))
        return "GID table";
    if (port->pkey_count != before->pkey_count ||
        memcmp(port->pkeys, before->pkeys, port->pkey_count * sizeof *port->pkeys))
        return "pkey table";
    return NULL;
}

/* Returns how often the link went down. */
static uint64_t find_events(const struct unit *unit, struct port *port, const struct port *before,
                            struct link_events *events)
{
    uint64_t bounces = count_bounces(port, before);
    const char *changed = what_changed(port, before);
    if (bounces)
        add_event(events, LINK_BOUNCE, unit, port,
                  "the counters show %" PRIu64 " link down%s between two samples", bounces,
                  bounces == 1 ? "" : "s");
    if (port->active != before->active)
        add_event(events, port->active ? LINK_UP : LINK_DOWN, unit, port, "the port is %s, %s",
                  *port->state_name ? port->state_name : "in an unknown state",
                  *port->phys_state_name ? port->phys_state_name : "physical state unknown");
    else if (port->active && changed)
        add_event(events, LINK_CHANGED, unit, port, "its %s has changed", changed);
    return bounces + (before->active && !port->active);
}

void unit_compare(struct unit *unit, const struct unit *before, const struct sampling *sampling,
                  struct link_events *events)
{
    for (struct port *port = unit->ports; port < unit->ports + unit->port_count; port++) {
        const struct port *old = unit_port(before, port->number);
        port->ignored = port_is_listed(sampling->ignore_ports, unit->name, port->number);
        work_out_rates(unit, port, sampling);
        uint64_t downs = old ? find_events(unit, port, old, events) : 0;
        record_troubles(port, downs, unit->sampled_mono, sampling);
        if (port->active) {
            port->was_active = true;
            port->best_rate_gbps = fmax(port->best_rate_gbps, port->rate_gbps);
        }
    }
}

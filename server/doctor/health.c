/* Findings: what is known to be wrong with the units, the exports and the journal. */
#include "server/doctor/checks.h"

#include "base/clock.h"
#include "server/exports/exports.h"
#include "server/fabric/describe.h"
#include "server/fabric/judge.h"
#include "server/fabric/neighbors.h"
#include "server/journal/journal.h"
#include "server/lanes/lanes.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

enum {
    MOST_LINK_DOWNS = 3 /* Intel's limit for monitoring Omni-Path */
};

enum finding {
    LINK_IS_DOWN,
    LINK_FLAPPING,
    RATE_DEGRADED,
    PCIE_DEGRADED,
    ERRORS_RISING,
    CONTEXTS_EXHAUSTED,
    CONGESTION,
    HEAT,
    STALE_DATA,
    UNIT_VANISHED,
    BULK_STALLED,
    EXPORT_HANGS,
    EXPORT_NOT_MOUNTED,
    EXPORT_UNUSABLE,
    JOURNAL_FAILING,
    JOURNAL_DAMAGED,
    COUNTER_SATURATED,
    FINDING_COUNT
};

const char *const finding_codes[FINDING_COUNT + 1] = {
    "link_down",          "link_flapping",      "rate_degraded",   "pcie_degraded",
    "errors_rising",      "contexts_exhausted", "congestion",      "heat",
    "stale_data",         "unit_vanished",      "bulk_stalled",    "export_hung",
    "export_not_mounted", "export_unusable",    "journal_failing", "journal_damaged",
    "counter_saturated",
};

static const char *const remedies[FINDING_COUNT] = {
    [LINK_IS_DOWN] = "If the physical state is not LinkUp, check the cable and the switch port. If "
                     "it is, check that a subnet manager (opafm, opensm) runs and admits the port.",
    [LINK_FLAPPING] = "Reseat or replace the cable, and try another switch port. "
                      "GET /v1/link-events has the times.",
    [RATE_DEGRADED] = "Reseat or replace the cable, check the speeds and widths that the switch "
                      "port allows, then bounce the port.",
    [PCIE_DEGRADED] = "Move the adapter to a slot with all of its lanes and speed, and check the "
                      "BIOS's PCIe and power settings.",
    [CONTEXTS_EXHAUSTED] = "GET /v1/units/{name}/contexts names the holders. End some, have jobs "
                           "share contexts, or raise hfi1's num_user_contexts.",
    [CONGESTION] = "Look for many senders to one receiver, or a slow link on the path. "
                   "GET /v1/units/{name}/ports/{n}/cca shows which VLs suffer.",
    [HEAT] = "Check the fans and the air flow over the adapter, and take load off the node.",
    [STALE_DATA] =
        "A read of the unit's sysfs files hangs: see dmesg for messages from its driver.",
    [UNIT_VANISHED] = "Unless its driver was unloaded on purpose, see dmesg and lspci for a PCIe "
                      "fault.",
    [BULK_STALLED] =
        "If it is so towards every peer, see dmesg for a halted SDMA engine; else look for a link "
        "on the path that drops large packets. A probe that passes clears this.",
    [EXPORT_HANGS] = REMEDY_HUNG,
    [EXPORT_NOT_MOUNTED] = REMEDY_UNMOUNTED,
    [EXPORT_UNUSABLE] = REMEDY_UNUSABLE,
    [JOURNAL_FAILING] = REMEDY_JOURNAL_FAILING,
    [JOURNAL_DAMAGED] = REMEDY_JOURNAL_DAMAGED,
    [COUNTER_SATURATED] = "Note the values, then clear the port's counters: with opapmaquery -o "
                          "clearportstatus on Omni-Path, or perfquery -R on InfiniBand.",
};

const char *finding_remedy(const char *code)
{
    for (size_t i = 0; i < FINDING_COUNT; i++)
        if (!strcmp(code, finding_codes[i]))
            return remedies[i];
    return NULL;
}

struct review {
    const struct settings *settings;
    const struct snapshot *snapshot;
    bool links_up;
    json_t *critical, *warnings;
    const char *unit;     /* under review */
    int port;             /* likewise; 0 for the whole unit */
    unsigned errors_over; /* of that port */
};

/* Takes `evidence`. The summary goes on from the name of the unit and the port. */
PRINTF(5, 6)
static void find(struct review *review, enum finding finding, bool critical, json_t *evidence,
                 const char *format, ...)
{
    char summary[512], cable[NEIGHBOR_TEXT_SIZE];
    struct neighbor neighbor = {0};
    if (review->port)
        neighbor_of(review->unit, review->port, &neighbor);
    int length = review->port ? snprintf(summary, sizeof summary, "%s port %d%s ", review->unit,
                                         review->port, neighbor_text(&neighbor, cable))
                              : snprintf(summary, sizeof summary, "%s ",
                                         review->unit ? review->unit : "this node");
    va_list args;
    va_start(args, format);
    vsnprintf(summary + length, sizeof summary - (size_t)length, format, args);
    va_end(args);
    json_array_append_new(critical ? review->critical : review->warnings,
                          json_pack("{ss ss so so so so so ss}", "code", finding_codes[finding],
                                    "severity", critical ? "critical" : "warning", "unit",
                                    json_bytes(review->unit), "port",
                                    review->port ? json_integer(review->port) : json_null(),
                                    "neighbor", neighbor_describe(&neighbor), "summary",
                                    json_bytes(summary), "evidence", evidence, "remedy",
                                    finding == ERRORS_RISING ? errors_remedy(review->errors_over)
                                                             : remedies[finding]));
}

static void review_link(struct review *review, const struct port *port)
{
    if (!port->active)
        find(review, LINK_IS_DOWN, port->was_active || !review->links_up,
             json_pack("{so so so sb}", "state", json_known_text(port->state_name),
                       "physical_state", json_known_text(port->phys_state_name), "lid",
                       json_known_int(port->lid), "was_active", port->was_active),
             port->was_active ? "has gone down" : "is down");
    uint64_t downs = port->recent.downs;
    double window = review->settings->health_window;
    if (downs > 1)
        find(review, LINK_FLAPPING, downs > MOST_LINK_DOWNS,
             json_pack("{so so}", "link_downs", json_count(downs), "window_seconds",
                       json_measure(window)),
             "went down %" PRIu64 " times in the last %g s", downs, window);
}

static void review_rate(struct review *review, const struct unit *unit, const struct port *port)
{
    struct rate_verdict rate = judge_rate(review->snapshot, unit, port);
    if (rate.slow)
        find(review, RATE_DEGRADED, false,
             json_pack("{so so so}", "rate_gbps", json_measure(port->rate_gbps), "expected_gbps",
                       json_measure(rate.expected_gbps), "width", json_known_int(port->width)),
             "runs at %g Gb/s%s; it should do %g", port->rate_gbps,
             rate.narrow ? " on a narrow link" : "", rate.expected_gbps);
}

static void review_errors(struct review *review, const struct port *port)
{
    uint64_t total = 0;
    for (size_t i = 0; i < ERROR_COUNTER_COUNT; i++)
        total += port->errors_over >> i & 1 ? port->recent.errors[i] : 0;
    review->errors_over = port->errors_over;
    if (!port->errors_over)
        return;
    double window = review->settings->health_window;
    json_t *evidence = json_pack("{so}", "window_seconds", json_measure(window));
    for (size_t i = 0; i < ERROR_COUNTER_COUNT; i++)
        if (port->recent.errors[i])
            json_object_set_new(evidence, error_counter_names[i],
                                json_count(port->recent.errors[i]));
    find(review, ERRORS_RISING, false, evidence, "counted %" PRIu64 " errors in the last %g s",
         total, window);
}

static void review_congestion(struct review *review, const struct port *port)
{
    const struct settings *settings = review->settings;
    if (port->congested)
        find(review, CONGESTION, false,
             json_pack("{so so so so}", "becn_per_second", json_measure(port->rates[RATE_BECN]),
                       "becn_threshold", json_measure(settings->congestion_becn_rate),
                       "wait_per_second", json_measure(port->rates[RATE_WAIT]), "wait_threshold",
                       json_measure(settings->congestion_wait_rate)),
             "is congested: %s",
             port->rates[RATE_BECN] > settings->congestion_becn_rate
                 ? "receivers are asking it to slow down"
                 : "it waits long for credits");
}

static void review_ceilings(struct review *review, const struct port *port)
{
    json_t *evidence = json_object();
    const char *first = NULL;
    for (size_t i = 0; i < port->counters.count; i++) {
        const struct counter *counter = &port->counters.items[i];
        /* A sound InfiniBand port fills this one within minutes of load, however often it is
         * cleared. */
        if (!counter_is_blind(port, counter) || !strcmp(counter->name, "port_xmit_wait"))
            continue;
        json_object_set_new(evidence, counter->name, json_count(counter->value));
        first = first ? first : counter->name;
    }
    if (first)
        find(review, COUNTER_SATURATED, false, evidence,
             "has stopped counting %s%s at the ceiling, so what happens now is unknown", first,
             json_object_size(evidence) > 1 ? " and more" : "");
    else
        json_decref(evidence);
}

static void review_pci(struct review *review, const struct unit *unit)
{
    struct pci_link way = unit->pci_way.link, most = unit->pci_max;
    double needed;
    if (pci_is_short(review->snapshot, unit, &needed))
        find(review, PCIE_DEGRADED, false,
             json_pack("{so so so so so so}", "speed_gts", json_measure(way.speed_gts),
                       "max_speed_gts", json_measure(most.speed_gts), "width",
                       json_known_int(way.width), "max_width", json_known_int(most.width),
                       "way_gbps", json_measure(unit->pci_way.gbps), "needed_gbps",
                       json_measure(needed)),
             "reaches the processor through %g GT/s x%d, which carries %.0f of its link's %g Gb/s",
             way.speed_gts, way.width, unit->pci_way.gbps, needed);
}

static void review_unit(struct review *review, const struct unit *unit)
{
    if (!unit_counts(review->snapshot, unit))
        return;
    review->unit = unit->name;
    review->port = 0;
    if (unit_is_stale(unit))
        find(review, STALE_DATA, false,
             json_pack("{so so}", "age_seconds", json_measure(unit_age(unit)), "sampled_at",
                       json_time(unit->sampled_at)),
             "has given no sample for %.0f s", unit_age(unit));
    review_pci(review, unit);
    if (unit_is_full(unit))
        find(review, CONTEXTS_EXHAUSTED, false, describe_contexts(unit), "has no free context");
    if (unit_is_hot(unit))
        find(review, HEAT, unit->celsius.current >= unit->celsius.critical,
             json_pack("{so so so}", "celsius", json_measure(unit->celsius.current), "high",
                       json_measure(unit->celsius.high), "critical",
                       json_measure(unit->celsius.critical)),
             "is at %g degrees Celsius", unit->celsius.current);
    for (const struct port *port = unit->ports; port < unit->ports + unit->port_count; port++) {
        if (!port_counts(review->snapshot, unit, port))
            continue;
        review->port = port->number;
        review_link(review, port);
        review_rate(review, unit, port);
        review_errors(review, port);
        review_congestion(review, port);
        review_ceilings(review, port);
    }
}

static void review_lost(struct review *review, const struct lost_unit *lost)
{
    review->unit = lost->name;
    review->port = 0;
    if (*lost->name && clock_wall() - lost->at < review->settings->health_window)
        find(review, UNIT_VANISHED, true, json_pack("{so}", "vanished_at", json_time(lost->at)),
             "has vanished from sysfs");
}

/* The sending end is the likelier to be at fault, and one such node must not fail all its peers. */
static void review_stall(struct review *review, const struct stall *stall)
{
    char unit[32];
    if (clock_wall() - stall->seen_at >= review->settings->health_window)
        return;
    snprintf(unit, sizeof unit, "hfi1_%d", stall->unit);
    review->unit = stall->unit < 0 ? NULL : unit;
    review->port = 0;
    find(review, BULK_STALLED, stall->outgoing,
         json_pack("{ss so}", "peer", stall->peer, "seen_at", json_time(stall->seen_at)),
         "%s no bulk data %s %s, though pings pass", stall->outgoing ? "can send" : "gets",
         stall->outgoing ? "to" : "from", stall->peer);
    review->unit = NULL;
}

/* Takes `evidence`. */
static void find_in_storage(struct review *review, enum finding finding, bool critical,
                            json_t *evidence, const struct error *why)
{
    json_array_append_new(critical ? review->critical : review->warnings,
                          json_pack("{ss ss sn sn sn so so ss}", "code", finding_codes[finding],
                                    "severity", critical ? "critical" : "warning", "unit", "port",
                                    "neighbor", "summary", json_bytes(why->detail), "evidence",
                                    evidence, "remedy", remedies[finding]));
}

static void review_storage(struct review *review)
{
    static const enum finding findings[] = {[EXPORT_STALLED] = EXPORT_HANGS,
                                            [EXPORT_HUNG] = EXPORT_HANGS,
                                            [EXPORT_UNMOUNTED] = EXPORT_NOT_MOUNTED,
                                            [EXPORT_BROKEN] = EXPORT_UNUSABLE};
    struct export_health export;
    struct error why;
    for (size_t i = 0; exports_health(i, &export); i++)
        if (export.state != EXPORT_WELL)
            find_in_storage(review, findings[export.state], export.state != EXPORT_STALLED,
                            json_pack("{ss}", "export", export.name), &export.why);
    if (!journal_is_well(&why))
        find_in_storage(review, JOURNAL_FAILING, true,
                        json_pack("{ss}", "error", status_code(why.code)), &why);
    if (journal_was_set_aside(&why))
        find_in_storage(review, JOURNAL_DAMAGED, false, json_object(), &why);
}

json_t *doctor_health(void)
{
    const struct snapshot *snapshot = fabric_snapshot();
    struct error ignored;
    struct review review = {.settings = doctor_settings(),
                            .snapshot = snapshot,
                            .links_up = snapshot_links_up(snapshot, &ignored),
                            .critical = json_array(),
                            .warnings = json_array()};
    for (size_t i = 0; i < snapshot->unit_count; i++)
        review_unit(&review, snapshot->units[i]);
    for (size_t i = 0; i < MOST_LOST_UNITS; i++)
        review_lost(&review, &snapshot->lost[i]);
    struct stalls stalls = lanes_stalls();
    for (size_t i = 0; i < stalls.count; i++)
        review_stall(&review, &stalls.list[i]);
    review_storage(&review);
    const char *status = json_array_size(review.critical)   ? "critical"
                         : json_array_size(review.warnings) ? "warning"
                                                            : "ok";
    json_array_extend(review.critical, review.warnings);
    json_decref(review.warnings);
    json_t *health = json_pack("{ss sb so}", "status", status, "simulated", snapshot->simulated,
                               "findings", review.critical);
    snapshot_release(snapshot);
    return health;
}

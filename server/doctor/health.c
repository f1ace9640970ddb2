/* Findings: what is known to be wrong with the units, the exports and the journal. */
#include "server/doctor/checks.h"

#include "base/clock.h"
#include "server/exports/exports.h"
#include "server/fabric/describe.h"
#include "server/journal/journal.h"
#include "server/lanes/stalls.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

enum {
    /* Intel's limits for monitoring Omni-Path. */
    MOST_LINK_DOWNS = 3,
    MOST_ERRORS = 1,
    HFI_GBPS = 100,
    HFI_WIDTH = 4,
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
    FINDING_COUNT
};

const char *const finding_codes[FINDING_COUNT + 1] = {
    "link_down",          "link_flapping",      "rate_degraded",   "pcie_degraded",
    "errors_rising",      "contexts_exhausted", "congestion",      "heat",
    "stale_data",         "unit_vanished",      "bulk_stalled",    "export_hung",
    "export_not_mounted", "export_unusable",    "journal_failing", "journal_damaged",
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
    [ERRORS_RISING] = "Receive, symbol and integrity errors point to the cable: reseat or replace "
                      "it. Constraint errors point to a wrong pkey; discards to a blocked link.",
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
};

struct review {
    const struct settings *settings;
    bool links_up;
    json_t *critical, *warnings;
    const char *unit; /* under review */
    int port;         /* likewise; 0 for the whole unit */
};

/* Takes `evidence`. The summary goes on from the name of the unit and the port. */
PRINTF(5, 6)
static void find(struct review *review, enum finding finding, bool critical, json_t *evidence,
                 const char *format, ...)
{
    char summary[384];
    int length =
        review->port
            ? snprintf(summary, sizeof summary, "%s port %d ", review->unit, review->port)
            : snprintf(summary, sizeof summary, "%s ", review->unit ? review->unit : "this node");
    va_list args;
    va_start(args, format);
    vsnprintf(summary + length, sizeof summary - (size_t)length, format, args);
    va_end(args);
    json_array_append_new(
        critical ? review->critical : review->warnings,
        json_pack("{ss ss so so so so ss}", "code", finding_codes[finding], "severity",
                  critical ? "critical" : "warning", "unit", json_bytes(review->unit), "port",
                  review->port ? json_integer(review->port) : json_null(), "summary",
                  json_bytes(summary), "evidence", evidence, "remedy", remedies[finding]));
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

/* sysfs gives no port's top rate, so other adapters are held to the best that they have shown. */
static void review_rate(struct review *review, const struct unit *unit, const struct port *port)
{
    double expected = fmax(port->best_rate_gbps, unit->hfi ? HFI_GBPS : 0);
    bool narrow = unit->hfi && port->width != UNKNOWN && port->width < HFI_WIDTH;
    if (port->active && (port->rate_gbps < expected || narrow))
        find(review, RATE_DEGRADED, false,
             json_pack("{so so so}", "rate_gbps", json_measure(port->rate_gbps), "expected_gbps",
                       json_measure(expected), "width", json_known_int(port->width)),
             "runs at %g Gb/s%s; it can do %g", port->rate_gbps, narrow ? " on a narrow link" : "",
             expected);
}

static void review_errors(struct review *review, const struct port *port)
{
    uint64_t total = 0;
    for (size_t i = 0; i < ERROR_COUNTER_COUNT; i++)
        total += port->recent.errors[i];
    if (total <= MOST_ERRORS)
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

static void review_pci(struct review *review, const struct unit *unit)
{
    struct pci_link now = unit->pci, most = unit->pci_max;
    if (now.speed_gts < most.speed_gts || (now.width != UNKNOWN && now.width < most.width))
        find(review, PCIE_DEGRADED, false,
             json_pack("{so so so so}", "speed_gts", json_measure(now.speed_gts), "max_speed_gts",
                       json_measure(most.speed_gts), "width", json_known_int(now.width),
                       "max_width", json_known_int(most.width)),
             "has a %s PCIe link than it supports",
             now.speed_gts < most.speed_gts ? "slower" : "narrower");
}

static void review_unit(struct review *review, const struct unit *unit)
{
    review->unit = unit->name;
    review->port = 0;
    if (unit_is_stale(unit))
        find(review, STALE_DATA, false,
             json_pack("{so so}", "age_seconds", json_measure(unit_age(unit)), "sampled_at",
                       json_time(unit->sampled_at)),
             "has given no sample for %.0f s", unit_age(unit));
    review_pci(review, unit);
    if (unit->free_contexts == 0 && unit->contexts != 0)
        find(review, CONTEXTS_EXHAUSTED, false, describe_contexts(unit), "has no free context");
    bool critical = unit->celsius.current >= unit->celsius.critical;
    if (critical || unit->celsius.current >= unit->celsius.high)
        find(review, HEAT, critical,
             json_pack("{so so so}", "celsius", json_measure(unit->celsius.current), "high",
                       json_measure(unit->celsius.high), "critical",
                       json_measure(unit->celsius.critical)),
             "is at %g degrees Celsius", unit->celsius.current);
    for (const struct port *port = unit->ports; port < unit->ports + unit->port_count; port++) {
        review->port = port->number;
        review_link(review, port);
        review_rate(review, unit, port);
        review_errors(review, port);
        review_congestion(review, port);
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
                          json_pack("{ss ss sn sn so so ss}", "code", finding_codes[finding],
                                    "severity", critical ? "critical" : "warning", "unit", "port",
                                    "summary", json_bytes(why->detail), "evidence", evidence,
                                    "remedy", remedies[finding]));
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
                            .links_up = snapshot_links_up(snapshot, &ignored),
                            .critical = json_array(),
                            .warnings = json_array()};
    for (size_t i = 0; i < snapshot->unit_count; i++)
        review_unit(&review, snapshot->units[i]);
    for (size_t i = 0; i < MOST_LOST_UNITS; i++)
        review_lost(&review, &snapshot->lost[i]);
    struct stall stalls[MOST_STALLS];
    for (size_t i = 0, count = stalls_list(stalls); i < count; i++)
        review_stall(&review, &stalls[i]);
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

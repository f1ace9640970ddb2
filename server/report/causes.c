#include "server/report/causes.h"

#include "base/clock.h"
#include "server/doctor/doctor.h"
#include "server/fabric/describe.h"
#include "server/fabric/judge.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>

/* Copies count from this many bytes, this share of the window, and this share of the traffic. */
static const double LEAST_OWN_BYTES = 1 << 20, LEAST_OWN_TIME = 0.01, LEAST_OWN_TRAFFIC = 0.05;
static const double OUTLIER_WEIGHT = 20;

/* A cause's score is its weight if it lasted all the window, and 60 % of that for a moment. */
static const struct {
    const char *code;
    double weight;
    bool of_unit; /* and not of one port */
} kinds[FAULT_COUNT] = {
    [FAULT_DOWN] = {"link_down", 150, false},
    [FAULT_VANISHED] = {"unit_vanished", 160, true},
    [FAULT_RATE] = {"rate_degraded", 88, false},
    [FAULT_PCIE] = {"pcie_degraded", 70, true},
    [FAULT_ERRORS] = {"errors_rising", 85, false},
    [FAULT_CONGESTION] = {"congestion", 50, false},
    [FAULT_HEAT] = {"heat", 45, true},
    [FAULT_CONTEXTS] = {"contexts_exhausted", 40, true},
    [FAULT_OWN_COPIES] = {"own_transfers", 35, false},
};

struct cause {
    const char *code, *remedy;
    const char *unit; /* or NULL */
    int port;         /* or 0 */
    struct episode episode;
    double score;
    json_t *evidence;
    char summary[512];
};

/* Takes `evidence`. */
PRINTF(3, 4) static void explain(struct cause *cause, json_t *evidence, const char *format, ...)
{
    size_t used = strlen(cause->summary);
    va_list args;
    va_start(args, format);
    vsnprintf(cause->summary + used, sizeof cause->summary - used, format, args);
    va_end(args);
    cause->evidence = evidence;
}

static json_t *describe(const struct cause *cause)
{
    json_object_set_new(cause->evidence, "seconds", json_measure(cause->episode.seconds));
    return json_pack(
        "{ss so so so so so so so ss sf}", "code", cause->code, "unit", json_bytes(cause->unit),
        "port", cause->port ? json_integer(cause->port) : json_null(), "neighbor",
        neighbor_describe(&cause->episode.neighbor), "from", json_time(cause->episode.from), "to",
        json_time(cause->episode.to), "summary", json_bytes(cause->summary), "evidence",
        cause->evidence, "remedy", cause->remedy, "score", cause->score);
}

static const char *duration(double seconds, char text[static 32])
{
    if (seconds < 120)
        snprintf(text, 32, "%.*f s", seconds < 10, fmax(seconds, 0.1));
    else if (seconds < 7200)
        snprintf(text, 32, "%.0f min", seconds / 60);
    else
        snprintf(text, 32, "%.1f h", seconds / 3600);
    return text;
}

static void explain_downs(struct cause *cause, const struct port_digest *port, const char *time)
{
    json_t *evidence = json_pack("{so}", "link_downs", json_count(port->downs));
    if (port->downs > 1) {
        cause->code = "link_flapping";
        explain(cause, evidence, "went down %" PRIu64 " times, for %s in all", port->downs, time);
    } else {
        explain(cause, evidence, "was down for %s", time);
    }
}

static void explain_errors(struct cause *cause, const struct port_digest *port)
{
    json_t *evidence = json_object();
    uint64_t total = 0;
    for (size_t i = 0; i < ERROR_COUNTER_COUNT; i++) {
        if (port->errors[i])
            json_object_set_new(evidence, error_counter_names[i], json_count(port->errors[i]));
        total += port->errors_over >> i & 1 ? port->errors[i] : 0;
    }
    cause->remedy = errors_remedy(port->errors_over);
    explain(cause, evidence, "counted %" PRIu64 " error%s", total, total == 1 ? "" : "s");
}

static void explain_fault(struct cause *cause, const struct port_digest *port, enum fault fault)
{
    char buffer[32];
    const char *time = duration(cause->episode.seconds, buffer);
    switch (fault) {
    case FAULT_DOWN:
        explain_downs(cause, port, time);
        break;
    case FAULT_VANISHED:
        explain(cause, json_object(), "was gone from sysfs for %s", time);
        break;
    case FAULT_RATE:
        explain(cause,
                json_pack("{so so}", "rate_gbps", json_measure(port->rate_gbps), "expected_gbps",
                          json_measure(port->expected_gbps)),
                "ran narrow or slow for %s: at %g Gb/s, and it should do %g", time, port->rate_gbps,
                port->expected_gbps);
        break;
    case FAULT_PCIE:
        explain(cause, json_pack("{so}", "way_gbps", json_measure(port->pci_gbps)),
                "had only %.0f Gb/s of PCIe, less than its link needs, for %s", port->pci_gbps,
                time);
        break;
    case FAULT_ERRORS:
        explain_errors(cause, port);
        break;
    case FAULT_CONGESTION:
        explain(cause,
                json_pack("{so so}", "peak_becn_per_second", json_measure(port->peaks[RATE_BECN]),
                          "peak_wait_per_second", json_measure(port->peaks[RATE_WAIT])),
                "was congested for %s", time);
        break;
    case FAULT_HEAT:
        explain(cause, json_pack("{so}", "celsius", json_measure(port->celsius)),
                "was too hot for %s, at up to %g degrees Celsius", time, port->celsius);
        break;
    case FAULT_CONTEXTS:
        explain(cause, json_object(), "had no free context for %s", time);
        break;
    default:
        cause->remedy = "GET /v1/transfers lists the copies. Keep them from jobs with the Slurm "
                        "prolog in deploy/slurm, or give them a rate_limit.";
        explain(cause, json_pack("{so}", "bytes", json_measure(round(port->own_bytes))),
                "psmgate's own copies moved %.1f MiB in %s", port->own_bytes / (1 << 20), time);
    }
}

static json_t *cause_of(const struct window *window, const struct port_digest *port,
                        enum fault fault)
{
    struct cause cause = {.code = kinds[fault].code, .episode = port->faults[fault]};
    char cable[NEIGHBOR_TEXT_SIZE];
    double share = fmin(1, cause.episode.seconds / (window->to - window->from));
    cause.score = kinds[fault].weight * (0.6 + 0.4 * share);
    if (fault != FAULT_OWN_COPIES) {
        cause.unit = port->unit;
        cause.port = kinds[fault].of_unit ? 0 : port->port;
    }
    if (!cause.port)
        cause.episode.neighbor = (struct neighbor){0};
    if (cause.port)
        explain(&cause, NULL, "%s port %d%s ", cause.unit, cause.port,
                neighbor_text(&cause.episode.neighbor, cable));
    else if (cause.unit)
        explain(&cause, NULL, "%s ", cause.unit);
    explain_fault(&cause, port, fault);
    if (!cause.remedy)
        cause.remedy = finding_remedy(cause.code);
    return describe(&cause);
}

json_t *outlier_cause(const struct window *window, double bytes_per_second, double typical)
{
    struct cause cause = {
        .code = "outlier",
        .remedy =
            "Its links show no fault that explains this. Look at the node's cores, memory and "
            "share of the work, and measure its links with psmgate linktest.",
        .episode = {.seconds = window->to - window->from, .from = window->from, .to = window->to},
        .score = OUTLIER_WEIGHT *
                 (bytes_per_second < typical ? 1 - bytes_per_second / typical / 2 : 0.25)};
    explain(&cause,
            json_pack("{so so}", "bytes_per_second", json_measure(round(bytes_per_second)),
                      "typical_bytes_per_second", json_measure(round(typical))),
            "moved %.3g MB/s, and its fellows %.3g MB/s each", bytes_per_second / 1e6,
            typical / 1e6);
    return describe(&cause);
}

/* A fault of the unit is recorded with each of its ports, and is told for the first that has it. */
static bool is_told(const struct digest *digest, size_t index, enum fault fault)
{
    const struct port_digest *ports = digest->ports.items;
    for (size_t i = 0; i < index && kinds[fault].of_unit; i++)
        if (ports[i].faults[fault].seconds > 0 && !strcmp(ports[i].unit, ports[index].unit))
            return true;
    return false;
}

struct totals {
    double covered; /* by the port that has least */
    double bytes_per_second, bytes_beside_own;
    const struct port_digest *copying, *blind;
};

static struct totals add_up(const struct digest *digest)
{
    struct totals totals = {.covered = digest->ports.count ? INFINITY : 0};
    for (size_t i = 0; i < digest->ports.count; i++) {
        const struct port_digest *port = &digest->ports.items[i];
        totals.covered = fmin(totals.covered, port->covered);
        totals.bytes_per_second += port->bytes / port->covered;
        totals.bytes_beside_own += port->bytes_beside_own;
        if (!totals.copying || port->own_bytes > totals.copying->own_bytes)
            totals.copying = port;
        if (port->faults[FAULT_BLIND].seconds > 0)
            totals.blind = port;
    }
    return totals;
}

static json_t *list_causes(const struct digest *digest, const struct totals *totals)
{
    const struct window *window = &digest->window;
    json_t *causes = json_array();
    for (size_t i = 0; i < digest->ports.count; i++)
        for (enum fault fault = 0; fault < FAULT_OWN_COPIES; fault++)
            if (digest->ports.items[i].faults[fault].seconds > 0 && !is_told(digest, i, fault))
                json_array_append_new(causes, cause_of(window, &digest->ports.items[i], fault));
    const struct port_digest *port = totals->copying;
    if (port &&
        port->own_bytes >= fmax(LEAST_OWN_BYTES, LEAST_OWN_TRAFFIC * totals->bytes_beside_own) &&
        port->faults[FAULT_OWN_COPIES].seconds >= LEAST_OWN_TIME * (window->to - window->from))
        json_array_append_new(causes, cause_of(window, port, FAULT_OWN_COPIES));
    return causes;
}

/* The window's last moments may not have been sampled yet. */
static json_t *what_is_unseen(const struct digest *digest, const struct totals *totals)
{
    char text[32];
    double length = digest->window.to - digest->window.from, missing = length - totals->covered;
    if (!digest->ports.count)
        return json_string("it has no samples of a fabric port for that time");
    if (missing > fmax(2 * history_settings()->sample_interval + 0.5, length / 1000))
        return json_sprintf("it has no samples for %s of that time", duration(missing, text));
    return totals->blind ? json_string("a counter stood at its ceiling, and so showed nothing")
                         : json_null();
}

static json_t *list_series(const struct digest *digest)
{
    static const enum port_rate rates[] = {RATE_TRANSMIT_BYTES, RATE_RECEIVE_BYTES, RATE_ERRORS,
                                           RATE_WAIT, RATE_BECN};
    if (!digest->window.points || !digest->ports.count)
        return json_null();
    json_t *series = json_object();
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        set_per_second(series, port_rate_names[rates[i]],
                       digest_series(digest, rates[i], rates[i] > RATE_RECEIVE_BYTES));
    return series;
}

json_t *node_account(const struct digest *digest)
{
    struct totals totals = add_up(digest);
    double length = digest->window.to - digest->window.from;
    double own = totals.copying ? totals.copying->own_bytes / totals.copying->covered : 0;
    /* Its traffic is compared with its fellows' only if enough of it is known. */
    bool comparable = !totals.blind && totals.covered > length / 2;
    return json_pack(
        "{sb sf so so so so}", "simulated", strcmp(history_settings()->sysfs_root, "/sys") != 0,
        "coverage", fmin(1, totals.covered / length), "unseen", what_is_unseen(digest, &totals),
        "bytes_per_second", json_measure(comparable ? fmax(0, totals.bytes_per_second - own) : NAN),
        "causes", list_causes(digest, &totals), "series", list_series(digest));
}

json_t *node_stay(const struct digest *digest)
{
    return json_pack("{sf sf sb}", "from", digest->job_from, "to", digest->job_to, "held_contexts",
                     digest->held_contexts);
}

#include "server/history/digest.h"

#include "server/fabric/describe.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* In a call, "from" is the caller. */
CODEC(window, FIELD_NAMED(window, from, "start"), FIELD_NAMED(window, to, "end"),
      FIELD(window, job), FIELD(window, points, .max = MOST_DIGEST_POINTS),
      FIELD(window, unit, .presence = OMITTED_IF_UNSET),
      FIELD(window, port, .presence = OMITTED_IF_UNSET));

static struct port_digest *port_of(struct digest *digest, const struct step *step)
{
    for (size_t i = 0; i < digest->ports.count; i++) {
        struct port_digest *port = &digest->ports.items[i];
        if (port->port == step->port && !strcmp(port->unit, step->unit))
            return port;
    }
    struct point *points = calloc(digest->window.points + 1, sizeof *points);
    struct port_digest *port = points ? LIST_APPEND(digest->ports) : NULL;
    if (!port) {
        free(points);
        digest->short_of_memory = true;
        return NULL;
    }
    *port = (struct port_digest){.port = step->port,
                                 .rate_gbps = NAN,
                                 .expected_gbps = NAN,
                                 .pci_gbps = NAN,
                                 .celsius = NAN,
                                 .points = points};
    COPY_TEXT(port->unit, step->unit);
    for (size_t i = 0; i < RATE_COUNT; i++)
        port->peaks[i] = NAN;
    return port;
}

static void add_to_points(struct point *points, const struct window *window,
                          const struct step *step, double from, double to)
{
    double length = (window->to - window->from) / window->points;
    for (size_t at = (size_t)((from - window->from) / length); at < window->points; at++) {
        double start = window->from + (double)at * length;
        float seconds = (float)(MIN(to, start + length) - MAX(from, start));
        if (start >= to)
            return;
        for (size_t i = 0; i < RATE_COUNT && seconds > 0; i++) {
            if (isnan(step->means[i]))
                continue;
            points[at].sums[i] += step->means[i] * seconds;
            points[at].known[i] += seconds;
            points[at].peaks[i] = MAX(points[at].peaks[i], step->peaks[i]);
        }
    }
}

static void add_faults(struct port_digest *port, const struct step *step, double from, double to)
{
    double share = (to - from) / (step->span.to - step->span.from);
    for (size_t i = 0; i < FAULT_COUNT; i++) {
        struct episode *episode = &port->faults[i];
        if (step->seconds[i] <= 0)
            continue;
        episode->from = episode->seconds > 0 ? fmin(episode->from, from) : from;
        episode->to = fmax(episode->to, to);
        episode->seconds += step->seconds[i] * share;
        episode->neighbor = step->neighbor;
        port->rate_gbps = fminf(port->rate_gbps, step->rate_gbps);
        port->expected_gbps = fmaxf(port->expected_gbps, step->expected_gbps);
        port->pci_gbps = fminf(port->pci_gbps, step->pci_gbps);
        port->celsius = fmaxf(port->celsius, step->celsius);
    }
    port->downs += step->downs;
    port->errors_over |= step->errors_over;
    for (size_t i = 0; i < ERROR_COUNTER_COUNT; i++)
        port->errors[i] += step->errors[i];
    port->own_bytes += step->own_bytes * share;
}

void digest_add_step(void *arg, const struct span *span)
{
    struct digest *digest = arg;
    const struct window *window = &digest->window;
    const struct step *step = (const struct step *)span;
    double from = MAX(span->from, window->from), to = MIN(span->to, window->to);
    if (from >= to ||
        (*window->unit && (step->port != window->port || strcmp(step->unit, window->unit))))
        return;
    struct port_digest *port = port_of(digest, step);
    if (!port)
        return;
    port->covered += to - from;
    add_faults(port, step, from, to);
    double bytes =
        (step->means[RATE_TRANSMIT_BYTES] + step->means[RATE_RECEIVE_BYTES]) * (to - from);
    if (bytes > 0) {
        port->bytes += bytes;
        port->bytes_beside_own += step->own_bytes > 0 ? bytes : 0;
    }
    for (size_t i = 0; i < RATE_COUNT; i++)
        if (step->peaks[i] > port->peaks[i] || isnan(port->peaks[i]))
            port->peaks[i] = step->peaks[i];
    if (window->points)
        add_to_points(port->points, window, step, from, to);
}

void digest_add_stay(void *arg, const struct span *span)
{
    struct digest *digest = arg;
    const struct stay *stay = (const struct stay *)span;
    double from = MAX(span->from, digest->window.from), to = MIN(span->to, digest->window.to);
    if (stay->job != digest->window.job || from > to)
        return;
    digest->job_from = digest->job_to != 0 ? MIN(digest->job_from, from) : from;
    digest->job_to = MAX(digest->job_to, to);
    digest->held_contexts |= stay->held_contexts;
}

void digest_free(struct digest *digest)
{
    for (size_t i = 0; i < digest->ports.count; i++)
        free(digest->ports.items[i].points);
    free(digest->ports.items);
}

json_t *digest_series(const struct digest *digest, enum port_rate rate, bool peaks)
{
    json_t *values = json_array();
    for (size_t at = 0; at < digest->window.points; at++) {
        double value = 0;
        bool known = false;
        for (size_t i = 0; i < digest->ports.count; i++) {
            const struct point *point = &digest->ports.items[i].points[at];
            if (point->known[rate] <= 0)
                continue;
            known = true;
            value = peaks ? MAX(value, point->peaks[rate])
                          : value + point->sums[rate] / point->known[rate];
        }
        json_array_append_new(values, json_measure(!known         ? NAN
                                                   : value >= 100 ? round(value)
                                                                  : value));
    }
    return values;
}

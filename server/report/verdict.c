#include "server/report/verdict.h"

#include "base/clock.h"
#include "base/fields.h"
#include "server/cluster/switches.h"
#include "server/fabric/describe.h"
#include "server/report/causes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_CAUSES = 1000,
    LEAST_FELLOWS = 3,
};
/* A node is an outlier beyond these multiples of the median, if most others are within the third.
 */
static const double FAR_BELOW = 0.5, FAR_ABOVE = 4, NEAR = 1.5;
static const double LEAST_TYPICAL = 1e6; /* bytes a second; below it, the nodes were idle */

static double traffic_of(const struct witness *witness)
{
    const json_t *rate = json_object_get(witness->account, "bytes_per_second");
    return json_is_number(rate) ? json_number_value(rate) : NAN;
}

static int by_value(const void *one, const void *other)
{
    double a = *(const double *)one, b = *(const double *)other;
    return (a > b) - (a < b);
}

/* The median traffic, if the nodes agree on it well enough to be fellows; else NAN. */
static double typical_traffic(const struct witness *witnesses, size_t count, double *rates)
{
    size_t known = 0, near = 0;
    for (size_t i = 0; i < count; i++)
        if (!isnan(traffic_of(&witnesses[i])))
            rates[known++] = traffic_of(&witnesses[i]);
    if (known <= LEAST_FELLOWS)
        return NAN;
    qsort(rates, known, sizeof *rates, by_value);
    double median = rates[known / 2];
    for (size_t i = 0; i < known; i++)
        near += rates[i] >= median / NEAR && rates[i] <= median * NEAR;
    return median >= LEAST_TYPICAL && 3 * near >= 2 * known ? median : NAN;
}

/* The likeliest first; then the earliest, and by node. */
static int by_rank(const void *one, const void *other)
{
    const json_t *a = *(json_t *const *)one, *b = *(json_t *const *)other;
    int order = by_value(&(double){number_at(b, "score")}, &(double){number_at(a, "score")});
    if (!order)
        order = strcmp(text_at(a, "from"), text_at(b, "from"));
    return order ? order : strverscmp(text_at(a, "node"), text_at(b, "node"));
}

static json_t *rank(const json_t *causes)
{
    size_t count = json_array_size(causes);
    json_t **order = (json_t **)calloc(count + 1, sizeof(json_t *)),
           *ranked = order ? json_array() : NULL;
    for (size_t i = 0; order && i < count; i++)
        order[i] = json_array_get(causes, i);
    if (order)
        qsort((void *)order, count, sizeof(json_t *), by_rank);
    for (size_t i = 0; order && i < count && i < MOST_CAUSES; i++) {
        json_object_del(order[i], "score");
        json_array_append(ranked, order[i]);
    }
    free((void *)order);
    return ranked;
}

struct tally {
    json_t *causes, *silent, *partial, *nodes;
    bool simulated, short_of_memory;
};

static void hear(struct tally *tally, const struct window *window, const struct witness *witness,
                 double typical)
{
    json_t *causes = json_object_get(witness->account, "causes"), *cause;
    double traffic = traffic_of(witness), coverage = number_at(witness->account, "coverage");
    if (!json_array_size(causes) &&
        (traffic < FAR_BELOW * typical || traffic > FAR_ABOVE * typical))
        tally->short_of_memory |=
            json_array_append_new(causes, outlier_cause(window, traffic, typical)) != 0;
    size_t i;
    json_array_foreach(causes, i, cause) {
        json_object_set_new(cause, "node", json_string(witness->node));
        tally->short_of_memory |= json_array_append(tally->causes, cause) != 0;
    }
    const char *reason = witness->account ? text_at(witness->account, "unseen") : witness->reason;
    bool silent = coverage == 0;
    if (silent || *reason)
        tally->short_of_memory |= json_array_append_new(silent ? tally->silent : tally->partial,
                                                        json_string(witness->node)) != 0;
    const char *state = silent                    ? "silent"
                        : json_array_size(causes) ? "troubled"
                        : *reason                 ? "partial"
                                                  : "clean";
    tally->simulated |= bool_at(witness->account, "simulated");
    json_array_append_new(tally->nodes, json_pack("{ss ss so so sO?}", "node", witness->node,
                                                  "state", state, "reason", json_known_text(reason),
                                                  "coverage", json_measure(coverage), "series",
                                                  json_object_get(witness->account, "series")));
}

static json_t *summarise(const struct tally *tally, const json_t *first)
{
    size_t nodes = json_array_size(tally->nodes), silent = json_array_size(tally->silent),
           partial = json_array_size(tally->partial);
    if (first)
        return json_sprintf("The likeliest cause is on %s: %s.", text_at(first, "node"),
                            text_at(first, "summary"));
    if (silent == nodes)
        return json_string("Nothing can be said: no node has data for that time.");
    if (silent || partial)
        return json_sprintf("No cause was found, but not all was seen: of %zu node%s, %zu gave no "
                            "data and %zu had gaps.",
                            nodes, nodes == 1 ? "" : "s", silent, partial);
    return nodes == 1 ? json_string("The fabric was clean on that node.")
                      : json_sprintf("The fabric was clean on all %zu nodes.", nodes);
}

json_t *report_assemble(int64_t job, const struct window *window, const struct witness *witnesses,
                        size_t count)
{
    double *rates = calloc(count + 1, sizeof *rates);
    if (!rates)
        return NULL;
    double typical = typical_traffic(witnesses, count, rates);
    free(rates);
    struct tally tally = {.causes = json_array(),
                          .silent = json_array(),
                          .partial = json_array(),
                          .nodes = json_array()};
    for (size_t i = 0; i < count; i++)
        hear(&tally, window, &witnesses[i], typical);
    json_t *ranked = tally.short_of_memory ? NULL : rank(tally.causes), *switches = json_object(),
           *cause;
    size_t i;
    json_array_foreach(tally.causes, i, cause) {
        switches_note(switches, text_at(cause, "node"), cause);
    }
    bool whole = !json_array_size(tally.silent) && !json_array_size(tally.partial);
    json_t *summary = summarise(&tally, json_array_get(ranked, 0));
    json_t *report =
        json_pack("{so so so sb ss so so sI so so so si so so}", "job",
                  job ? json_integer(job) : json_null(), "from", json_time(window->from), "to",
                  json_time(window->to), "simulated", tally.simulated, "verdict",
                  json_array_size(ranked) ? "troubled"
                  : whole                 ? "clean"
                                          : "incomplete",
                  "summary", summary, "causes", ranked, "causes_total",
                  (json_int_t)json_array_size(tally.causes), "switches",
                  switches_suspected(switches), "silent", tally.silent, "partial", tally.partial,
                  "points", (int)window->points, "step_seconds",
                  json_measure(window->points ? (window->to - window->from) / window->points : NAN),
                  "nodes", tally.nodes);
    json_decref(tally.causes);
    return report;
}

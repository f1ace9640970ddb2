#include "server/linktest/results.h"

#include "base/clock.h"
#include "server/fabric/describe.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Latency grows with each switch on the way, so only a multiple of the typical one is slow. */
static const double SLOW_LATENCY = 4;

static CODEC(tested_rail, FIELD(tested_rail, unit), FIELD(tested_rail, neighbor));
CODEC(readiness, FIELD(readiness, simulated),
      FIELD_AS(LIST, readiness, rails, .codec = &tested_rail_codec, .max = MOST_RAILS),
      FIELD(readiness, why_none));

static struct tested_rail *rail_of(struct tested_node *node, int unit)
{
    for (size_t i = 0; i < node->readiness.rails.count; i++)
        if (node->readiness.rails.items[i].unit == unit)
            return &node->readiness.rails.items[i];
    struct tested_rail *rail = LIST_APPEND(node->readiness.rails);
    if (rail)
        rail->unit = unit;
    return rail;
}

static bool improve(struct tested_node *node, int unit, double latency_us, double sent,
                    double received)
{
    struct tested_rail *rail = rail_of(node, unit);
    if (rail) {
        rail->latency_us = rail->latency_us > 0 ? fmin(rail->latency_us, latency_us) : latency_us;
        rail->send_rate = fmax(rail->send_rate, sent);
        rail->receive_rate = fmax(rail->receive_rate, received);
    }
    return rail;
}

bool results_add(struct results *results, struct pair pair)
{
    struct pair *added = LIST_APPEND(results->pairs);
    if (!added) {
        free(pair.detail);
        return false;
    }
    *added = pair;
    return pair.code || (improve(&results->nodes[pair.from], pair.from_unit, pair.latency_us,
                                 pair.rate, pair.reverse_rate) &&
                         improve(&results->nodes[pair.to], pair.to_unit, pair.latency_us,
                                 pair.reverse_rate, pair.rate));
}

void results_free(struct results *results)
{
    for (size_t i = 0; results->nodes && i < results->names.count; i++)
        codec_clear(&readiness_codec, &results->nodes[i].readiness);
    for (size_t i = 0; i < results->pairs.count; i++)
        free(results->pairs.items[i].detail);
    free(results->pairs.items);
    free(results->nodes);
    strings_free(&results->names);
}

/* ---- Judging ---- */

static bool is_measured(const struct tested_rail *rail)
{
    return rail->send_rate > 0;
}

static int by_value(const void *one, const void *other)
{
    double a = *(const double *)one, b = *(const double *)other;
    return (a > b) - (a < b);
}

/* Of two middle figures, the better is taken. */
struct typical results_typical(const struct results *results)
{
    size_t most = 1, count = 0;
    for (size_t i = 0; i < results->names.count; i++)
        most += results->nodes[i].readiness.rails.count;
    double *rates = calloc(2 * most, sizeof *rates);
    if (!rates)
        return (struct typical){0};
    double *latencies = rates + most;
    for (size_t i = 0; i < results->names.count; i++) {
        for (size_t k = 0; k < results->nodes[i].readiness.rails.count; k++) {
            const struct tested_rail *rail = &results->nodes[i].readiness.rails.items[k];
            if (!is_measured(rail))
                continue;
            latencies[count] = rail->latency_us;
            rates[count++] = fmin(rail->send_rate, rail->receive_rate);
        }
    }
    qsort(rates, count, sizeof *rates, by_value);
    qsort(latencies, count, sizeof *latencies, by_value);
    struct typical typical = {latencies[count ? (count - 1) / 2 : 0], rates[count / 2]};
    free(rates);
    return typical;
}

static bool is_slow(const struct results *results, struct typical typical, double latency_us,
                    double rate, double reverse)
{
    return rate > 0 && (fmin(rate, reverse) < results->slow_below * typical.rate ||
                        (typical.latency_us > 0 && latency_us > SLOW_LATENCY * typical.latency_us));
}

static bool rail_is_slow(const struct results *results, const struct tested_rail *rail,
                         struct typical typical)
{
    return is_slow(results, typical, rail->latency_us, rail->send_rate, rail->receive_rate);
}

bool node_is_sound(const struct results *results, const struct tested_node *node,
                   struct typical typical)
{
    for (size_t i = 0; i < node->readiness.rails.count; i++) {
        const struct tested_rail *rail = &node->readiness.rails.items[i];
        if (!is_measured(rail) || rail_is_slow(results, rail, typical))
            return false;
    }
    return node->readiness.rails.count > 0;
}

/* ---- Describing ---- */

static json_t *json_unit(int unit)
{
    return unit < 0 ? json_null() : json_sprintf("hfi1_%d", unit);
}

static json_t *json_figure(double value)
{
    return json_measure(value <= 0 ? NAN : value >= 1000 ? round(value) : value);
}

static json_t *describe_rail(const struct tested_node *node, const struct tested_rail *rail)
{
    return json_pack("{ss so so so so so}", "node", node->name, "unit", json_unit(rail->unit),
                     "neighbor", json_known_text(rail->neighbor), "latency_us",
                     json_measure(rail->latency_us), "send_bytes_per_second",
                     json_figure(rail->send_rate), "receive_bytes_per_second",
                     json_figure(rail->receive_rate));
}

static json_t *describe_slow(const struct tested_node *node, const struct tested_rail *rail,
                             struct typical typical)
{
    char unit[24] = "", summary[400];
    if (rail->unit >= 0)
        snprintf(unit, sizeof unit, " hfi1_%d", rail->unit);
    snprintf(summary, sizeof summary,
             "%s%s%s%s%s sends at %.4g MB/s and receives at %.4g, with a latency of %.1f us; "
             "typical are %.4g MB/s and %.1f us",
             node->name, unit, *rail->neighbor ? " (cabled to " : "", rail->neighbor,
             *rail->neighbor ? ")" : "", rail->send_rate / 1e6, rail->receive_rate / 1e6,
             rail->latency_us, typical.rate / 1e6, typical.latency_us);
    json_t *slow = describe_rail(node, rail);
    json_object_set_new(slow, "summary", json_bytes(summary));
    return slow;
}

static json_t *describe_untested(const struct tested_node *node, int unit)
{
    static const struct error unused = {STATUS_UNAVAILABLE, "no lane was measured on it"};
    return json_pack("{ss so so}", "node", node->name, "unit", json_unit(unit), "error",
                     error_to_json(node->error.code ? &node->error : &unused));
}

struct findings {
    json_t *rails, *slow, *untested;
};

static struct findings list_findings(const struct results *results, struct typical typical)
{
    struct findings found = {json_array(), json_array(), json_array()};
    bool ended = results->state != TEST_RUNNING;
    for (const struct tested_node *node = results->nodes;
         node < results->nodes + results->names.count; node++) {
        if (node->out || (ended && !node->readiness.rails.count))
            json_array_append_new(found.untested, describe_untested(node, -1));
        for (size_t i = 0; i < node->readiness.rails.count; i++) {
            const struct tested_rail *rail = &node->readiness.rails.items[i];
            if (is_measured(rail))
                json_array_append_new(found.rails, describe_rail(node, rail));
            else if (ended && !node->out)
                json_array_append_new(found.untested, describe_untested(node, rail->unit));
            /* A node that dropped out was not measured again, so its partner may be the slow one.
             */
            if (results->state == TEST_SUCCEEDED && !node->out &&
                rail_is_slow(results, rail, typical))
                json_array_append_new(found.slow, describe_slow(node, rail, typical));
        }
    }
    return found;
}

static json_t *outcome_of(const struct results *results, struct findings found)
{
    size_t slow = json_array_size(found.slow), rails = json_array_size(found.rails);
    char untested[64] = "";
    if (json_array_size(found.untested))
        snprintf(untested, sizeof untested, " Nodes or rails not tested: %zu.",
                 json_array_size(found.untested));
    if (results->state == TEST_RUNNING)
        return json_sprintf("%u of %u rounds are done.", results->rounds_done, results->rounds);
    if (results->state != TEST_SUCCEEDED)
        return json_string(results->state == TEST_FAILED ? "No pair could be measured."
                                                         : "It was cancelled.");
    if (slow)
        return json_sprintf("%zu of %zu rails %s slow.%s", slow, rails, slow == 1 ? "is" : "are",
                            untested);
    if (rails == 2)
        return json_sprintf("One link was measured, and there is none to compare it with.%s",
                            untested);
    return json_sprintf("None of %zu rails is slow beside the others.%s", rails, untested);
}

static json_t *summarise(const struct results *results, struct findings found)
{
    static const char *const states[] = {"running", "succeeded", "failed", "cancelled"};
    bool simulated = false;
    for (size_t i = 0; i < results->names.count; i++)
        simulated |= results->nodes[i].readiness.simulated;
    return json_pack("{so ss sb sf so so si si sI so sb so}", "id",
                     json_sprintf("%016" PRIx64, results->id), "state", states[results->state],
                     "all_pairs", results->all_pairs, "slow_below", results->slow_below,
                     "started_at", json_time(results->started_at), "ended_at",
                     json_time(results->ended_at), "rounds", (int)results->rounds, "rounds_done",
                     (int)results->rounds_done, "pairs_done", (json_int_t)results->pairs.count,
                     "transport", json_known_text(results->transport), "simulated", simulated,
                     "summary", outcome_of(results, found));
}

json_t *results_summary(const struct results *results)
{
    struct findings found = list_findings(results, results_typical(results));
    json_t *summary = summarise(results, found);
    json_decref(found.rails);
    json_decref(found.slow);
    json_decref(found.untested);
    return summary;
}

static json_t *describe_pair(const struct results *results, const struct pair *pair,
                             struct typical typical)
{
    struct error err;
    error_set(&err, pair->code, "%s", pair->detail ? pair->detail : "");
    return json_pack("{si ss so ss so so so so so sb so}", "round", (int)pair->round, "from",
                     results->names.items[pair->from], "from_unit", json_unit(pair->from_unit),
                     "to", results->names.items[pair->to], "to_unit", json_unit(pair->to_unit),
                     "transport", json_known_text(pair->code ? "" : results->transport),
                     "latency_us", json_figure(pair->latency_us), "bytes_per_second",
                     json_figure(pair->rate), "reverse_bytes_per_second",
                     json_figure(pair->reverse_rate), "slow",
                     is_slow(results, typical, pair->latency_us, pair->rate, pair->reverse_rate),
                     "error", pair->code ? error_to_json(&err) : json_null());
}

json_t *results_describe(const struct results *results, size_t first, size_t limit)
{
    struct typical typical = results_typical(results);
    struct findings found = list_findings(results, typical);
    json_t *body = summarise(results, found), *names = json_array(), *pairs = json_array();
    for (size_t i = 0; i < results->names.count; i++)
        json_array_append_new(names, json_string(results->names.items[i]));
    for (size_t i = first; i < results->pairs.count && i < first + limit; i++)
        json_array_append_new(pairs, describe_pair(results, &results->pairs.items[i], typical));
    json_t *details = json_pack(
        "{so s{so so} so so so so so}", "nodes", names, "typical", "latency_us",
        json_figure(typical.latency_us), "bytes_per_second", json_figure(typical.rate), "rails",
        found.rails, "slow", found.slow, "untested", found.untested, "pairs", pairs, "next_cursor",
        first + limit < results->pairs.count ? json_sprintf("%zu", first + limit) : json_null());
    if (!json_object_update_new(body, details))
        return body;
    json_decref(body);
    return NULL;
}

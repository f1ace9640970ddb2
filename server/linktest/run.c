#include "server/linktest/run.h"

#include "base/clock.h"
#include "base/fields.h"
#include "server/lanes/offer.h"
#include "server/linktest/calls.h"
#include "server/linktest/rounds.h"
#include "server/peers/peers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MOST_RETESTS = 2
};
static const double READY_SECONDS = 5, MEASURE_SECONDS = 25; /* longer than a probe can take */

enum probe {
    PROBE_LATENCY,
    PROBE_FORWARD,
    PROBE_REVERSE,
    PROBE_COUNT
};

/* What is under way for one node: the question whether it is ready, or its pair of this round. */
struct meeting {
    struct run *run;
    struct awaited reply;
    struct pair pair;
    int rail, rails;
    enum probe probe;
};

static void next_round(struct run *run);

void rounds_end(struct run *run, enum test_state state)
{
    if (run->results.state != TEST_RUNNING)
        return;
    for (size_t i = 0; run->meetings && i < run->results.names.count; i++)
        await_cancel(&run->meetings[i].reply);
    free(run->meetings);
    free(run->seats);
    run->results.state = state;
    run->results.ended_at = clock_wall();
    run->changed(run->arg);
}

/* ---- Asking whether nodes are ready ---- */

static void take_readiness(struct tested_node *node, const json_t *result, const struct error *err,
                           bool first)
{
    if (err && err->code == STATUS_UNSUPPORTED)
        error_set(&node->error, err->code, "the release of %s has no link test", node->name);
    else if (err)
        node->error = *err;
    node->out =
        err || (first && !codec_decode(&readiness_codec, result, &node->readiness, &node->error));
}

static void readiness_given(void *arg, json_t *result, const struct error *err)
{
    struct meeting *meeting = arg;
    struct run *run = meeting->run;
    take_readiness(&run->results.nodes[meeting - run->meetings], result, err, !run->planned);
    if (!--run->pending)
        next_round(run);
}

/* A pair's failure does not say which node is at fault, so both are asked again. */
static bool ask_nodes(struct run *run)
{
    for (size_t i = 0; i < run->results.names.count; i++) {
        struct tested_node *node = &run->results.nodes[i];
        if (!node->to_ask)
            continue;
        node->to_ask = false;
        run->pending++;
        peers_call(
            node->name, CALL_READY, json_object(), READY_SECONDS,
            loop_await(run->loop, &run->meetings[i].reply, readiness_given, &run->meetings[i]));
    }
    return run->pending > 0;
}

/* Where any node has Omni-Path, nothing else counts as the fabric. */
static void seat_nodes(struct run *run)
{
    struct results *results = &run->results;
    for (size_t i = 0; i < results->names.count; i++)
        if (results->nodes[i].readiness.rails.count)
            COPY_TEXT(results->transport, TRANSPORT_HFI);
    for (size_t i = 0; i < results->names.count; i++) {
        struct tested_node *node = &results->nodes[i];
        if (!node->out && *results->transport && !node->readiness.rails.count) {
            error_set(&node->error, STATUS_NO_TRANSPORT, "%s", node->readiness.why_none);
            node->out = true;
        }
        if (!node->out)
            run->seats[run->seat_count++] = (unsigned)i;
    }
    results->rounds = run->planned = rounds_needed(run->seat_count, results->all_pairs);
}

/* ---- One pair ---- */

static void measured(void *arg, json_t *result, const struct error *err);

static void measure(struct meeting *meeting)
{
    char *const *names = meeting->run->results.names.items;
    const char *from = names[meeting->pair.from], *to = names[meeting->pair.to];
    bool reverse = meeting->probe == PROBE_REVERSE;
    peers_call(reverse ? to : from, CALL_MEASURE,
               json_pack("{ss ss si}", "peer", reverse ? from : to, "kind",
                         meeting->probe == PROBE_LATENCY ? "latency" : "bandwidth", "rail",
                         meeting->rail),
               MEASURE_SECONDS, loop_await(meeting->run->loop, &meeting->reply, measured, meeting));
}

static bool take_figure(struct meeting *meeting, const json_t *result, struct error *err)
{
    struct results *results = &meeting->run->results;
    struct pair *pair = &meeting->pair;
    bool reverse = meeting->probe == PROBE_REVERSE;
    const char *transport = text_at(result, "transport");
    int from_unit = (int)int_at(result, reverse ? "peer_unit" : "unit");
    int to_unit = (int)int_at(result, reverse ? "unit" : "peer_unit");
    if (!*results->transport)
        COPY_TEXT(results->transport, transport);
    if (strcmp(transport, results->transport))
        return fail(err, STATUS_NO_TRANSPORT, "the lane uses %s, and the test is of %s", transport,
                    results->transport);
    if (meeting->probe != PROBE_LATENCY &&
        (from_unit != pair->from_unit || to_unit != pair->to_unit))
        return fail(err, STATUS_LANE_FAILED,
                    "the lane moved to another unit while it was measured");
    pair->from_unit = from_unit;
    pair->to_unit = to_unit;
    if (meeting->probe == PROBE_LATENCY)
        pair->latency_us = (float)number_at(result, "latency_us");
    else
        *(reverse ? &pair->reverse_rate : &pair->rate) =
            (float)number_at(result, "bytes_per_second");
    return true;
}

static void spoil(struct results *results, struct pair *pair, const struct error *err)
{
    pair->latency_us = pair->rate = pair->reverse_rate = 0;
    pair->code = err->code;
    pair->detail = strdup(err->detail);
    results->nodes[pair->from].error = results->nodes[pair->to].error = *err;
    results->nodes[pair->from].to_ask = results->nodes[pair->to].to_ask = true;
}

static void begin_rail(struct meeting *meeting, int rail)
{
    const struct pair *last = &meeting->pair;
    meeting->pair =
        (struct pair){last->round, last->from, last->to, .from_unit = NO_UNIT, .to_unit = NO_UNIT};
    meeting->rail = rail;
    meeting->probe = PROBE_LATENCY;
    measure(meeting);
}

static void measured(void *arg, json_t *result, const struct error *err)
{
    struct meeting *meeting = arg;
    struct run *run = meeting->run;
    struct error refusal;
    if (!err && !take_figure(meeting, result, &refusal))
        err = &refusal;
    if (!err && ++meeting->probe < PROBE_COUNT) {
        measure(meeting);
        return;
    }
    if (err)
        spoil(&run->results, &meeting->pair, err);
    if (!results_add(&run->results, meeting->pair)) {
        rounds_end(run, TEST_FAILED);
    } else if (meeting->rail + 1 < meeting->rails) {
        begin_rail(meeting, meeting->rail + 1);
    } else if (!--run->pending) {
        run->results.rounds_done++;
        run->changed(run->arg);
        next_round(run);
    }
}

/* Each further lane to a peer takes the units that the others have left, at both ends. */
static void meet(struct run *run, unsigned from, unsigned to)
{
    const struct tested_node *nodes = run->results.nodes;
    struct meeting *meeting = &run->meetings[from];
    if (nodes[from].out || nodes[to].out)
        return;
    meeting->pair = (struct pair){.round = run->results.rounds_done + 1, .from = from, .to = to};
    meeting->rails = (int)MAX(nodes[from].readiness.rails.count, nodes[to].readiness.rails.count);
    run->pending++;
    begin_rail(meeting, 0);
}

/* ---- Rounds ---- */

static bool begin_planned_round(struct run *run)
{
    struct match *matches = calloc(run->seat_count, sizeof *matches);
    size_t count = matches ? round_matches(run->seat_count, run->results.all_pairs,
                                           run->results.rounds_done, matches)
                           : 0;
    for (size_t i = 0; i < count; i++)
        meet(run, run->seats[matches[i].one], run->seats[matches[i].other]);
    free(matches);
    return run->pending > 0;
}

/* A node whose partners were all slow, or that was unlucky, is cleared by meeting a sound one. */
static bool begin_retest(struct run *run)
{
    const struct results *results = &run->results;
    struct typical typical = results_typical(results);
    size_t count = results->names.count, tried = 0, partner = run->retests++ * count / MOST_RETESTS;
    for (size_t i = 0; i < count; i++) {
        if (results->nodes[i].out || node_is_sound(results, &results->nodes[i], typical))
            continue;
        for (bool met = false; !met && tried < count; tried++, partner = (partner + 1) % count) {
            met = !results->nodes[partner].out &&
                  node_is_sound(results, &results->nodes[partner], typical);
            if (met)
                meet(run, (unsigned)i, (unsigned)partner);
        }
    }
    run->results.rounds += run->pending > 0;
    return run->pending > 0;
}

static void next_round(struct run *run)
{
    struct results *results = &run->results;
    if (ask_nodes(run))
        return;
    if (!run->planned)
        seat_nodes(run);
    for (; results->rounds_done < run->planned; results->rounds_done++)
        if (begin_planned_round(run))
            return;
    if (run->retests < MOST_RETESTS && begin_retest(run))
        return;
    rounds_end(run, results_typical(results).rate > 0 ? TEST_SUCCEEDED : TEST_FAILED);
}

bool rounds_start(struct run *run, struct error *err)
{
    struct results *results = &run->results;
    size_t count = results->names.count;
    results->nodes = calloc(count, sizeof *results->nodes);
    run->meetings = calloc(count, sizeof *run->meetings);
    run->seats = calloc(count, sizeof *run->seats);
    if (!results->nodes || !run->meetings || !run->seats) {
        free(run->meetings);
        free(run->seats);
        return fail_memory(err);
    }
    for (size_t i = 0; i < count; i++) {
        results->nodes[i] = (struct tested_node){.name = results->names.items[i], .to_ask = true};
        run->meetings[i].run = run;
    }
    results->rounds = rounds_needed(count, results->all_pairs);
    ask_nodes(run);
    return true;
}

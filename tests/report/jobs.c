/* Jobs that hold contexts of eight software adapters, each with another cause of slowness. */
#include "../cli/run.h"
#include "../fabric/tree.h"
#include "tests/copying/adapter.h"

enum {
    NODES = 8
};

static struct cluster g;

static struct response report_of(int job)
{
    return get(g.a, "/v1/report?job=%d&points=0", job);
}

static void narrow(struct gateway *node, bool begin)
{
    tree_set(node, "hfi1_0/ports/1/rate", begin ? "25 Gb/sec (1X EDR)" : "100 Gb/sec (4X EDR)");
}

static void drop(struct gateway *node, bool begin)
{
    adapter_link(node, 0, !begin);
}

static void errors(struct gateway *node, bool begin)
{
    if (begin)
        tree_set(node, "hfi1_0/ports/1/counters/port_rcv_errors", "40");
}

static void congest(struct gateway *node, bool begin)
{
    if (begin)
        tree_set(node, "hfi1_0/hw_counters/DcRcvBcn", "9000000");
}

static void crowd(struct gateway *node, bool begin)
{
    adapter_switch(node, 0, "taken", begin ? 15 : 0);
}

/* To the last node, which is then named too. */
static void stage(struct gateway *node, bool begin)
{
    if (begin)
        copy(node, format("%s:data/x", node->name), "n7:data/y", "");
}

static const struct plant {
    const char *code, *evidence;
    void (*make)(struct gateway *node, bool begin);
} plants[] = {
    {NULL, NULL, NULL},
    {"rate_degraded", "rate_gbps", narrow},
    {"link_down", "link_downs", drop},
    {"errors_rising", "port_rcv_errors", errors},
    {"congestion", "peak_becn_per_second", congest},
    {"contexts_exhausted", "seconds", crowd},
    {"own_transfers", "bytes", stage},
};

static void await_free_contexts(const struct gateway *node, int count)
{
    WAIT_FOR(int_of(first_unit(node), "contexts.free") == count);
}

/* Job 100 + i has plant i, on node i. */
static void run_job(size_t i)
{
    int job = 100 + (int)i;
    pid_t ranks[NODES];
    for (size_t k = 0; k < NODES; k++)
        ranks[k] = background(
            format("%s/rank.log", g.nodes[k]->dir),
            "env SLURM_JOB_ID=%d SOFTWARE_ADAPTER=%s PSM2_DEVICES=self,hfi PSM2_RCVTHREAD=0 "
            "HFI_NO_CPUAFFINITY=1 LD_PRELOAD=" BUILD_DIR
            "/test-bin/libsoftware_adapter.so " BUILD_DIR "/test-bin/hold_context",
            job, g.nodes[k]->dir);
    WAIT_FOR(json_array_size(at(report_of(job).json, "nodes")) == NODES);
    if (plants[i].make) {
        plants[i].make(g.nodes[i], true);
        WAIT_FOR(count_of(report_of(job).json, "causes"));
        plants[i].make(g.nodes[i], false);
        next_sample(g.nodes[i]);
        next_sample(g.nodes[NODES - 1]);
    }
    for (size_t k = 0; k < NODES; k++)
        kill(ranks[k], SIGKILL);
    for (size_t k = 0; k < NODES; k++) {
        wait_exit(ranks[k]);
        await_free_contexts(g.nodes[k], 16);
    }
    next_sample(g.a);
}

static void check_job(size_t i)
{
    json_t *report = expect(report_of(100 + (int)i), 200);
    CHECK(count_of(report, "nodes") == NODES && !count_of(report, "silent"), report);
    CHECK(count_of(report, "causes") == (plants[i].make == stage ? 2 : plants[i].make != NULL),
          report);
    if (!plants[i].code) {
        CHECK(member_is(report, "verdict", "'clean'"), report);
        return;
    }
    json_t *cause = at(report, "causes.0");
    assert_string_equal(text_of(cause, "code"), plants[i].code);
    CHECK(!strcmp(text_of(cause, "node"), g.nodes[i]->name) ||
              (plants[i].make == stage && member_is(cause, "node", "'n7'")),
          cause);
    CHECK(number_of(at(cause, "evidence"), plants[i].evidence) > 0, cause);
    CHECK(strcmp(text_of(cause, "from"), text_of(report, "from")) >= 0 &&
              strlen(text_of(cause, "remedy")) > 20,
          report);
}

TEST(each_planted_cause_comes_first_also_after_a_restart_and_a_clean_job_has_none)
{
    g = cluster_on_adapter("n[0-7]", 1);
    gateways_allow("link event");
    gateways_allow("cannot be reached");
    cluster_set(g, "lane_idle_timeout", "0.1");
    cluster_set(g, "sample_interval", "0.2");
    write_random(in(g.nodes[COUNT_OF(plants) - 1], "x"), 8 * MIB, 1);
    cluster_start(g);
    expect_problem(report_of(100), 404, "not_found", "job 100");
    for (size_t i = 0; i < COUNT_OF(plants); i++) {
        run_job(i);
        check_job(i);
    }
    for (size_t k = 0; k < NODES; k++)
        gateway_stop(g.nodes[k]);
    cluster_start(g);
    for (size_t i = 0; i < COUNT_OF(plants); i++)
        check_job(i);

    assert_contains(psmgate(0, g.b, "why --job 100").out, "The fabric was clean on all 8 nodes.");
    const char *text = psmgate(0, g.b, "why --job 101").out;
    assert_contains(text, " 1. n1: hfi1_0 port 1 ran narrow");
    assert_contains(text, "remedy:   Reseat");
    psmgate(3, g.b, "why --job 99");
    psmgate(2, g.b, "why --nodes n1");
}

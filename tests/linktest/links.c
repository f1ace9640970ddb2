/* Link tests on software adapters, all shaped so that the cores do not decide their speed. */
#include "../cli/run.h"
#include "tests/copying/adapter.h"

enum {
    SOUND_KB = 2000,
    SLOW_KB = 400
};

static struct cluster shaped(const char *hostlist, int units)
{
    struct cluster g = cluster_on_adapter(hostlist, units);
    cluster_set(g, "chunk_size", "64K");
    cluster_set(g, "window", "1");
    cluster_set(g, "sample_interval", "1");
    for (size_t i = 0; i < g.count; i++)
        adapter_switch(g.nodes[i], EVERY_UNIT, "rate", SOUND_KB);
    return g;
}

static struct response begin(const struct gateway *driver, int wait, const char *members)
{
    return send_json(driver, "POST", format("/v1/link-tests?wait=%d", wait), "{%s}", members);
}

static json_t *run(const struct gateway *driver, const char *members)
{
    json_t *test = expect(begin(driver, 0, members), 202);
    const char *id = text_of(test, "id");
    while (has_state(test, "running"))
        test = expect(get(driver, "/v1/link-tests/%s?wait=20", id), 200);
    return test;
}

TEST(of_sixteen_nodes_the_shaped_one_is_named_and_not_its_partners)
{
    struct cluster g = shaped("n[00-15]", 1);
    cluster_set(g, "max_endpoints", "1");
    adapter_switch(g.nodes[11], 0, "rate", SLOW_KB);
    cluster_start(g);
    json_t *test = run(g.a, "'nodes': 'n[00-15]', 'slow_below': 0.5");
    CHECK(has_state(test, "succeeded") && count_of(test, "rails") == 16 &&
              int_of(test, "rounds") <= 5,
          test);
    CHECK(count_of(test, "slow") == 1, at(test, "slow"));
    assert_string_equal(text_of(test, "slow.0.node"), "n11");
    assert_string_equal(text_of(test, "slow.0.unit"), "hfi1_0");
    assert_string_equal(text_of(test, "transport"), "psm2/hfi");
}

TEST(a_slow_rail_is_named_and_a_drained_node_left_out)
{
    struct cluster g = shaped("a,b,c,d", 2);
    adapter_switch(g.b, 1, "rate", SLOW_KB);
    cluster_start(g);
    expect(send_json(g.nodes[3], "POST", "/v1/drain", "%s", ""), 200);
    struct result result = psmgate(1, g.a, "linktest --all-pairs --slow-below 40 a,b,c,d");
    assert_contains(result.out, "1 of 6 rails is slow");
    assert_contains(result.out, "Slow: b hfi1_1 sends");
    assert_contains(result.out, "Not tested: d: d is drained");
    assert_contains(result.err, "Round 2 of 3");
    assert_int_equal(json_array_size(endpoints_of(g.nodes[3])), 0);
}

TEST(a_fallback_is_not_measured_and_a_test_can_be_cancelled)
{
    struct cluster g = shaped("a,b", 1);
    cluster_set(g, "transports", "psm2");
    adapter_subnet(g.b, 0, 1);
    gateways_allow("falls back");
    cluster_start(g);
    json_t *test = run(g.a, "'nodes': 'a,b'");
    CHECK(has_state(test, "failed") && !count_of(test, "rails") && count_of(test, "untested") == 2,
          test);
    assert_contains(text_of(test, "pairs.0.error.detail"), "psm2/shm");

    kill(g.b->pid, SIGSTOP);
    const char *path =
        format("/v1/link-tests/%s", text_of(expect(begin(g.a, 0, "'nodes': 'a,b'"), 202), "id"));
    expect_problem(begin(g.a, 0, "'nodes': 'a,b'"), 409, "conflict", "running");
    assert_true(has_state(expect(send_json(g.a, "DELETE", path, "%s", ""), 200), "cancelled"));
    kill(g.b->pid, SIGCONT);
    assert_int_equal(count_of(expect(get(g.a, "/v1/link-tests"), 200), "link_tests"), 2);

    expect_problem(begin(g.a, 0, "'nodes': 'a'"), 400, "invalid_request", "two nodes");
    expect_problem(begin(g.a, 0, "'nodes': 'a,z'"), 404, "unknown_peer", "z");
    expect_problem(begin(g.a, 0, "'nodes': 'a,b', 'allpairs': true"), 400, "invalid_request",
                   "all_pairs");
    expect_problem(get(g.a, "/v1/link-tests/7"), 404, "not_found", "'7'");
    expect(http(g.a, (struct call){"POST", "/v1/link-tests", "{}", .token = ""}), 401);
}

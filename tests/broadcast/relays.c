/* Broadcasts to a few nodes: bad hostlists, and relays that differ, fail or stall. */
#include "tests/copying/copying.h"

static json_t *result_of(const json_t *transfer, const char *node)
{
    json_t *result = find_by(at(transfer, "destinations"), "node", node);
    CHECK(result, transfer);
    return result;
}

static void assert_trees_arrived(struct cluster g)
{
    for (size_t i = 1; i < g.count; i++)
        assert_same_tree(in(g.a, "tree"), in(g.nodes[i], "tree"));
}

TEST(a_bad_hostlist_is_refused_before_anything_starts)
{
    static const char *const malformed[] = {"n[01-02", "n[02-01]", "n[]", "n[a-b]", "n01]"};
    struct cluster g = cluster_up("a,n[01-02]");
    write_text(in(g.a, "x"), "x");
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        expect_problem(post_transfer(g.a, "a:data/x", format("%s:data/x", malformed[i]), ""), 400,
                       "invalid_request", "destination");
    expect_problem(post_transfer(g.a, "a:data/x", "n[01-03]:data/x", ""), 404, "unknown_peer",
                   "n03");
    expect_problem(post_transfer(g.a, "a:data/x", "n[1-2]:data/x", ""), 404, "unknown_peer", "n1");
    expect_problem(post_transfer(g.a, "a:data/x", "n[1-999999999]:data/x", ""), 400,
                   "invalid_request", "4096");
    assert_int_equal(count_of(expect(get(g.a, "/v1/transfers"), 200), "transfers"), 0);
    assert_string_equal(must("ls -A %s", g.b->data), "");
    json_t *done = copy(g.b, "a:data/x", "n02,a,n[01-02]:data/y", "");
    assert_int_equal(count_of(done, "destinations"), 3);
    for (size_t i = 0; i < g.count; i++)
        assert_same_file(in(g.a, "x"), in(g.nodes[i], "y"));
}

TEST(relays_pass_on_the_sources_files_whatever_they_had)
{
    struct cluster g = cluster_up("a,b,c,d");
    make_mixed_tree(in(g.a, "tree"), 12 * MIB, 1);
    write_text(in(g.b, "tree/nothing"), "b's own version");
    write_random(in(g.b, "tree/large"), 12 * MIB, 9);
    write_text(in(g.b, "tree/private"), "b's own file");
    json_t *done = copy(g.a, "a:data/tree", "b,c,d:data/tree", "'existing':'keep'");
    assert_int_equal(int_of(result_of(done, "b"), "files_skipped"), 2);
    assert_string_equal(read_text(in(g.b, "tree/nothing")), "b's own version");
    assert_same_tree(in(g.a, "tree"), in(g.c, "tree"));
    assert_same_tree(in(g.a, "tree"), in(g.nodes[3], "tree"));

    must("rm %s %s %s", in(g.b, "tree/private"), in(g.nodes[3], "tree/large"),
         in(g.nodes[3], "tree/d0/e0/f12"));
    copy(g.a, "a:data/tree", "b,c,d:data/tree", "'existing':'update'");
    assert_trees_arrived(g);
}

TEST(results_are_per_node_and_a_retry_touches_only_the_failed)
{
    struct cluster g = cluster_new("a,b,c,d,e");
    gateway_unset(g.c, "export");
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    cluster_start(g);
    make_mixed_tree(in(g.a, "tree"), 12 * MIB, 1);
    write_text(in(g.b, "tree/large/x"), "a folder is in the way");
    json_t *failed = await_end(g.a, submit(g.a, "a:data/tree", "b,c,d,e:data/tree", ""), "failed");
    CHECK(has_state(result_of(failed, "b"), "failed"), failed);
    assert_string_equal(text_of(find_by(at(failed, "errors"), "node", "b"), "path"), "large");
    assert_string_equal(text_of(result_of(failed, "c"), "error.code"), "unknown_export");
    for (size_t i = 3; i < g.count; i++) {
        CHECK(has_state(result_of(failed, g.nodes[i]->name), "succeeded"), failed);
        assert_same_tree(in(g.a, "tree"), in(g.nodes[i], "tree"));
        gateway_stop(g.nodes[i]);
    }

    must("rm -r %s", in(g.b, "tree/large"));
    gateway_stop(g.c);
    gateway_set(g.c, "export", "data=%s", g.c->data);
    gateway_start(g.c);
    await_end(g.a, retry(g.a, failed), "succeeded");
    assert_trees_arrived(g);
}

TEST(the_rest_route_around_a_frozen_relay_which_catches_up)
{
    struct cluster g = cluster_new("a,b,c,d");
    cluster_set(g, "stall_timeout", "1.5");
    gateways_allow(WARN_LANE_FAILED);
    gateway_allow(g.b, "thread has not answered");
    gateway_allow(g.b, "hangs for some of its files"); /* if it was frozen in a write */
    cluster_start(g);
    make_mixed_tree(in(g.a, "tree"), 12 * MIB, 1);
    json_t *transfer = submit_at(g.a, "a:data/tree", "b,c,d:data/tree", 8 * MIB);
    WAIT_FOR(exists(in(g.nodes[3], "tree")));
    pid_t pids[16];
    size_t count = gateway_children(g.b, pids, COUNT_OF(pids) - 1);
    pids[count++] = g.b->pid;
    for (size_t i = 0; i < count; i++)
        kill(pids[i], SIGSTOP);
    WAIT_FOR(has_state(result_of(refresh(g.a, transfer), "c"), "succeeded") &&
             has_state(result_of(refresh(g.a, transfer), "d"), "succeeded"));
    for (size_t i = 0; i < count; i++)
        kill(pids[i], SIGCONT);
    await_end(g.a, transfer, "succeeded");
    assert_trees_arrived(g);
}

TEST(a_relay_whose_lane_opens_slowly_has_not_stalled)
{
    struct cluster g = cluster_new("a,b,c,d");
    const char *delay = format("%s/delay", g.b->dir);
    gateway_env(g.b, "LD_PRELOAD", BUILD_DIR "/test-bin/libdelayed_open.so");
    gateway_env(g.b, "ASAN_OPTIONS", "verify_asan_link_order=0");
    gateway_env(g.b, "DELAY_OPEN_FILE", "%s", delay);
    gateway_set(g.a, "stall_timeout", "1.5");
    gateway_set(g.a, "log_level", "info");
    cluster_set(g, "conn_timeout", "20");
    cluster_start(g);
    write_text(delay, "");
    write_text(in(g.a, "x"), "x");
    json_t *transfer = submit(g.a, "a:data/x", "b,c,d:data/x", "");
    WAIT_FOR(count_of(endpoints_of(g.b), ""));
    clock_sleep(2); /* past stall_timeout */
    unlink(delay);
    transfer = await_end(g.a, transfer, "succeeded");
    assert_lacks(gateway_log(g.a), "routing around");
    assert_string_equal(text_of(result_of(transfer, "d"), "via"), "b");
}

TEST(a_node_that_is_down_fails_alone)
{
    struct cluster g = cluster_new("a,b,c,d");
    gateway_set(g.a, "peer_timeout", "3");
    gateway_allow(g.a, WARN_TRANSFER_FAILED "*cannot reach b");
    for (size_t i = 0; i < g.count; i++)
        if (g.nodes[i] != g.b)
            gateway_start(g.nodes[i]);
    expect(probe(g.a, "c", "latency"), 200);
    expect(probe(g.c, "d", "latency"), 200);
    write_random(in(g.a, "x"), 8 * MIB, 1);
    json_t *failed = await_end(g.a, submit(g.a, "a:data/x", "b,c,d:data/x", ""), "failed");
    assert_string_equal(text_of(result_of(failed, "b"), "error.code"), "peer_unreachable");
    CHECK(count_of(failed, "errors") == 1, failed);
    assert_same_file(in(g.a, "x"), in(g.c, "x"));
    assert_same_file(in(g.a, "x"), in(g.nodes[3], "x"));
}

TEST(nodes_with_one_endpoint_each_all_get_their_copy)
{
    struct cluster g = cluster_new("a,b,c,d");
    cluster_set(g, "max_endpoints", "1");
    cluster_start(g);
    make_mixed_tree(in(g.a, "tree"), 12 * MIB, 1);
    copy(g.a, "a:data/tree", "b,c,d:data/tree", "");
    assert_trees_arrived(g);
}

TEST(cancelling_a_broadcast_cleans_every_node)
{
    struct cluster g = cluster_up("a,b,c,d");
    write_random(in(g.a, "x"), 32 * MIB, 1);
    json_t *transfer = submit_at(g.a, "a:data/x", "b,c,d:data/x", MIB);
    WAIT_FOR(*staged_files(g.nodes[3]));
    cancel(g.a, transfer);
    for (size_t i = 1; i < g.count; i++)
        WAIT_FOR(!*must("ls -A %s", g.nodes[i]->data));
}

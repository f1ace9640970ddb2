/* POST /v1/drain and its undo. */
#include "tests/copying/copying.h"

static void set_drained(const struct gateway *gateway, bool drained)
{
    struct call call = {drained ? "POST" : "DELETE", "/v1/drain", .body = drained ? "" : NULL};
    assert_int_equal(json_is_true(at(expect(http(gateway, call), 200), "drained")), drained);
    assert_int_equal(json_is_true(at(expect(get(gateway, "/v1/node"), 200), "drained")), drained);
}

static void pause_and_resume(size_t end)
{
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "delay", "600"); /* a drain does not wait for this */
    cluster_start(g);
    write_random(in(g.a, "x"), 8 * MIB, 1);
    json_t *transfer = await_bytes(g.a, submit_at(g.a, "a:data/x", "b:data/x", 5 * MIB), 1);
    pid_t worker = worker_to(g.nodes[end], g.nodes[!end]->name);
    set_drained(g.nodes[end], true);
    assert_false(process_alive(worker));
    assert_int_equal(count_of(endpoints_of(g.nodes[end]), ""), 0);
    await_waiting(g.a, transfer, "drain");
    expect_problem(get(g.nodes[end], "/readyz"), 503, "draining", "drain");
    expect(get(g.nodes[end], "/healthz"), 200);
    assert_false(exists(in(g.b, "x")));

    set_drained(g.nodes[end], false);
    await_end(g.a, transfer, "succeeded");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
    expect(get(g.nodes[end], "/readyz"), 200);
    set_drained(g.a, true);
    set_drained(g.b, true);
}

TEST(draining_the_source_pauses_a_copy)
{
    pause_and_resume(0);
}

TEST(draining_the_destination_pauses_a_copy)
{
    pause_and_resume(1);
}

TEST(a_drain_holds_over_a_restart_and_beyond_peer_timeout)
{
    struct cluster g = cluster_new("a,b");
    gateway_set(g.a, "peer_timeout", "2");
    gateway_set(g.b, "lazy_conn", "no");
    gateway_start(g.b);
    set_drained(g.b, true);
    set_drained(g.b, true);
    gateway_kill(g.b);
    cluster_start(g);
    write_text(in(g.a, "x"), "x");
    expect_problem(probe(g.a, "b", "latency"), 503, "draining", "drain");
    json_t *transfer = await_waiting(g.a, submit(g.a, "a:data/x", "b:data/x", ""), "drain");
    transfer = expect(get(g.a, "/v1/transfers/%s?wait=2.5", text_of(transfer, "id")), 200);
    CHECK(!has_ended(transfer), transfer);
    assert_int_equal(count_of(endpoints_of(g.b), ""), 0);
    set_drained(g.b, false);
    set_drained(g.b, false);
    await_end(g.a, transfer, "succeeded");
}

TEST(a_frozen_worker_does_not_hold_up_a_drain)
{
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "stall_timeout", "600");
    gateway_set(g.a, "timeout", "600");
    cluster_start(g);
    expect(probe(g.a, "b", "latency"), 200);
    pid_t worker = worker_to(g.a, "b");
    kill(worker, SIGSTOP);
    set_drained(g.a, true);
    assert_false(process_alive(worker));
    expect(http(g.a, (struct call){.method = "DELETE", .path = "/v1/drain", .token = ""}), 401);
}

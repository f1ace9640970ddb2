/* A link that is down is waited for, and the node whose link it is is named. */
#include "links.h"

#define DOWN "the link of hfi1_0 port 1 is down"

static struct cluster pair(void)
{
    struct cluster g = cluster_on_adapter("a,b", 1);
    gateways_allow(DOWN);
    write_random(in(g.a, "x"), 2 * MIB, 1);
    return g;
}

static void wait_out_an_outage(struct cluster g, struct gateway *down, const char *options)
{
    adapter_link(down, 0, false);
    await_hfi(down, "unavailable");
    json_t *transfer = submit(g.a, "a:data/x", "b:data/x", options);
    await_waiting(g.a, transfer, format("on %s: " DOWN, down->name));
    adapter_link(down, 0, true);
    assert_went_by(await_end(g.a, transfer, "succeeded"), "psm2/hfi");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
}

TEST(a_running_copy_waits_for_the_link_of_either_end_and_resumes)
{
    struct cluster g = pair();
    allow_link_down(g.a);
    allow_link_down(g.b);
    cluster_start(g);
    write_random(in(g.a, "x"), 8 * MIB, 1);
    json_t *transfer = submit_at(g.a, "a:data/x", "b:data/x", 4 * MIB);
    for (size_t i = 0; i < g.count; i++) {
        await_bytes(g.a, transfer, (int64_t)(1 + 2 * i) * MIB);
        adapter_link(g.nodes[i], 0, false);
        await_waiting(g.a, transfer, format("on %s: " DOWN, g.nodes[i]->name));
        adapter_link(g.nodes[i], 0, true);
    }
    assert_went_by(await_end(g.a, transfer, "succeeded"), "psm2/hfi");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
    /* Both logs put the first outage down to a, and the second to b. */
    for (size_t i = 0; i < g.count; i++) {
        assert_contains(gateway_log(g.nodes[i]), "failed: psm2/hfi on a: " DOWN);
        assert_contains(gateway_log(g.nodes[i]), "failed: psm2/hfi on b: " DOWN);
    }
}

TEST(a_link_that_is_down_from_the_start_is_waited_for)
{
    struct cluster g = pair();
    allow_link_down(g.b);
    adapter_link(g.b, 0, false);
    cluster_start(g);
    expect_problem(probe(g.a, "b", "latency"), 503, "unavailable", "on b: " DOWN);
    wait_out_an_outage(g, g.b, "");
}

TEST(a_copy_that_may_not_fall_back_waits_for_the_link)
{
    struct cluster g = pair();
    cluster_set(g, "transports", "psm2");
    allow_link_down(g.b);
    gateways_allow("the lane to");
    cluster_start(g);
    wait_out_an_outage(g, g.b, "'allow_fallback':false");
}

TEST(peer_timeout_ends_the_wait)
{
    struct cluster g = pair();
    gateway_set(g.a, "peer_timeout", "0.3");
    allow_link_down(g.a);
    adapter_link(g.a, 0, false);
    cluster_start(g);
    json_t *failed =
        await_failure(g.a, submit(g.a, "a:data/x", "b:data/x", ""), "unavailable", "on a: " DOWN);
    assert_contains(dump(failed), "peer_timeout");
}

TEST(a_node_without_an_adapter_is_not_waited_for_even_if_the_other_link_is_down)
{
    struct cluster g = cluster_new("a,b");
    gateway_on_adapter(g.a, 1);
    gateway_set(g.b, "transports", "psm2/hfi");
    gateway_set(g.b, "sysfs_root", "%s", g.b->data);
    allow_link_down(g.a);
    gateways_allow("no hfi1 unit");
    adapter_link(g.a, 0, false);
    cluster_start(g);
    write_text(in(g.a, "x"), "x");
    write_text(in(g.b, "x"), "x");
    await_failure(g.a, submit(g.a, "a:data/x", "b:data/y", ""), "no_transport", "no hfi1 unit");
    await_failure(g.b, submit(g.b, "b:data/x", "a:data/y", ""), "no_transport", "no hfi1 unit");
}

static void wait_beside_the_release(size_t old)
{
    struct cluster g = pair();
    use_release(g.nodes[old]);
    allow_link_down(g.a);
    allow_link_down(g.b);
    gateways_allow("the lane to");
    cluster_start(g);
    wait_out_an_outage(g, g.nodes[old], "");
    wait_out_an_outage(g, g.nodes[1 - old], "");
}

TEST(an_earlier_release_that_asks_waits_too)
{
    wait_beside_the_release(0);
}

TEST(an_earlier_release_that_is_asked_is_waited_for)
{
    wait_beside_the_release(1);
}

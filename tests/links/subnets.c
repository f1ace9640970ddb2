/* The two ends of a lane take units that can reach each other. */
#include "links.h"

/* Each node has a unit on subnet 1 and one on subnet 2, but not under the same numbers. */
static struct cluster crossed(void)
{
    struct cluster g = cluster_on_adapter("a,b", 2);
    for (int unit = 0; unit < 2; unit++) {
        adapter_subnet(g.a, unit, 1 + unit);
        adapter_subnet(g.b, unit, 2 - unit);
    }
    write_random(in(g.a, "x"), MIB, 1);
    return g;
}

static int64_t unit_to(const struct gateway *gateway, const char *peer)
{
    return int_of(endpoint_to(gateway, peer), "unit");
}

TEST(a_striped_copy_uses_both_subnets)
{
    struct cluster g = crossed();
    cluster_start(g);
    write_random(in(g.a, "x"), 16 * MIB, 1);
    json_t *done = copy(g.a, "a:data/x", "b:data/x", "");
    CHECK(int_of(done, "lanes") == 2 && int_of(done, "attempts") == 1, done);
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
    for (int unit = 0; unit < 2; unit++)
        WAIT_FOR(adapter_count(g.b, unit, "expected_bytes") >= 8 * MIB);
}

TEST(a_peer_with_one_unit_is_met_on_its_subnet_whoever_asks)
{
    struct cluster g = crossed();
    gateway_set(g.b, "hfi_unit", "0");
    cluster_start(g);
    for (size_t i = 0; i < 4; i++) {
        expect(probe(g.nodes[i / 2], g.nodes[1 - i / 2]->name, "latency"), 200);
        assert_int_equal(unit_to(g.a, "b"), 1);
        expect(http(g.a, (struct call){"POST", "/v1/drain", .body = ""}), 200);
        expect(http(g.a, (struct call){.method = "DELETE", .path = "/v1/drain"}), 200);
    }
}

TEST(with_no_subnet_in_common_a_copy_fails_at_once_and_names_them)
{
    struct cluster g = crossed();
    cluster_set(g, "hfi_unit", "0");
    gateway_allow(g.a, "subnet");
    cluster_start(g);
    json_t *failed = await_failure(g.a, submit(g.a, "a:data/x", "b:data/x", ""), "no_transport",
                                   "0xfe80000000000002");
    assert_int_equal(int_of(failed, "attempts"), 1);
}

TEST(when_only_unlike_subnets_are_up_a_copy_waits_for_a_link)
{
    struct cluster g = crossed();
    for (size_t i = 0; i < g.count; i++) {
        allow_link_down(g.nodes[i]);
        adapter_link(g.nodes[i], 1, false);
    }
    cluster_start(g);
    json_t *transfer = submit(g.a, "a:data/x", "b:data/x", "");
    await_waiting(g.a, transfer, "the link of hfi1_1 port 1 is down");
    adapter_link(g.a, 1, true);
    await_end(g.a, transfer, "succeeded");
    assert_int_equal(unit_to(g.a, "b"), 1);
}

static void meet_the_release(size_t old)
{
    struct cluster g = crossed();
    use_release(g.nodes[old]);
    cluster_set(g, "conn_timeout", "2");
    gateways_allow("the lane to");
    cluster_start(g);
    copy(g.a, "a:data/x", "b:data/x", "");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
}

TEST(an_earlier_release_that_asks_is_met_after_a_miss)
{
    meet_the_release(0);
}

TEST(an_earlier_release_that_is_asked_is_met_after_a_miss)
{
    meet_the_release(1);
}

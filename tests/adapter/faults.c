/* Trees and broadcasts on a fabric that loses packets, is congested, or goes away for a while. */
#include "tests/copying/adapter.h"

struct copies {
    struct cluster g;
    json_t *tree, *broadcast;
};

static struct copies start_copies(struct cluster g, int64_t bytes_per_second)
{
    cluster_start(g);
    make_mixed_tree(in(g.a, "tree"), 6 * MIB, 1);
    return (struct copies){g, submit_at(g.a, "a:data/tree", "b:data/alone", bytes_per_second),
                           submit_at(g.a, "a:data/tree", "b,c:data/tree", bytes_per_second)};
}

static void assert_identical(struct copies copies)
{
    struct cluster g = copies.g;
    await_end(g.a, copies.tree, "succeeded");
    await_end(g.a, copies.broadcast, "succeeded");
    assert_same_tree(in(g.a, "tree"), in(g.b, "alone"));
    assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));
    assert_same_tree(in(g.a, "tree"), in(g.c, "tree"));
}

static struct cluster copy_with(const char *name, int value)
{
    struct cluster g = cluster_on_adapter("a,b,c", 1);
    for (size_t i = 0; i < g.count; i++)
        adapter_switch(g.nodes[i], 0, name, value);
    assert_identical(start_copies(g, GIB));
    return g;
}

TEST(they_arrive_identical_with_one_packet_in_200_lost)
{
    assert_true(adapter_count(copy_with("loss", 200).a, 0, "lost_packets") > 0);
}

TEST(they_arrive_identical_under_fecn)
{
    assert_true(adapter_count(copy_with("fecn", 4).a, 0, "DcRcvBcn") > 0);
}

TEST(they_arrive_identical_across_an_outage_of_20_seconds)
{
    struct cluster g = cluster_on_adapter("a,b,c", 1);
    for (size_t i = 0; i < g.count; i++) {
        gateway_unset(g.nodes[i], "stall_timeout");
        gateway_unset(g.nodes[i], "conn_timeout");
    }
    gateways_allow("link");
    gateways_allow(WARN_LANE_FAILED);
    struct copies copies = start_copies(g, 4 * MIB);
    await_bytes(g.a, copies.broadcast, MIB);
    adapter_link(g.a, 0, false);
    clock_sleep(20);
    await_waiting(g.a, copies.tree, "down");
    await_waiting(g.a, copies.broadcast, "down");
    adapter_link(g.a, 0, true);
    assert_identical(copies);
}

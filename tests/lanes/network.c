/* Gateways in separate network namespaces, over ofi. */
#include "tests/copying/copying.h"

static const char *ofi_name(const struct gateway *gateway)
{
    return text_of(transport_entry(gateway, "ofi"), "transport");
}

TEST(files_and_trees_cross_between_namespaces)
{
    struct cluster g = cluster_on_network("a,b");
    cluster_start(g);
    copy_threshold_sizes(g, ofi_name(g.a));
    make_mixed_tree(in(g.b, "tree"), 9 * MIB, 1);
    copy(g.a, "b:data/tree", "a:data/tree", "");
    assert_same_tree(in(g.b, "tree"), in(g.a, "tree"));
    const char *listeners = must("%s ss -Hltn | awk '{print $4}'", g.a->prefix);
    assert_contains(listeners, address_of(g.a));
    assert_lacks(listeners, "0.0.0.0");
    assert_lacks(listeners, "*");
}

TEST(a_network_cut_for_20_s_in_mid_copy_ends_in_an_identical_copy)
{
    struct cluster g = cluster_on_network("a,b");
    cluster_set(g, "stall_timeout", "5");
    cluster_set(g, "conn_timeout", "5");
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    make_mixed_tree(in(g.a, "tree"), 12 * MIB, 1);
    json_t *transfer = submit_at(g.a, "a:data/tree", "b:data/tree", 8 * MIB);
    await_bytes(g.a, transfer, MIB / 2);
    network_cut(g.a, g.b);
    transfer = expect(get(g.a, "/v1/transfers/%s?wait=20", text_of(transfer, "id")), 200);
    CHECK(!has_ended(transfer) && json_is_string(at(transfer, "waiting")), transfer);
    expect(get(g.b, "/healthz"), 200);
    network_heal(g.a, g.b);
    await_end(g.a, transfer, "succeeded");
    assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));
}

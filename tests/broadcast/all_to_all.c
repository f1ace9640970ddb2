/* More links than endpoints: taking slots on two nodes must not deadlock. */
#include "tests/copying/copying.h"

enum {
    NODES = 8
};

TEST(eight_gateways_with_two_endpoints_each_finish)
{
    struct cluster g = cluster_new("n[1-8]");
    cluster_set(g, "max_endpoints", "2");
    cluster_set(g, "lane_idle_timeout", "1h");
    cluster_start(g);
    json_t *transfers[NODES][NODES] = {0};
    for (size_t from = 0; from < NODES; from++)
        write_random(in(g.nodes[from], "x"), 300 * KIB, from);
    for (size_t step = 1; step < NODES; step++) {
        for (size_t from = 0; from < NODES; from++) {
            size_t to = (from + step) % NODES;
            transfers[from][to] = submit(g.nodes[from], format("n%zu:data/x", from + 1),
                                         format("n%zu:data/from-%zu", to + 1, from), "");
        }
    }
    for (size_t from = 0; from < NODES; from++) {
        for (size_t to = 0; to < NODES; to++) {
            if (to == from)
                continue;
            assert_in_range(count_of(endpoints_of(g.nodes[to]), ""), 0, 2);
            await_end(g.nodes[from], transfers[from][to], "succeeded");
            assert_same_file(in(g.nodes[from], "x"), in(g.nodes[to], "from-%zu", from));
        }
    }
}

TEST(crossing_broadcasts_with_two_endpoints_each_finish)
{
    struct cluster g = cluster_new("a,b,c,d");
    static const char *const others[] = {"b,c,d", "d,a,c", "a,d,b", "c,b,a"};
    json_t *transfers[COUNT_OF(others)];
    cluster_set(g, "max_endpoints", "2");
    cluster_start(g);
    for (size_t i = 0; i < g.count; i++)
        write_random(in(g.nodes[i], "%zu", i), 12 * MIB, i);
    for (size_t i = 0; i < g.count; i++)
        transfers[i] = submit(g.nodes[i], format("%s:data/%zu", g.nodes[i]->name, i),
                              format("%s:data/%zu", others[i], i), "");
    for (size_t i = 0; i < g.count; i++) {
        await_end(g.nodes[i], transfers[i], "succeeded");
        for (size_t k = 0; k < g.count; k++)
            assert_same_file(in(g.nodes[i], "%zu", i), in(g.nodes[k], "%zu", i));
    }
}

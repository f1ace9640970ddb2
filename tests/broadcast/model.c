/* The choice of chain or tree, at sizes of cluster that no test can start. */
#include "server/transfers/driver/model.h"

#include "tests/harness/harness.h"

TEST(a_thousand_nodes_take_a_tree_up_to_about_4_gb)
{
    assert_true(model_prefers_tree(1000000000, 1000));
    assert_true(model_prefers_tree(4000000000, 1000));
    assert_false(model_prefers_tree(4500000000, 1000));
    assert_false(model_prefers_tree(INT64_MAX, 4096));
}

TEST(a_few_nodes_take_a_tree_only_where_slow_links_would_gain_too)
{
    assert_true(model_prefers_tree(5 << 20, 16));
    assert_false(model_prefers_tree(32 << 20, 16));
    assert_true(model_prefers_tree(1, 3));
    assert_false(model_prefers_tree(1, 2));
}

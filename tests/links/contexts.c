/* With one context to a node, an idle lane gives way to work. */
#include "links.h"

/* Nothing but new work closes a lane here, and a lane that closes gracefully takes minutes. */
static struct cluster with_one_context_on_a(void)
{
    struct cluster g = cluster_on_adapter("a,b,c", 1);
    adapter_contexts(g.a, 0, 1);
    gateway_allow(g.a, "context");
    cluster_set(g, "lane_idle_timeout", "600");
    cluster_set(g, "delay", "600");
    for (size_t i = 0; i < g.count; i++)
        write_random(in(g.nodes[i], "x"), MIB, i);
    return g;
}

static void await_no_free_context(const struct gateway *gateway)
{
    WAIT_FOR(int_of(expect(get(gateway, "/v1/units/hfi1_0"), 200), "contexts.free") == 0);
}

static void give_way_at_either_end(struct cluster g, bool sampled)
{
    copy(g.a, "a:data/x", "b:data/y", "");
    if (sampled)
        await_no_free_context(g.a);
    copy(g.a, "a:data/x", "c:data/y", "");
    if (sampled)
        await_no_free_context(g.a);
    copy(g.b, "b:data/x", "a:data/y", "");
    assert_same_file(in(g.a, "x"), in(g.c, "y"));
    assert_same_file(in(g.b, "x"), in(g.a, "y"));
    WAIT_FOR(!count_of(endpoints_of(g.c), ""));
    assert_int_equal(log_count(g.c, "the lane to"), 1);
}

TEST(an_idle_lane_gives_way_at_the_end_that_asks_and_at_the_other)
{
    struct cluster g = with_one_context_on_a();
    cluster_start(g);
    give_way_at_either_end(g, true);
}

TEST(it_does_so_before_the_next_sample_of_the_unit)
{
    struct cluster g = with_one_context_on_a();
    gateway_set(g.a, "sample_interval", "600");
    cluster_start(g);
    give_way_at_either_end(g, false);
}

TEST(a_busy_lane_is_named_and_waited_for_without_a_worker_at_the_peer)
{
    struct cluster g = with_one_context_on_a();
    gateway_set(g.c, "log_level", "info");
    cluster_start(g);
    write_random(in(g.a, "long"), 15 * MIB, 1);
    json_t *slow = submit_at(g.a, "a:data/long", "b:data/long", MIB);
    await_no_free_context(g.a);
    json_t *transfer = submit(g.a, "a:data/x", "c:data/y", "");
    await_waiting(g.a, transfer, "a has no free context on hfi1_0; held by: its own lane to b");
    assert_lacks(text_of(refresh(g.a, transfer), "waiting"), "cannot see");
    await_bytes(g.a, slow, 2 * MIB);
    assert_int_equal(log_count(g.c, "the lane to"), 0);
    cancel(g.a, slow);
    await_end(g.a, transfer, "succeeded");
}

TEST(lanes_that_are_only_kept_open_do_not_push_each_other_out)
{
    struct cluster g = with_one_context_on_a();
    cluster_set(g, "lazy_conn", "no");
    cluster_start(g);
    WAIT_FOR(connected_count(g.a) == 1);
    json_t *first = endpoints_of(g.a);
    /* While this runs, each gateway asks twice or more for the lanes that it lacks. */
    write_random(in(g.b, "long"), 3 * MIB, 1);
    await_end(g.b, submit_at(g.b, "b:data/long", "c:data/long", MIB), "succeeded");
    json_t *kept = find_by(first, "state", "connected");
    assert_int_equal(worker_to(g.a, text_of(kept, "peer")), int_of(kept, "pid"));
}

/* Falling back when psm2/hfi does not work, and moving back when it does again. */
#include "links.h"

#define SLOW (256 * KIB)

static struct cluster pair(int units)
{
    struct cluster g = cluster_on_adapter("a,b", units);
    cluster_set(g, "transports", "psm2");
    cluster_set(g, "conn_timeout", "2");
    gateways_allow("the lane to");
    write_random(in(g.a, "x"), MIB, 1);
    write_random(in(g.a, "long"), 15 * MIB, 2);
    return g;
}

static json_t *await_transport(const struct gateway *gateway, const json_t *transfer,
                               const char *transport)
{
    json_t *now;
    WAIT_FOR(!strcmp(text_at(now = refresh(gateway, transfer), "transport"), transport));
    return now;
}

/* Waits for a trial of psm2/hfi to begin and to fail. */
static void await_failed_trial(const struct gateway *gateway)
{
    WAIT_FOR(find_by(endpoints_of(gateway), "transport", "psm2/hfi"));
    WAIT_FOR(!find_by(endpoints_of(gateway), "transport", "psm2/hfi"));
}

TEST(with_all_packets_lost_a_copy_falls_back_stays_there_and_moves_back_after_the_repair)
{
    struct cluster g = pair(1);
    cluster_set(g, "max_endpoints", "1");
    adapter_switch(g.b, 0, "loss", 1);
    cluster_start(g);
    json_t *transfer = submit_at(g.a, "a:data/long", "b:data/long", SLOW);
    assert_contains(text_of(await_transport(g.a, transfer, "psm2/shm"), "fallback"), "connect");
    assert_contains(text_of(expect(probe(g.b, "a", "latency"), 200), "fallback"), "psm2/hfi");
    json_t *strict = submit(g.a, "a:data/x", "b:data/x", "'allow_fallback':false");
    await_waiting(g.a, strict, "connect");

    pid_t worker = worker_to(g.a, "b");
    long warnings = log_count(g.a, " warn ");
    await_failed_trial(g.a);
    assert_int_equal(worker_to(g.a, "b"), worker);
    assert_int_equal(int_of(refresh(g.a, transfer), "attempts"), 1);
    assert_int_equal(log_count(g.a, " warn "), warnings);

    adapter_switch(g.b, 0, "loss", 0);
    json_t *moved = await_transport(g.a, transfer, "psm2/hfi");
    CHECK(json_is_null(at(moved, "fallback")), moved);
    assert_went_by(await_end(g.a, strict, "succeeded"), "psm2/hfi");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
    cancel(g.a, transfer);
}

static void move_back_after_an_outage(struct cluster g)
{
    allow_link_down(g.b);
    adapter_link(g.b, 0, false);
    cluster_start(g);
    json_t *transfer = submit_at(g.a, "a:data/long", "b:data/long", 2 * MIB);
    assert_contains(text_of(await_transport(g.a, transfer, "psm2/shm"), "fallback"),
                    "on b: the link of hfi1_0");
    adapter_link(g.b, 0, true);
    await_transport(g.a, transfer, "psm2/hfi");
    assert_went_by(copy(g.a, "a:data/x", "b:data/x", "'allow_fallback':false"), "psm2/hfi");
    await_end(g.a, transfer, "succeeded");
    assert_same_file(in(g.a, "long"), in(g.b, "long"));
}

TEST(a_running_copy_moves_back_when_the_link_returns)
{
    move_back_after_an_outage(pair(1));
}

TEST(an_earlier_release_is_moved_back_too)
{
    struct cluster g = pair(1);
    use_release(g.a);
    move_back_after_an_outage(g);
}

TEST(another_unit_is_tried_before_a_lesser_transport)
{
    struct cluster g = pair(2);
    adapter_switch(g.b, 0, "loss", 1);
    cluster_start(g);
    assert_went_by(copy(g.a, "a:data/x", "b:data/x", ""), "psm2/hfi");
    assert_int_equal(int_of(endpoint_to(g.b, "a"), "unit"), 1);
}

TEST(with_nothing_to_fall_back_to_a_copy_waits_and_says_why)
{
    struct cluster g = pair(1);
    cluster_set(g, "transports", "psm2/hfi");
    adapter_switch(g.a, 0, "loss", 1);
    cluster_start(g);
    json_t *transfer = submit(g.a, "a:data/x", "b:data/x", "");
    await_waiting(g.a, transfer, "connect");
    adapter_switch(g.a, 0, "loss", 0);
    assert_went_by(await_end(g.a, transfer, "succeeded"), "psm2/hfi");
}

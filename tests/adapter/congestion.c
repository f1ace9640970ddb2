/* FECNs at the receiver make libpsm2 send BECNs, and those slow the sender. */
#include "tests/copying/adapter.h"

#define RATE (16 * MIB)

static json_t *start_copy(struct cluster g)
{
    gateway_set(g.a, "congestion_becn_rate", "1");
    gateway_set(g.a, "sample_interval", "0.5");
    cluster_start(g);
    write_random(in(g.a, "x"), 64 * MIB, 1);
    json_t *transfer = await_bytes(g.a, submit_at(g.a, "a:data/x", "b:data/x", RATE), MIB);
    adapter_switch(g.b, 0, "fecn", 1);
    WAIT_FOR(json_is_true(at(expect(get(g.a, "/v1/units/hfi1_0"), 200), "ports.0.congested")));
    return transfer;
}

static bool is_congested(const json_t *transfer)
{
    return json_is_true(at(transfer, "congested"));
}

TEST(becns_slow_a_copy_which_speeds_up_again)
{
    struct cluster g = cluster_on_adapter("a,b", 1);
    json_t *transfer = start_copy(g), *slow, *now;
    WAIT_FOR(is_congested(slow = refresh(g.a, transfer)) &&
             json_number_value(at(slow, "bytes_per_second")) > 0 &&
             number_of(slow, "bytes_per_second") < 2 * MIB);
    CHECK(has_state(slow, "running"), slow);
    adapter_switch(g.b, 0, "fecn", 0);
    WAIT_FOR(!is_congested(now = refresh(g.a, transfer)) &&
             number_of(now, "bytes_per_second") > 2 * number_of(slow, "bytes_per_second"));
    await_end(g.a, transfer, "succeeded");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
}

TEST(without_congestion_backoff_they_do_not)
{
    struct cluster g = cluster_on_adapter("a,b", 1);
    gateway_set(g.a, "congestion_backoff", "no");
    json_t *transfer = start_copy(g), *now;
    WAIT_FOR(has_ended(now = refresh(g.a, transfer)) || is_congested(now));
    CHECK(has_state(now, "succeeded"), now);
}

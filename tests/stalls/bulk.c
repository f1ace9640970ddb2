/* Bulk data that stops while pings pass, and what must not be taken for that. */
#include "tests/copying/adapter.h"

#define STALLED "bulk data is stalled"

static struct cluster pair_to_stall(void)
{
    struct cluster g = cluster_on_adapter("a,b", 1);
    cluster_set(g, "stall_timeout", "1");
    gateways_allow(WARN_LANE_FAILED);
    return g;
}

static json_t *stall_finding(const struct gateway *gateway)
{
    return find_by(at(get(gateway, "/v1/health").json, "findings"), "code", "bulk_stalled");
}

static struct output command(const struct gateway *gateway, const char *words)
{
    return shell("PSMGATE_URL=%s PSMGATE_TOKEN=%s " PSMGATE " %s", gateway->url, gateway->token,
                 words);
}

static void stall_in_mid_copy(int kind)
{
    struct cluster g = pair_to_stall();
    cluster_start(g);
    write_random(in(g.a, "x"), 12 * MIB, 1);
    json_t *transfer = await_bytes(g.a, submit_at(g.a, "a:data/x", "b:data/x", 8 * MIB), 1);
    pid_t worker = worker_to(g.a, "b");
    adapter_switch(g.a, 0, "stall", kind);
    await_waiting(g.a, transfer, STALLED);
    WAIT_FOR(!process_alive(worker));
    json_t *finding = stall_finding(g.a);
    assert_string_equal(text_of(finding, "severity"), "critical");
    assert_string_equal(text_of(finding, "unit"), "hfi1_0");
    assert_string_equal(text_of(finding, "evidence.peer"), "b");

    adapter_switch(g.a, 0, "stall", STALL_NONE);
    await_end(g.a, transfer, "succeeded");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
    WAIT_FOR(!stall_finding(g.a) && !stall_finding(g.b));
}

TEST(a_copy_whose_sdma_stays_queued_says_so_and_resumes)
{
    stall_in_mid_copy(STALL_HOLD);
}

TEST(a_copy_whose_sdma_is_lost_says_so_and_resumes)
{
    stall_in_mid_copy(STALL_LOSE);
}

/* libpsm2 sends 40 KiB without a rendezvous, and then holds the later pings back to keep order. */
TEST(a_stall_that_lasts_ends_a_small_copy_at_peer_timeout)
{
    struct cluster g = pair_to_stall();
    gateway_set(g.a, "peer_timeout", "2");
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    cluster_start(g);
    write_random(in(g.a, "x"), 40 * KIB, 1);
    adapter_switch(g.a, 0, "stall", STALL_LOSE);
    await_failure(g.a, submit(g.a, "a:data/x", "b:data/x", ""), "lane_failed", "peer_timeout");
    assert_contains(gateway_log(g.a), STALLED);
    assert_non_null(stall_finding(g.a));
    assert_false(exists(in(g.b, "x")));
}

TEST(probe_doctor_and_check_fail_while_bulk_data_is_stalled)
{
    struct cluster g = pair_to_stall();
    cluster_start(g);
    adapter_switch(g.a, 0, "stall", STALL_HOLD);
    struct output probed = command(g.a, "probe b");
    assert_int_not_equal(probed.status, 0);
    assert_contains(probed.text, STALLED);
    struct output checked = command(g.a, "check");
    assert_int_equal(checked.status, 2);
    assert_contains(checked.text, "can send no bulk data to b");

    /* What b sends gets through, so its doctor must try the way back. */
    struct output examined = command(g.b, "doctor a");
    assert_int_not_equal(examined.status, 0);
    assert_contains(examined.text, "on the way back");
    assert_string_equal(text_of(stall_finding(g.b), "severity"), "warning");

    adapter_switch(g.a, 0, "stall", STALL_NONE);
    json_t *checks = at(expect(get(g.b, "/v1/doctor?peer=a"), 200), "checks");
    assert_contains(text_of(find_by(checks, "name", "probe"), "detail"), "passes both ways");
    WAIT_FOR(!stall_finding(g.a) && !stall_finding(g.b));
}

TEST(loss_congestion_and_a_rate_limit_are_no_stall)
{
    struct cluster g = cluster_on_adapter("a,b", 1);
    cluster_set(g, "stall_timeout", "6");
    cluster_set(g, "congestion_becn_rate", "1");
    cluster_start(g);
    adapter_switch(g.a, 0, "loss", 200);
    adapter_switch(g.b, 0, "loss", 200);
    adapter_switch(g.b, 0, "fecn", 10);
    write_random(in(g.a, "x"), 16 * MIB, 1);
    json_t *done = copy(g.a, "a:data/x", "b:data/x", "'rate_limit':4000000");
    CHECK(int_of(done, "attempts") == 1, done);
    assert_true(adapter_count(g.a, 0, "lost_packets") > 0);
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
}

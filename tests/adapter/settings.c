/* What the settings of a gateway do to its packets. tests/transport/hfi.c has those of one lane. */
#include "tests/copying/adapter.h"

#define EAGER_DATA "opcode=c3"
#define RTS "opcode=c4"
#define EXPECTED_DATA "opcode=c7"
#define ERR_CHK "opcode=cc"
#define DISCONNECT "opcode=d[01]"
#define CONNECT "opcode=c[ef]"

static struct cluster pair(int units)
{
    struct cluster g = cluster_on_adapter("a,b", units);
    adapter_switch(g.a, EVERY_UNIT, "capture", 1);
    return g;
}

static json_t *start_and_copy(struct cluster g, int64_t size)
{
    cluster_start(g);
    write_random(in(g.a, "x"), (size_t)size, 1);
    json_t *done = copy(g.a, "a:data/x", "b:data/x", "");
    assert_string_equal(text_of(done, "transport"), "psm2/hfi");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
    return done;
}

/* The lines that a filter leaves of the packets that a unit has sent. */
static long sent(const struct gateway *gateway, int unit, const char *filter)
{
    return strtol(shell("<%s %s | wc -l", adapter_file(gateway, unit, "captured"), filter).text,
                  NULL, 10);
}

TEST(a_link_has_a_lane_on_each_active_unit)
{
    struct cluster g = pair(2);
    assert_int_equal(int_of(start_and_copy(g, 32 * MIB), "lanes"), 2);
    assert_true(sent(g.a, 0, "grep " RTS) && sent(g.a, 1, "grep " RTS));
}

TEST(hfi_unit_keeps_the_other_units_silent)
{
    struct cluster g = pair(2);
    gateway_env(g.a, "HFI_UNIT", "1");
    assert_int_equal(int_of(start_and_copy(g, 16 * MIB), "lanes"), 1);
    assert_true(!sent(g.a, 0, "cat") && sent(g.a, 1, "grep " RTS));
}

TEST(with_multirail_one_lane_sends_on_both_units)
{
    struct cluster g = pair(2);
    cluster_set(g, "multirail", "1");
    assert_int_equal(int_of(start_and_copy(g, 16 * MIB), "lanes"), 1);
    assert_true(sent(g.a, 0, "grep " EXPECTED_DATA) && sent(g.a, 1, "grep " EXPECTED_DATA));
}

TEST(chunk_size_is_the_size_of_a_rendezvous)
{
    struct cluster g = pair(1);
    cluster_set(g, "chunk_size", "128K");
    start_and_copy(g, 4 * MIB);
    assert_int_equal(sent(g.a, 0, "grep " RTS), 32);
}

TEST(window_is_the_number_of_unfinished_rendezvous)
{
    struct cluster g = pair(1);
    cluster_set(g, "window", "3");
    adapter_switch(g.a, 0, "stall", STALL_HOLD);
    cluster_start(g);
    write_random(in(g.a, "x"), 8 * MIB, 1);
    json_t *transfer = submit(g.a, "a:data/x", "b:data/x", "");
    WAIT_FOR(sent(g.a, 0, "grep " RTS) >= 3 && adapter_count(g.a, 0, "sdma_requests") >= 3);
    assert_int_equal(sent(g.a, 0, "grep " RTS), 3);
    adapter_switch(g.a, 0, "stall", STALL_NONE);
    await_end(g.a, transfer, "succeeded");
}

TEST(without_lazy_conn_the_endpoints_connect_at_start)
{
    struct cluster g = pair(1);
    gateway_set(g.a, "lazy_conn", "no");
    gateway_start(g.b);
    gateway_start(g.a);
    WAIT_FOR(sent(g.a, 0, "grep " CONNECT));
}

TEST(delay_holds_the_disconnect_back)
{
    struct cluster g = pair(1);
    cluster_set(g, "delay", "1");
    cluster_set(g, "lane_idle_timeout", "0.5");
    double connected_at = clock_now();
    start_and_copy(g, KIB);
    for (double now; now = clock_now(), connected_count(g.a); clock_sleep(0.01))
        connected_at = now;
    WAIT_FOR(sent(g.a, 0, "grep " DISCONNECT));
    assert_true(clock_now() - connected_at >= 1);
}

static struct cluster pair_with_four_lids(void)
{
    struct cluster g = pair(1);
    for (size_t i = 0; i < g.count; i++)
        write_text(adapter_file(g.nodes[i], 0, "ports/1/lid_mask_count"), "2\n");
    return g;
}

static long lids_of_expected_data(struct cluster g)
{
    return sent(g.a, 0, "grep " EXPECTED_DATA " | grep -o 'dlid=[0-9]*' | sort -u");
}

static bool eager_data_goes_to_the_base_lid(struct cluster g, int64_t size)
{
    long base = strtol(read_text(adapter_file(g.b, 0, "ports/1/lid")), NULL, 0);
    write_text(adapter_file(g.a, 0, "captured"), "");
    write_random(in(g.a, "y"), (size_t)size, 1);
    copy(g.a, "a:data/y", "b:data/y", "");
    WAIT_FOR(sent(g.a, 0, "grep " EAGER_DATA));
    return sent(g.a, 0, format("grep '" EAGER_DATA ".*dlid=%ld '", base));
}

TEST(data_takes_the_three_upper_lids_except_eager_data_within_path_no_lmc_range)
{
    struct cluster g = pair_with_four_lids();
    cluster_set(g, "path_no_lmc_range", "20000:40000");
    start_and_copy(g, 4 * MIB);
    assert_int_equal(lids_of_expected_data(g), 3);
    assert_true(eager_data_goes_to_the_base_lid(g, 30000));
    assert_false(eager_data_goes_to_the_base_lid(g, 50000));
}

TEST(with_a_static_path_selection_data_takes_one_lid)
{
    struct cluster g = pair_with_four_lids();
    cluster_set(g, "path_selection", "static_dest");
    start_and_copy(g, 4 * MIB);
    assert_int_equal(lids_of_expected_data(g), 1);
}

/* With the usual 160 to 640 ms, that many would take longer than WAIT_FOR allows. */
TEST(errchk_timeout_sets_how_soon_a_silent_peer_is_asked_again)
{
    struct cluster g = pair(1);
    cluster_set(g, "errchk_timeout", "1:1:1");
    start_and_copy(g, KIB);
    adapter_switch(g.b, 0, "loss", 1);
    WAIT_FOR(adapter_count(g.b, 0, "lost_packets"));
    json_t *transfer = submit(g.a, "a:data/x", "b:data/y", "");
    WAIT_FOR(sent(g.a, 0, "grep " ERR_CHK) > 500);
    adapter_switch(g.b, 0, "loss", 0);
    await_end(g.a, transfer, "succeeded");
}

static int64_t becns_under_fecn(struct cluster g)
{
    adapter_switch(g.b, 0, "fecn", 4);
    start_and_copy(g, 4 * MIB);
    gateway_stop(g.a); /* so that its counts are final */
    assert_true(adapter_count(g.b, 0, "DcRcvFcn") > 0);
    return adapter_count(g.a, 0, "DcRcvBcn");
}

TEST(with_disable_cca_no_becn_answers_a_fecn)
{
    struct cluster g = pair(1);
    cluster_set(g, "disable_cca", "1");
    assert_int_equal(becns_under_fecn(g), 0);
}

static void assert_said_once(const struct gateway *gateway, const char *part)
{
    assert_string_equal(must("grep -c '%s' %s", part, gateway->log), "1\n");
}

TEST(with_cca_prescan_lanes_work_and_becns_answer_fecns)
{
    struct cluster g = pair(1);
    gateway_set(g.a, "cca_prescan", "yes");
    gateway_env(g.b, "PSM2_CCA_PRESCAN", "1");
    gateways_allow("cca_prescan is left off");
    assert_true(becns_under_fecn(g) > 0);
    assert_said_once(g.a, "cca_prescan");
    assert_said_once(g.b, "cca_prescan");
}

TEST(with_path_rec_umad_lanes_work)
{
    struct cluster g = pair(1);
    gateway_set(g.a, "path_rec", "umad");
    gateway_env(g.b, "PSM2_PATH_REC", "umad");
    gateways_allow("path_rec umad acts as none");
    start_and_copy(g, MIB);
    assert_said_once(g.a, "path_rec");
    assert_said_once(g.b, "path_rec");
}

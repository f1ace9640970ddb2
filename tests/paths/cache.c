/* The cache against a mock SA: scans, virtual fabrics, the six events, and faults. */
#include "tests/paths/fixtures.h"
#include "tests/paths/mock_sa.h"

#include <inttypes.h>

static int64_t cached_nodes(const struct gateway *gateway)
{
    return int_of(subnet_of(gateway), "ports.0.nodes");
}

static bool in_state(const struct gateway *gateway, const char *state)
{
    return !strcmp(text_of(subnet_of(gateway), "ports.0.state"), state);
}

static const char *first_path(const struct gateway *gateway, const char *query, const char *keys)
{
    return columns(paths_to(gateway, "%s&path_selection=static_base", query), keys);
}

/* A gateway that gives up on the SA soon. A loaded machine can make it do so for no reason. */
static struct gateway *impatient_gateway(void)
{
    struct gateway *gateway = mock_gateway("a");
    gateway_set(gateway, "sa_timeout", "0.1");
    gateway_set(gateway, "sa_retries", "1");
    gateway_set(gateway, "scan_interval_unsubscribed", "0.2");
    gateway_allow(gateway, "the SA at LID 1");
    return gateway;
}

TEST(a_long_table_is_cached_whole_and_a_hit_sends_no_packet)
{
    struct mock *sa = mock_start(2500);
    struct gateway *a = mock_gateway("a");
    use_sample_sysfs(a, 1, 1);
    start_scanned(a);
    assert_int_equal(cached_nodes(a), 2501);
    assert_int_equal(counter_of(a, "cached_paths"), 2500 * 4);
    assert_true(sa->node_tables == 1 && sa->node_gets == 0 && sa->path_gets == 2500 * 4);

    int packets = sa->packets;
    const char *names[] = {"n2500", "N2500%20hfi1_0",       "10000",
                           "10003", "fe80::11:7501:0:9c41", format("0x%" PRIx64, mock_guid(2500))};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        json_t *group = paths_to(a, "%s", names[i]);
        assert_string_equal(text_of(group, "source"), "sa");
        assert_string_equal(text_of(group, "virtual_fabric"), "Compute");
        assert_string_equal(columns(group, "slid>dlid priority"),
                            "4>10000 control, 5>10001 data, 6>10002 data, 7>10003 data");
    }
    assert_string_equal(first_path(a, "n5", "vl mtu record.rate_gbps static_ipd active_ipd"),
                        "0 10240 25.0 7 8");
    assert_string_equal(text_of(paths_to(a, "n5&path_resolution=derived"), "source"), "derived");
    assert_int_equal(sa->packets, packets);
    assert_int_equal(counter_of(a, "cache_hits_total"), COUNT_OF(names) + 1);

    json_t *page = expect(get(a, "/v1/subnet/nodes?limit=2"), 200);
    assert_string_equal(text_of(page, "nodes.0.type"), "switch");
    assert_string_equal(text_of(page, "nodes.1.description"), "n1 hfi1_0");
    assert_string_equal(columns(paths_to(a, "1"), "dlid priority"), "1 data");
    expect_problem(get(a, "/v1/paths?dest=n2501"), 404, "not_found", "'n2501'");
    expect_problem(get(a, "/v1/paths?dest=2"), 404, "not_found", "LID 2");
    expect_problem(get(a, "/v1/paths?dest=fec0::11:7501:0:21"), 404, "not_found", "subnet");
}

TEST(a_cut_table_is_replaced_by_single_gets_up_to_the_highest_lid)
{
    struct mock *sa = mock_start(40);
    sa->cut_tables = true;
    sa->moved_node = 7;
    sa->moved_lid = 1000;
    sa->twin_node = 9;
    struct gateway *a = mock_gateway("a");
    start_scanned(a);
    assert_int_equal(cached_nodes(a), 41);
    assert_int_equal(counter_of(a, "sa_cut_tables_total"), 1);
    assert_string_equal(first_path(a, "n7", "dlid"), "1000");
    expect_problem(get(a, "/v1/paths?dest=n8"), 409, "conflict", "several");
}

TEST(a_scan_corrects_the_table_without_ever_emptying_it)
{
    struct mock *sa = mock_start(20);
    struct gateway *a = mock_gateway("a");
    start_scanned(a);
    sa->absent[3] = true;
    sa->corrupt_node = 4;
    sa->moved_lid = 400;
    sa->moved_node = 5;
    sa->extra_sl = 2;
    sa->fault = FAULT_HOLD;
    expect(send_json(a, "POST", "/v1/subnet/rescan?unit=hfi1_0", "%s", ""), 202);
    WAIT_FOR(is_true(subnet_of(a), "ports.0.scanning"));
    assert_string_equal(first_path(a, "n3", "dlid sl"), "12 0");
    mock_release();
    WAIT_FOR(cached_nodes(a) >= 20 ? counter_of(a, "scans_total") == 2 : (FAIL("emptied"), 0));
    expect_problem(get(a, "/v1/paths?dest=n3"), 404, "not_found", "n3");
    assert_string_equal(first_path(a, "n4", "dlid sl"), "16 2");
    assert_string_equal(first_path(a, "n5", "dlid sl"), "400 2");
    assert_int_equal(counter_of(a, "sa_bad_packets_total"), 1);
    assert_int_equal(counter_of(a, "port_rescan_total"), 1);
    expect_problem(send_json(a, "POST", "/v1/subnet/rescan?unit=x", "%s", ""), 404, "not_found",
                   "'x'");
}

static struct gateway *gateway_among_fabrics(const char *name, const char *action)
{
    struct gateway *gateway = mock_gateway(name);
    gateway_set(gateway, "service_ids", "0x1000117500000000 - 0x10001175000000ff, 0x77,");
    gateway_set(gateway, "default_fabric", "%s", action);
    start_scanned(gateway);
    return gateway;
}

TEST(service_ids_find_their_virtual_fabric_under_each_default_action)
{
    struct mock *sa = mock_start(8);
    const struct mock_fabric fabrics[] = {
        {"Default", 0xffff, 0, 1, UINT64_MAX, 0},
        {"Foreign", 0x8009, 1, PSM2_SERVICE, UINT64_MAX, 0},
        {"Compute", 0x8001, 2, PSM2_SERVICE, UINT64_MAX, 4},
        {"Later", 0x8002, 3, PSM2_SERVICE, UINT64_MAX, 0},
    };
    memcpy(sa->fabrics, fabrics, sizeof fabrics);
    sa->ports->pkeys[2] = 0x8002;

    struct gateway *normal = gateway_among_fabrics("normal", "normal");
    int packets = sa->packets;
    assert_string_equal(first_path(normal, "n2", "pkey sl"), "0x8001 2");
    assert_string_equal(first_path(normal, "n2&service_id=0x10001175000000f0", "pkey"), "0x8001");
    assert_string_equal(first_path(normal, "n2&service_id=0x77", "pkey sl"), "0xffff 0");
    assert_int_equal(sa->packets, packets);
    assert_contains(dump(paths_to(normal, "n2")), "libpsm2 ignores these records");
    assert_string_equal(text_of(paths_to(normal, "n2&pkey=2"), "virtual_fabric"), "Later");
    expect_problem(get(normal, "/v1/paths?dest=n6"), 404, "not_found", "no path");
    json_t *list = at(expect(get(normal, "/v1/subnet/virtual-fabrics"), 200), "virtual_fabrics");
    assert_int_equal(json_array_size(list), 3);
    assert_string_equal(text_of(find_by(list, "name", "Default"), "service_ids.0"), "0x77");
    assert_string_equal(text_of(find_by(list, "name", "Compute"), "service_ids.0"),
                        "0x1000117500000000-0x10001175000000ff");
    assert_int_equal(int_of(find_by(list, "name", "Later"), "sl"), 3);

    struct gateway *none = gateway_among_fabrics("none", "none");
    assert_string_equal(first_path(none, "n2", "pkey"), "0x8001");
    expect_problem(get(none, "/v1/paths?dest=n2&service_id=0x77"), 404, "not_found", "is none");

    struct gateway *all = gateway_among_fabrics("all", "all");
    packets = sa->packets;
    assert_string_equal(first_path(all, "n2", "pkey"), "0x8001");
    assert_string_equal(first_path(all, "n2&pkey=0x7fff", "pkey"), "0xffff");
    assert_string_equal(first_path(all, "n6", "pkey"), "0xffff");
    assert_int_equal(sa->packets, packets);
}

TEST(an_sa_that_drops_queries_for_virtual_fabrics_is_still_used)
{
    mock_start(3)->fabrics->name = NULL;
    struct gateway *a = impatient_gateway();
    start_scanned(a);
    assert_string_equal(first_path(a, "n2", "pkey"), "0x8001");
    json_t *list = at(expect(get(a, "/v1/subnet/virtual-fabrics"), 200), "virtual_fabrics");
    assert_string_equal(text_of(list, "0.source"), "partition");
    assert_string_equal(text_of(list, "0.service_ids.0"), "0x1000117500000000");
    assert_true(is_true(list, "1.default"));
}

TEST(traps_change_one_destination_and_a_switchs_asks_for_a_scan)
{
    struct mock *sa = mock_start(6);
    struct gateway *a = mock_gateway("a");
    start_scanned(a);
    const char *events = follow_events(a, NULL);
    assert_true(is_true(subnet_of(a), "ports.0.subscribed"));
    sa->absent[4] = true;
    mock_trap(65, 4);
    WAIT_FOR(cached_nodes(a) == 6);
    sa->absent[4] = false;
    mock_trap(64, 4);
    WAIT_FOR(counter_of(a, "cached_paths") == 24 && sa->receipts == 2);
    assert_int_equal(sa->node_tables, 1);
    WAIT_FOR(strstr(read_text(events), "destination_up"));
    assert_contains(read_text(events), "destination_down");
    assert_contains(read_text(events), "n4 hfi1_0");

    mock_trap(64, MOCK_SWITCH);
    WAIT_FOR(counter_of(a, "scans_total") == 2);
    assert_int_equal(counter_of(a, "full_rescan_total"), 1);
    gateway_stop(a);
    WAIT_FOR(sa->unsubscribes == 2);
}

TEST(a_reply_that_a_trap_overtook_does_not_bring_its_node_back)
{
    struct mock *sa = mock_start(4);
    sa->absent[4] = true;
    struct gateway *a = mock_gateway("a");
    start_scanned(a);
    sa->absent[4] = false;
    sa->fault = FAULT_HOLD;
    mock_trap(64, 4);
    WAIT_FOR(sa->held == 1);
    sa->absent[4] = true;
    mock_trap(65, 4);
    mock_release();
    WAIT_FOR(sa->node_gets == 2);
    assert_int_equal(cached_nodes(a), 4);
}

TEST(local_ports_come_go_and_change)
{
    struct mock *sa = mock_start(4);
    struct gateway *a = mock_gateway("a");
    gateway_set(a, "sa_check_interval", "0.1");
    start_scanned(a);
    sa->ports[1] = sa->ports[0];
    COPY_TEXT(sa->ports[1].unit, "hfi1_1");
    sa->ports[1].lid = mock_lid(2);
    sa->ports[1].guid = mock_guid(2);
    sa->ports[0].down = true;
    mock_save_ports();
    WAIT_FOR(in_state(a, "down"));
    assert_int_equal(cached_nodes(a), 0);
    assert_string_equal(first_path(a, "n3", "slid>dlid"), "8>12");
    expect_problem(get(a, "/v1/paths?dest=n3&unit=hfi1_0&path_resolution=sa"), 503, "unavailable",
                   "hfi1_0 port 1 is not active");

    sa->ports[0].down = false;
    mock_save_ports();
    WAIT_FOR(int_of(subnet_of(a), "ports.0.scans") == 1);
    assert_string_equal(first_path(a, "n3", "slid>dlid"), "4>12");
    assert_int_equal(counter_of(a, "source_port_up_total"), 3);
    assert_int_equal(counter_of(a, "source_port_down_total"), 1);

    sa->ports[0].pkeys[2] = 0x8005;
    mock_save_ports();
    WAIT_FOR(int_of(subnet_of(a), "ports.0.scans") == 2);
    assert_int_equal(counter_of(a, "port_rescan_total"), 1);

    sa->ports[0].sm_lid = sa->ports[1].sm_lid = 16;
    mock_save_ports();
    WAIT_FOR(int_of(subnet_of(a), "ports.0.scans") >= 3 && sa->last_lid == 16);
    assert_true(counter_of(a, "full_rescan_total") > 0);
}

TEST(scans_keep_to_their_intervals)
{
    struct mock *sa = mock_start(2);
    struct gateway *often = mock_gateway("often"), *seldom = mock_gateway("seldom"),
                   *held = mock_gateway("held"), *deaf = mock_gateway("deaf"),
                   *second = mock_gateway("second");
    gateway_set(often, "scan_interval", "0.1");
    gateway_set(seldom, "scan_interval_unsubscribed", "0.1");
    gateway_set(held, "scan_min_interval", "3600");
    gateway_set(deaf, "sa_subscribe", "no");
    gateway_set(deaf, "scan_interval_unsubscribed", "0.1");
    start_scanned(often);
    start_scanned(seldom);
    start_scanned(held);
    expect(send_json(held, "POST", "/v1/subnet/rescan", "%s", ""), 202);
    start_scanned(deaf);
    WAIT_FOR(counter_of(deaf, "scans_total") > 3 && counter_of(often, "scans_total") > 3);
    assert_int_equal(counter_of(seldom, "scans_total"), 1);
    assert_int_equal(counter_of(held, "scans_total"), 1);

    sa->ports->reports_taken = true;
    mock_save_ports();
    start_scanned(second);
    assert_false(is_true(subnet_of(second), "ports.0.subscribed"));
    assert_int_equal(sa->subscribes, 4 * 2); /* three gateways, and a renewal with the rescan */
}

TEST(while_the_sa_is_away_answers_are_stale_or_derived)
{
    struct mock *sa = mock_start(4);
    sa->absent[4] = true;
    struct gateway *a = impatient_gateway();
    use_sample_sysfs(a, 1, 1);
    gateway_set(a, "sa_check_interval", "0.2");
    start_scanned(a);
    sa->fault = FAULT_SILENT;
    WAIT_FOR(in_state(a, "stale"));
    json_t *group = paths_to(a, "n2");
    assert_string_equal(text_of(group, "source"), "sa");
    assert_true(is_true(group, "stale") && number_of(group, "age_seconds") >= 0.2);
    expect_problem(get(a, "/v1/paths?dest=16&path_resolution=sa"), 504, "timed_out",
                   "subnet manager");
    expect_problem(get(a, "/v1/paths?dest=n4"), 504, "timed_out", "did not answer");
    group = paths_to(a, "16");
    assert_string_equal(text_of(group, "source"), "derived");
    assert_contains(text_of(group, "warnings.0"), "did not answer");
    assert_true(counter_of(a, "sa_retries_total") > 0 && counter_of(a, "stale_ports") == 1);

    sa->absent[4] = false;
    sa->fault = FAULT_NONE;
    WAIT_FOR(cached_nodes(a) == 5 && is_true(subnet_of(a), "ports.0.subscribed") &&
             !is_true(paths_to(a, "n2"), "stale"));
}

TEST(without_a_usable_device_auto_derives_and_sa_says_why)
{
    mock_start(2)->ports->forbidden = true;
    struct gateway *a = mock_gateway("a"), *bare = mock_gateway("bare");
    use_sample_sysfs(a, 1, 1);
    gateway_start(a);
    assert_string_equal(text_of(paths_to(a, "8"), "source"), "derived");
    expect_problem(get(a, "/v1/paths?dest=8&path_resolution=sa"), 503, "unavailable", "umad");
    expect_problem(send_json(a, "POST", "/v1/subnet/rescan", "%s", ""), 503, "unavailable", "umad");
    must("rm %s/ports", test_dir());
    gateway_start(bare);
    expect_problem(get(bare, "/v1/paths?dest=8"), 503, "unavailable", "no active");
    expect_problem(get(bare, "/v1/subnet/nodes"), 503, "unavailable", "finds no");
}

TEST(bad_packets_never_enter_the_cache)
{
    struct mock *sa = mock_start(3);
    struct gateway *a = impatient_gateway();
    gateway_set(a, "path_resolution", "sa");
    start_scanned(a);
    for (int fault = FAULT_SHORT; fault <= FAULT_WRONG_SENDER; fault++) {
        int64_t bad = counter_of(a, "sa_bad_packets_total");
        sa->fault = fault;
        assert_in_range(get(a, "/v1/paths?dest=n2&service_id=5").status, 502, 504);
        WAIT_FOR(counter_of(a, "sa_bad_packets_total") > bad);
        assert_int_equal(counter_of(a, "cached_paths"), 12);
    }
    sa->fault = FAULT_HOLD;
    expect_problem(get(a, "/v1/paths?dest=n2&service_id=5"), 504, "timed_out", "did not answer");
    int64_t late = counter_of(a, "sa_late_packets_total");
    mock_release();
    WAIT_FOR(counter_of(a, "sa_late_packets_total") >= late + 4);
    assert_int_equal(counter_of(a, "cached_paths"), 12);

    sa->fault = FAULT_REFUSE;
    WAIT_FOR(strstr(get(a, "/v1/paths?dest=n2&service_id=5").body, "status 0x0700"));
    sa->fault = FAULT_DUPLICATE;
    WAIT_FOR(get(a, "/v1/paths?dest=n2&service_id=5").status == 200);
    assert_string_equal(columns(paths_to(a, "n2&service_id=5"), "sl"), "0, 0, 0, 0");
}

TEST(a_busy_sa_is_asked_again_later)
{
    struct mock *sa = mock_start(3);
    struct gateway *a = impatient_gateway();
    gateway_set(a, "path_resolution", "sa");
    gateway_set(a, "sa_retries", "20");
    start_scanned(a);
    sa->busy_replies = 6;
    sa->fault = FAULT_BUSY;
    assert_int_equal(count_of(paths_to(a, "n2&service_id=5"), "paths"), 4);
    assert_true(counter_of(a, "sa_busy_total") > 0);
    sa->busy_replies = 1000;
    expect_problem(get(a, "/v1/paths?dest=n3&service_id=5"), 503, "busy", "stays busy");
}

TEST(bad_settings_stop_the_start)
{
    static const char *const cases[][3] = {
        {"service_ids", "0x10,9-3", "item 2 of service_ids"},
        {"service_ids", "1-9,5", "overlaps"},
        {"publish", "yes", "path_resolution"},
        {"acm_socket", "acm.sock", "path_resolution"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct gateway *gateway = gateway_new(format("g%zu", i));
        gateway_set(gateway, "transports", "none");
        gateway_set(gateway, cases[i][0], "%s", cases[i][1]);
        assert_contains(gateway_refuses(gateway), cases[i][2]);
    }
}

TEST(routine_scans_of_a_thousand_nodes_keep_within_the_load_and_still_see_changes)
{
    struct mock *sa = mock_start(1000);
    struct gateway *a = mock_gateway("a"), *paced = mock_gateway("paced");
    gateway_set(a, "scan_interval", "0.1");
    gateway_set(a, "sa_load", "1e9");
    start_scanned(a);
    int64_t queries = counter_of(a, "sa_queries_total"), scans = counter_of(a, "scans_total");
    WAIT_FOR(counter_of(a, "scans_total") > scans + 4);
    queries = counter_of(a, "sa_queries_total") - queries;
    assert_in_range(queries / (counter_of(a, "scans_total") - scans), 8, 16);

    int gets = sa->path_gets;
    sa->extra_sl = 2;
    WAIT_FOR(sa->path_gets > gets + 4000);
    assert_string_equal(first_path(a, "n500", "sl"), "2");

    gateway_set(paced, "scan_interval", "0.1");
    gateway_set(paced, "sa_check_interval", "0.1");
    start_scanned(paced);
    queries = counter_of(paced, "sa_queries_total");
    scans = counter_of(a, "scans_total");
    WAIT_FOR(counter_of(a, "scans_total") > scans + 4);
    assert_int_equal(counter_of(paced, "sa_queries_total"), queries);
}

TEST(neighbors_are_remembered_and_a_switch_with_several_troubled_nodes_is_named_once)
{
    mock_start(4);
    struct gateway *n[] = {mock_gateway("a"), mock_gateway("b")};
    const char *ports[2];
    gateway_link(n[0], n[1]);
    gateways_allow("link event");
    for (int i = 2; i--;) {
        ports[i] = use_sample_sysfs(n[i], 1, 1);
        start_scanned(n[i]);
    }
    const char *since =
        format("%s", text_of(expect(get(n[0], "/v1/units/hfi1_0"), 200), "sampled_at"));
    json_t *summary;
    for (int i = 0; i < 2; i++) {
        replace_text(format("%s/state", ports[i]), "1: DOWN\n");
        WAIT_FOR(json_array_size(at(summary = expect(get(n[0], "/v1/cluster/summary"), 200),
                                    format("nodes.%d.health.findings", i))));
        assert_int_equal(count_of(summary, "findings"), i);
    }
    assert_string_equal(dump(at(summary, "findings.0.nodes")),
                        dump(at(expect(get(n[0], "/v1/report?nodes=a,b&from=%s", since), 200),
                                "switches.0.nodes")));
    assert_contains(text_of(summary, "nodes.0.health.findings.0.summary"), "(cabled to leaf");

    gateway_stop(n[0]);
    gateway_set(n[0], "path_resolution", "derived");
    gateway_start(n[0]);
    json_t *neighbor;
    WAIT_FOR(json_is_object(
        neighbor = at(expect(get(n[0], "/v1/units/hfi1_0"), 200), "ports.0.neighbor")));
    assert_int_equal(int_of(neighbor, "port"), 1);
    assert_string_equal(text_of(neighbor, "guid"), format("0x%" PRIx64, SWITCH_GUID - 1));
}

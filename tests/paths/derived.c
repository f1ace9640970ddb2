/* Paths by PSM2's rules, on the sample sysfs: node n has LID 4n, LMC 2 and table CCA on SLs 0-7. */
#include "tests/paths/fixtures.h"

#include <fcntl.h>

static const char *port_dir;

static struct gateway *node(const char *name, int number, int units)
{
    struct gateway *gateway = gateway_new(name);
    gateway_set(gateway, "transports", "none");
    port_dir = use_sample_sysfs(gateway, number, units);
    return gateway;
}

static void set_port_file(const char *name, const char *text)
{
    replace_text(format("%s/%s", port_dir, name), text);
}

static void set_min_index(int sl, uint8_t index)
{
    int fd = open(format("%s/CCMgtA/cc_settings_bin", port_dir), O_WRONLY);
    assert_int_equal(pwrite(fd, &index, 1, 6 + 6 * sl + 5), 1);
    close(fd);
}

static const char *warnings_of(const json_t *group)
{
    return dump(at(group, "warnings"));
}

TEST(a_group_has_one_control_path_and_follows_each_policy)
{
    struct gateway *a = node("a", 1, 1);
    gateway_start(a);
    json_t *group = paths_to(a, "0x20");
    assert_string_equal(text_of(group, "source"), "derived");
    assert_true(is_true(group, "simulated") && is_true(group, "dispersive"));
    assert_string_equal(columns(group, "slid>dlid priority"),
                        "4>32 control, 5>33 data, 6>34 data, 7>35 data");
    assert_true(json_is_null(at(group, "start_path")));
    assert_string_equal(warnings_of(group), "[]");

    static const char *const starts[][2] = {
        {"adaptive", "3 1"}, {"STATIC_SRC", "3 0"}, {"static_dest", "1 0"}, {"static_base", "0 0"}};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        group = paths_to(a, "32&src_context=5&dest_context=9&path_selection=%s", starts[i][0]);
        assert_string_equal(
            format("%d %d", (int)int_of(group, "start_path"), is_true(group, "dispersive")),
            starts[i][1]);
    }
    assert_string_equal(columns(group, "slid>dlid sl sc vl mtu pkey priority"),
                        "4>32 0 0 0 10240 0x8001 data");

    group = paths_to(a, "32&path_no_lmc_range=0:1024&size=1K&src_context=1");
    assert_true(!is_true(group, "dispersive") && int_of(group, "start_path") == 0);
    assert_true(is_true(paths_to(a, "32&path_no_lmc_range=0:1024&size=1025"), "dispersive"));
    group = paths_to(a, "32&path_no_lmc_range=9:3&errchk_timeout=700:20&pkey=0x8002");
    assert_int_equal(int_of(group, "no_lmc_range.low"), UINT32_MAX);
    assert_int_equal(int_of(group, "errchk_timeout.max_ms"), 700);
    assert_contains(warnings_of(group), "'9:3'");
    assert_contains(warnings_of(group), "does not hold the pkey 0x8002");
    assert_int_equal(int_of(paths_to(a, "32"), "errchk_timeout.min_ms"), 160);

    group = paths_to(a, "34");
    assert_int_equal(int_of(group, "destination.lid"), 32);
    assert_contains(warnings_of(group), "base LID 32");
}

static const char *throttle(const struct gateway *gateway, const char *query)
{
    return columns(paths_to(gateway, "32&path_selection=static_base&%s", query),
                   "static_ipd cca_index active_ipd cca_divisor rate_share");
}

TEST(the_throttle_comes_from_the_rates_and_the_cca_table)
{
    struct gateway *a = node("a", 1, 1);
    set_min_index(2, 8);
    set_min_index(3, 200);
    gateway_set(a, "disable_cca", "1");
    gateway_start(a);
    assert_string_equal(throttle(a, "hfi_sl=2&dest_rate_gbps=25"), "7 null 0 0 1.0");
    assert_string_equal(throttle(a, "disable_cca=no"), "0 0 0 0 1.0");
    assert_string_equal(throttle(a, "disable_cca=no&dest_rate_gbps=25"), "7 0 8 0 0.125");
    assert_string_equal(throttle(a, "disable_cca=no&hfi_sl=2&dest_rate_gbps=25"), "7 8 16 3 0.5");
    assert_string_equal(throttle(a, "disable_cca=no&hfi_sl=9&dest_rate_gbps=25"), "7 null 0 0 1.0");
    assert_string_equal(throttle(a, "disable_cca=no&hfi_sl=3"), "0 200 null null null");
    assert_string_equal(throttle(a, "disable_cca=0&dest_rate_gbps=120"), "null 0 null null null");
    json_t *group = paths_to(a, "32&dest_rate_gbps=120&hfi_sl=9&path_selection=static_base");
    assert_contains(warnings_of(group), "no static IPD");
    assert_string_equal(text_of(group, "cca_mode"), "disabled");
    assert_string_equal(columns(group, "sl sc vl mtu"), "9 15 15 2048");
}

TEST(paths_follow_the_link)
{
    struct gateway *a = node("a", 1, 2);
    gateway_allow(a, "hfi1_0");
    gateway_start(a);
    set_port_file("state", "1: DOWN");
    WAIT_FOR(!strcmp(text_of(paths_to(a, "32"), "unit"), "hfi1_1"));
    expect_problem(get(a, "/v1/paths?dest=32&unit=hfi1_0"), 503, "unavailable", "not active");

    set_port_file("lid", "0x40");
    set_port_file("lid_mask_count", "1");
    set_port_file("rate", "200 Gb/sec (4X HDR)");
    set_port_file("sl2sc/0", "2");
    set_port_file("vl2mtu/2", "8192");
    must("rm %s/CCMgtA/cc_table_bin", port_dir);
    set_port_file("state", "4: ACTIVE");
    WAIT_FOR(!strcmp(columns(paths_to(a, "32"), "slid>dlid vl mtu static_ipd active_ipd"),
                     "64>32 2 8192 3 0, 65>33 2 8192 3 0"));
    assert_string_equal(text_of(paths_to(a, "32"), "cca_mode"), "becn_echo");
}

TEST(peers_are_found_by_name_description_gid_and_guid)
{
    struct gateway *a = node("a", 1, 2), *b = node("b", 2, 2), *gone = gateway_new("gone");
    gateway_link(a, b);
    gateway_link(a, gone);
    gateway_allow(a, "cannot be reached");
    gateway_allow(a, "gone");
    gateway_allow(b, "hfi1_0");
    gateway_start(b);
    gateway_start(a);
    static const char *const names[] = {
        "fe80::11:7501:100:2", "0x11750101000002", "sample2%20hfi1_0", "SAMPLE2", "%20b%20", "9"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        json_t *group = paths_to(a, "%s", names[i]);
        assert_string_equal(text_of(group, "destination.node"), "b");
        assert_int_equal(int_of(group, "paths.0.dlid"), 8);
        assert_true(json_is_null(at(group, "measured.latency")));
    }
    assert_int_equal(int_of(paths_to(a, "b&unit=hfi1_1"), "paths.0.dlid"), 4104);
    assert_int_equal(int_of(paths_to(a, "a"), "paths.0.dlid"), 4);
    expect_problem(get(a, "/v1/paths?dest=nobody"), 404, "not_found", "'nobody'");
    expect_problem(get(a, "/v1/paths?dest=fe80::99"), 404, "not_found", "GID fe80::99");
    expect_problem(get(a, "/v1/paths?dest=gone"), 502, "peer_unreachable", "gone");

    set_port_file("lid", "0x80");
    WAIT_FOR(int_of(paths_to(a, "b"), "paths.0.dlid") == 0x80);
}

TEST(a_path_to_a_peer_that_has_gone_says_that_its_lid_is_old)
{
    struct gateway *a = node("a", 1, 1), *b = node("b", 2, 1);
    gateway_link(a, b);
    gateway_start(b);
    gateway_start(a);
    assert_string_equal(warnings_of(paths_to(a, "b")), "[]");
    gateway_stop(b);
    static const char *const names[] = {"fe80::11:7501:100:2", "sample2", "b"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        WAIT_FOR(strstr(warnings_of(paths_to(a, "%s", names[i])), "the last that was heard"));
    assert_int_equal(int_of(paths_to(a, "b"), "paths.0.dlid"), 8);
}

TEST(bad_queries_name_their_fault)
{
    struct gateway *a = node("a", 1, 1);
    gateway_start(a);
    static const char *const cases[][2] = {
        {"", "'dest'"},
        {"dest=0", "unicast"},
        {"dest=0xc001", "unicast"},
        {"dest=8&hfi_sl=32", "hfi_sl"},
        {"dest=8&pkey=0x8000", "no partition"},
        {"dest=8&pkey=0x18001", "pkey"},
        {"dest=8&path_selection=static_dst", "static_dest"},
        {"dest=8&src_context=-1", "src_context"},
        {"dest=8&size=4G", "size"},
        {"dest=8&disable_cca=perhaps", "disable_cca"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_problem(get(a, "/v1/paths?%s", cases[i][0]), 400, "invalid_request", cases[i][1]);
    expect_problem(get(a, "/v1/paths?dest=x%070d", 0), 400, "invalid_request", "64 bytes");
    expect_problem(get(a, "/v1/paths?dest=x%0200d", 0), 400, "invalid_request", "limit");
    expect_problem(get(a, "/v1/paths?dest=%%ff%%22"), 404, "not_found", "no peer has");
    expect_problem(get(a, "/v1/paths?dest=8&unit=hfi1_7"), 404, "not_found", "hfi1_7");
    expect_problem(get(a, "/v1/paths?dest=8&port=2"), 404, "not_found", "port 2");
    expect_problem(get(a, "/v1/paths?dest=8&path_resolution=sa"), 503, "unavailable", "derived");
    expect_problem(get(a, "/v1/subnet/nodes"), 503, "unavailable", "derived");
    assert_int_equal(count_of(subnet_of(a), "ports"), 0);
    expect(http(a, (struct call){"POST", "/v1/subnet/rescan", .token = ""}), 401);
}

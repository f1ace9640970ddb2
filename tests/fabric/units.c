/* What /v1/units and .../cca show of a tree. */
#include "tree.h"

#include <math.h>

#define CCA_FOLDER "hfi1_0/ports/1/CCMgtA"

TEST(an_hfi1_is_described_in_full)
{
    struct gateway *a = gateway_with_units("a", 2);
    gateway_set(a, "transports", "psm2/hfi");
    tree_set(a, "hfi1_0/nfreectxts", "5");
    tree_set(a, "hfi1_0/device/local_cpulist", "0-2,8");
    tree_set(a, "hfi1_0/ports/1/counters/port_xmit_data", "18446744073709551615");
    tree_set(a, "hfi1_0/ports/1/counters/port_rcv_data", "9007199254740993");
    gateway_start(a);
    json_t *list = expect(get(a, "/v1/units"), 200), *unit = at(list, "units.0");
    const char *totals = "{'total': 2, 'active': 2, 'contexts': {'total': 56, 'free': 33}}";
    assert_member(list, "totals", totals);
    assert_member(expect(get(a, "/v1/node"), 200), "units", totals);
    assert_member(list, "simulated", "true");
    assert_member(unit, "simulated", "true");
    assert_member(unit, "used", "true");
    assert_member(unit, "driver", "'hfi1'");
    assert_member(unit, "guid", "'0x11750101000001'");
    assert_member(unit, "firmware", "'1.27.0'");
    assert_member(unit, "temperature", "{'celsius': 48.25, 'low': 0, 'high': 95, 'critical': 105}");
    assert_member(unit, "pci",
                  "{'address': '0000:18:00.0', 'speed_gts': 8, 'width': 16, 'max_speed_gts': 8,"
                  " 'max_width': 16}");
    assert_member(unit, "numa_node", "0");
    assert_member(unit, "cpus", "[0, 1, 2, 8]");
    assert_member(unit, "read_errors", "0");

    json_t *port = at(unit, "ports.0");
    assert_member(port, "state", "'ACTIVE'");
    assert_member(port, "lid", "4");
    assert_member(port, "lmc", "2");
    assert_member(port, "sm_lid", "1");
    assert_member(port, "rate_gbps", "100");
    assert_member(port, "gids", "['fe80::11:7501:100:1']");
    assert_member(port, "pkeys", "['0x8001', '0x7fff']");
    assert_member(port, "sl_to_sc.3", "3");
    assert_member(port, "sc_to_vl.31", "15");
    assert_member(port, "vl_to_mtu.0", "10240");
    assert_member(port, "counters.port_rcv_data", "9007199254740993");
    assert_true(number_of(port, "counters.port_xmit_data") > 1.8e19);
    assert_member(port, "hw_counters.SwLinkDown,32", "0");

    json_t *page = expect(get(a, "/v1/units?limit=1"), 200);
    page = expect(get(a, "/v1/units?limit=1&cursor=%s", text_of(page, "next_cursor")), 200);
    assert_member(page, "units.0.name", "'hfi1_1'");
    assert_member(page, "next_cursor", "null");
    expect_problem(get(a, "/v1/units/hfi1_7"), 404, "not_found", "hfi1_7");
    expect_problem(get(a, "/v1/units/hfi1_0/ports/0/cca"), 404, "not_found", "no port '0'");
    expect_problem(get(a, "/v1/units/hfi1_0/ports/x/history"), 404, "not_found", "no port 'x'");
    expect_problem(get(a, "/v1/units/hfi1_0/ports/1/history?span=huor"), 400, "invalid_request",
                   "hour");
}

TEST(what_a_tree_lacks_is_null_and_never_zero)
{
    struct gateway *a = gateway_with_capture("a", "procfs");
    struct gateway *b = gateway_with_capture("b", "node_exporter");
    gateway_start(a);
    gateway_start(b);
    json_t *list = expect(get(a, "/v1/units"), 200), *hfi = at(list, "units.0");
    assert_member(list, "totals",
                  "{'total': 3, 'active': 3, 'contexts': {'total': null, 'free': null}}");
    assert_member(hfi, "hfi", "true");
    assert_member(hfi, "hca_type", "null");
    assert_member(hfi, "contexts", "{'total': null, 'free': null}");
    assert_member(hfi, "temperature.celsius", "null");
    assert_member(hfi, "ports.0.lid", "null");
    assert_member(hfi, "ports.0.sl_to_sc", "null");
    assert_member(hfi, "ports.0.counters.port_xmit_data", "273558326543");
    assert_int_equal(count_of(list, "units.1.ports"), 2);
    assert_contains(text_of(list, "units.1.unused_reason"), "not an hfi1");
    assert_member(list, "units.2.guid", "'0xa7fbc1245efd23b'");
    assert_member(list, "units.2.ports.0.hw_counters.duplicate_request", "41");
    expect_problem(get(a, "/v1/units/mlx4_0/ports/1/cca"), 404, "not_found", "not an hfi1");
    assert_member(expect(get(a, "/v1/health"), 200), "findings", "[]");

    json_t *iwarp = expect(get(b, "/v1/units/i40iw0"), 200);
    assert_member(iwarp, "ports.0.counters", "{}");
    assert_member(iwarp, "ports.0.rates.transmit_bytes_per_second", "null");
    assert_member(iwarp, "read_errors", "0");
}

TEST(a_unit_with_next_to_no_files_is_listed)
{
    struct gateway *a = gateway_with_units("a", 0);
    write_text(tree_path(a, "hfi1_0/ports/1/counters/link_downed"), "N/A (no PMA)\n");
    gateway_start(a);
    json_t *unit = first_unit(a);
    assert_member(unit, "contexts", "{'total': null, 'free': null}");
    assert_member(unit, "ports.0.state", "null");
    assert_member(unit, "ports.0.lid", "null");
    assert_member(unit, "ports.0.counters", "{}");
    assert_member(unit, "read_errors", "0");
}

TEST(a_file_that_fails_is_counted_and_the_rest_is_served)
{
    struct gateway *a = gateway_with_units("a", 1);
    /* Reading a namespace's file gives EINVAL. */
    must("ln -sf /proc/self/ns/net '%s'", tree_path(a, "hfi1_0/ports/1/counters/symbol_error"));
    tree_set(a, "hfi1_0/nctxts", "many");
    tree_set(a, "hfi1_0/nfreectxts", "\xef\xbb\xbf 7 \r");
    tree_set(a, "hfi1_0/ports/1/rate", "nan");
    tree_set(a, "hfi1_0/ports/1/sl2sc/0", "999");
    tree_set(a, "hfi1_0/node_desc", "caf\xe9 \"<b>\"");
    write_random(tree_path(a, "hfi1_0/tempsense"), 100000, 1);
    gateway_start(a);
    json_t *unit = first_unit(a);
    assert_true(int_of(unit, "read_errors") >= 2);
    assert_string_equal(text_of(unit, "last_read_error"),
                        "ports/1/counters/symbol_error: Invalid argument");
    assert_null(at(unit, "ports.0.counters.symbol_error"));
    assert_member(unit, "ports.0.counters.link_downed", "0");
    assert_member(unit, "contexts", "{'total': null, 'free': 7}");
    assert_member(unit, "ports.0.rate_gbps", "null");
    assert_string_equal(text_of(unit, "description"), "caf\uefe9 \"<b>\"");
    assert_member(expect(get(a, "/v1/units/hfi1_0/ports/1/cca"), 200), "service_levels.0.vl",
                  "null");
}

TEST(each_unit_that_is_not_used_says_why)
{
    struct gateway *a = gateway_with_units("a", 7);
    gateway_set(a, "multirail", "1");
    tree_do(a, "down", "hfi1_0");
    tree_set(a, "hfi1_1/ports/1/lid", "0x0");
    unlink(format("%s/dev/hfi1_2", a->dir));
    must("cd '%s' && mv hfi1_5 opap134s0 && ln -sfn ../mlx5_core hfi1_6/device/driver",
         tree_path(a, ""));
    gateway_start(a);
    json_t *list = expect(get(a, "/v1/units"), 200), *units = at(list, "units");
    static const char *const reasons[][2] = {
        {"hfi1_0", "check the cable"},      {"hfi1_1", "no LID): check that a subnet manager"},
        {"hfi1_2", "map it with --device"}, {"hfi1_3", "transports is 'none'"},
        {"hfi1_4", "lanes open on hfi1_3"}, {"opap134s0", "udev has renamed"},
        {"hfi1_6", "not an hfi1"},
    };
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        assert_contains(text_of(find_by(units, "name", reasons[i][0]), "unused_reason"),
                        reasons[i][1]);
    assert_member(find_by(units, "name", "opap134s0"), "hfi", "true");
    assert_member(list, "totals.active", "5");

    gateway_stop(a);
    gateway_set(a, "hfi_unit", "4");
    gateway_set(a, "hfi_port", "2");
    gateway_start(a);
    units = at(expect(get(a, "/v1/units"), 200), "units");
    assert_contains(text_of(units, "3.unused_reason"), "hfi_unit is 4");
    assert_contains(text_of(units, "4.unused_reason"), "no port 2");
}

TEST(a_sysfs_root_that_is_not_there_is_refused)
{
    struct gateway *a = gateway_new("a");
    gateway_set(a, "sysfs_root", "%s/slip", a->dir);
    assert_contains(gateway_refuses(a), "slip is not a folder");
}

static json_t *get_cca(const struct gateway *gateway)
{
    return expect(get(gateway, "/v1/units/hfi1_0/ports/1/cca"), 200);
}

TEST(cca_is_decoded)
{
    struct gateway *a = gateway_with_units("a", 1);
    /* SL 31, at byte 192: increase 7, a reserved byte, timer 0x0203, threshold 9, index 11. */
    must("printf '\\7\\377\\3\\2\\11\\13' | dd of='%s' bs=1 seek=192 conv=notrunc",
         tree_path(a, CCA_FOLDER "/cc_settings_bin"));
    gateway_start(a);
    json_t *cca = get_cca(a);
    assert_member(cca, "mode", "'table'");
    assert_member(cca, "driver_prescan", "false");
    assert_member(cca, "control_map", "'0xff'");
    assert_member(cca, "service_levels.7.controlled", "true");
    assert_member(cca, "service_levels.31",
                  "{'sl': 31, 'controlled': false, 'increase': 7, 'timer_us': 515, 'threshold': 9,"
                  " 'min_index': 11, 'vl': 15}");
    assert_int_equal(count_of(cca, "table"), 128);
    assert_member(cca, "table.24", "{'index': 24, 'ipd': 32, 'divisor': 3, 'rate_share': 0.25}");
    assert_int_equal(count_of(cca, "builtin_table"), 128);
    assert_member(cca, "builtin_table.8",
                  "{'index': 8, 'ipd': 2, 'divisor': 0, 'rate_share': 0.5}");
    assert_int_equal(count_of(cca, "virtual_lanes"), 9);
    assert_member(cca, "virtual_lanes.8.vl", "15");

    tree_run(a);
    WAIT_FOR(json_number_value(at(cca = get_cca(a), "virtual_lanes.0.becn_per_second")) > 0 &&
             json_number_value(at(cca, "virtual_lanes.0.fecn_per_second")) > 0 &&
             json_number_value(at(cca, "virtual_lanes.0.wait_per_second")) > 0);
    assert_member(cca, "virtual_lanes.1.becn_per_second", "0");
}

TEST(broken_cca_files_give_a_mode_and_a_reason)
{
    static const struct {
        const char *damage, *mode, *reason;
        size_t levels, entries;
    } cases[] = {
        {"truncate -s 100 cc_settings_bin", "becn_echo", "truncated: 100 bytes of 198", 0, 128},
        {": >cc_settings_bin", "becn_echo", "cc_settings_bin is empty", 0, 128},
        {"truncate -s 1G cc_settings_bin", "becn_echo", "cc_settings_bin is oversized", 0, 128},
        {"rm cc_settings_bin", "becn_echo", "cc_settings_bin is absent", 0, 128},
        {"ln -sf /proc/self/ns/net cc_table_bin", "becn_echo", "(Invalid argument)", 32, 0},
        {"truncate -s 257 cc_table_bin", "becn_echo", "truncated: 257 bytes of 258", 32, 0},
        {": >cc_table_bin", "becn_echo", "cc_table_bin is empty", 32, 0},
        {"truncate -s 1G cc_table_bin", "becn_echo", "cc_table_bin is oversized", 32, 0},
        {"printf '\\377\\377' >cc_table_bin", "becn_echo", "claims 65536 entries", 32, 0},
        {"printf '\\0\\0' >cc_table_bin", "becn_echo", "holds no table", 32, 0},
        {"printf '\\1\\0abcd' >cc_table_bin", "becn_echo", "has 2 entries", 32, 2},
        {"rm *", "becn_echo", "is absent", 0, 0},
        {"mv cc_settings_bin cc_setting_bin", "table", "cc_setting_bin and", 32, 128},
    };
    struct gateway *a = gateway_with_units("a", 1);
    must("cp -r '%s' '%s/whole'", tree_path(a, CCA_FOLDER), a->dir);
    gateway_start(a);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        must("cd '%s' && rm -f * && cp '%s'/whole/* . && %s", tree_path(a, CCA_FOLDER), a->dir,
             cases[i].damage);
        next_sample(a);
        json_t *cca = get_cca(a);
        assert_contains(text_of(cca, "reason"), cases[i].reason);
        assert_string_equal(text_of(cca, "mode"), cases[i].mode);
        assert_int_equal(count_of(cca, "service_levels"), cases[i].levels);
        assert_int_equal(count_of(cca, "table"), cases[i].entries);
    }
}

TEST(libpsm2s_variables_decide_the_cca_mode)
{
    static const char *const cases[][3] = {
        {"PSM2_DISABLE_CCA", "2", "disabled"},
        {"PSM2_CCTI_TIMER", "0", "becn_echo"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct gateway *gateway = gateway_with_units(format("a%zu", i), 1);
        gateway_env(gateway, cases[i][0], "%s", cases[i][1]);
        gateway_set(gateway, "cca_prescan", "yes");
        gateway_allow(gateway, "cca_prescan");
        gateway_start(gateway);
        json_t *cca = get_cca(gateway);
        assert_string_equal(text_of(cca, "mode"), cases[i][2]);
        assert_contains(text_of(cca, "reason"), cases[i][0]);
        assert_member(cca, "prescan", "false");
    }
}

/* The greatest value of a series; a gap counts as 0. */
static double peak(const json_t *history, const char *name)
{
    const json_t *values = json_object_get(at(history, "series"), name);
    assert_int_equal(json_array_size(values), count_of(history, "times"));
    double most = 0;
    for (size_t i = 0; i < json_array_size(values); i++)
        most = fmax(most, json_number_value(json_array_get(values, i)));
    return most;
}

static json_t *get_history(const struct gateway *gateway, const char *span)
{
    return expect(get(gateway, "/v1/units/hfi1_0/ports/1/history?span=%s", span), 200);
}

TEST(an_hfi1_counts_flits_and_others_words)
{
    struct gateway *a = gateway_with_units("a", 2);
    must("ln -sfn ../mlx5_core '%s'", tree_path(a, "hfi1_1/device/driver"));
    gateway_set(a, "sample_interval", "0.2");
    tree_run(a);
    gateway_start(a);
    for (int i = 0; i < 2; i++) {
        json_t *port;
        WAIT_FOR(
            json_number_value(at(port = at(expect(get(a, "/v1/units/hfi1_%d", i), 200), "ports.0"),
                                 "counter_rates.port_xmit_data")) > 0);
        assert_int_equal(lround(number_of(port, "rates.transmit_bytes_per_second") /
                                number_of(port, "counter_rates.port_xmit_data")),
                         i ? 4 : 8);
    }
}

TEST(history_shows_traffic_and_no_spike_at_a_reset_or_a_wrap)
{
    struct gateway *a = gateway_with_units("a", 1);
    gateway_set(a, "history_step", "0.1");
    tree_set(a, "hfi1_0/ports/1/counters/port_xmit_data", "900000000000");
    tree_set(a, "hfi1_0/ports/1/counters/port_xmit_packets", "3000000000");
    tree_set(a, "hfi1_0/ports/1/counters/port_rcv_packets", "4294967290");
    gateway_start(a);
    tree_set(a, "hfi1_0/ports/1/counters/port_xmit_data", "5");
    tree_set(a, "hfi1_0/ports/1/counters/port_xmit_packets", "0");
    tree_set(a, "hfi1_0/ports/1/counters/port_rcv_packets", "4");
    next_sample(a);
    next_sample(a);
    for (int day = 0; day < 2; day++) {
        json_t *history = get_history(a, day ? "day" : "hour");
        assert_true(fabs(number_of(history, "step_seconds") - (day ? 6 : 0.1)) < 1e-9);
        assert_true(fabs(number_of(history, "times.0") - clock_wall()) < 120);
        assert_true(peak(history, "transmit_bytes_per_second") == 0);
        assert_true(peak(history, "transmit_packets_per_second") == 0);
        double wrapped = peak(history, "receive_packets_per_second");
        assert_true(wrapped > 0 && wrapped <= 10 / 0.01);
    }
}

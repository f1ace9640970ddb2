/* Reports on nodes and times: what is not seen, fellows, marks, and a state disk in trouble. */
#include "../fabric/tree.h"
#include "tests/faultyfs/faultyfs.h"

static char *now_text(void)
{
    char text[TIME_TEXT_SIZE];
    clock_format(clock_wall(), text);
    return format("%s", text);
}

static json_t *report(const struct gateway *gateway, const char *nodes, const char *from)
{
    return expect(get(gateway, "/v1/report?nodes=%s&from=%s", nodes, from), 200);
}

static void plant_errors(const struct gateway *gateway)
{
    next_sample(gateway);
    tree_set(gateway, "hfi1_0/ports/1/counters/symbol_error", "50");
    next_sample(gateway);
}

TEST(a_node_that_is_silent_or_has_no_data_is_never_clean)
{
    struct gateway *a = gateway_with_units("a", 1), *dead = gateway_with_units("b", 1),
                   *bare = gateway_with_units("c", 0), *off = gateway_with_units("d", 1);
    gateway_link(a, dead);
    gateway_link(a, bare);
    gateway_link(a, off);
    gateway_set(off, "history_days", "0");
    gateway_allow(a, "cannot be reached");
    gateway_start(bare);
    gateway_start(off);
    gateway_start(a);
    const char *from = now_text();
    next_sample(a);
    json_t *all = report(a, "a,b,c,d", from);
    assert_member(all, "verdict", "'incomplete'");
    assert_member(all, "silent", "['b', 'c', 'd']");
    assert_member(all, "nodes.0.state", "'clean'");
    assert_contains(text_of(all, "nodes.3.reason"), "history_days");
    assert_member(report(a, "a", "1h"), "partial", "['a']");
    assert_member(report(a, "a", "2h&to=1h"), "silent", "['a']");
    tree_set(a, "hfi1_0/ports/1/counters/port_rcv_errors", "0");
    tree_set(a, "hfi1_0/ports/1/counters/port_xmit_data", "4294967295");
    next_sample(a);
    assert_contains(text_of(report(a, "a", from), "nodes.0.reason"), "ceiling");

    expect_problem(get(a, "/v1/report"), 400, "invalid_request", "'job'");
    expect_problem(get(a, "/v1/report?nodes=a&from=noon"), 400, "invalid_request", "'from'");
    expect_problem(get(a, "/v1/report?nodes=a&from=1h&to=2h"), 400, "invalid_request", "before");
    expect_problem(get(a, "/v1/report?nodes=z&from=1h"), 404, "unknown_peer", "z");
    expect(http(a, (struct call){.path = "/v1/report?job=1", .token = ""}), 401);
}

TEST(a_node_far_from_its_fellows_is_named_after_any_fault)
{
    struct gateway *n[4];
    for (size_t i = 0; i < COUNT_OF(n); i++) {
        n[i] = gateway_with_units(format("%c", 'a' + (int)i), 1);
        if (i)
            gateway_link(n[0], n[i]);
    }
    const char *from = now_text();
    for (size_t i = COUNT_OF(n); i--;) {
        gateway_set(n[i], "sample_interval", "0.3");
        gateway_start(n[i]);
    }
    for (size_t i = 0; i < COUNT_OF(n); i++)
        tree_set(n[i], "hfi1_0/ports/1/counters/port_xmit_data",
                 i == 2 ? "1000000000" : "9000000000");
    plant_errors(n[3]);
    json_t *found;
    WAIT_FOR(count_of(found = report(n[0], "a,b,c,d", from), "causes") == 2 &&
             member_is(found, "causes.1.node", "'c'"));
    assert_member(found, "causes.0.code", "'errors_rising'");
    assert_member(found, "causes.1.code", "'outlier'");
    assert_int_equal(count_of(found, "nodes.0.series.transmit_bytes_per_second"), 120);
    json_t *week = expect(get(n[3], "/v1/units/hfi1_0/ports/1/history?span=week"), 200);
    assert_true(json_number_value(at(week, "peaks.errors_per_second.335")) +
                    json_number_value(at(week, "peaks.errors_per_second.334")) >
                0);
}

/* The number that a pipeline makes of some of the history's files. */
static long stored(const struct gateway *gateway, const char *pipeline)
{
    return strtol(shell("cat 2>/dev/null %s/history/%s", gateway->state, pipeline).text, NULL, 10);
}

TEST(a_job_is_known_by_its_mark_and_a_fault_outlasts_a_crash)
{
    struct gateway *a = gateway_with_units("a", 2);
    const char *mark = format("%s/jobs/77", a->dir);
    gateway_set(a, "job_dir", "%s/jobs", a->dir);
    write_text(mark, "ann\n");
    gateway_start(a);
    WAIT_FOR(get(a, "/v1/report?job=77").status == 200);
    unlink(tree_path(a, "hfi1_1"));
    WAIT_FOR(count_of(get(a, "/v1/report?job=77").json, "causes"));
    /* Of two more records, the second began after the unit had vanished. */
    long steps = stored(a, "*.steps1 | grep -ao hfi1_1 | wc -l"),
         stays = stored(a, "*.jobs1 | wc -c");
    WAIT_FOR(stored(a, "*.steps1 | grep -ao hfi1_1 | wc -l") >= steps + 2 &&
             stored(a, "*.jobs1 | wc -c") >= stays + 64);
    gateway_kill(a);
    unlink(mark);
    gateway_start(a);
    json_t *found = expect(get(a, "/v1/report?job=77"), 200);
    assert_member(found, "causes.0.code", "'unit_vanished'");
    assert_member(found, "causes.0.unit", "'hfi1_1'");
}

static struct faulty *faulty_history(const struct gateway *gateway)
{
    must("mkdir -p -m 700 %s %s/history", gateway->state, gateway->state);
    return faulty_mount(format("%s/history", gateway->state), (struct quirks){0});
}

TEST(with_a_full_disk_the_history_waits_in_memory)
{
    struct gateway *a = gateway_with_units("a", 1);
    struct fault *full =
        faulty_add(faulty_history(a), (struct fault){.calls = ON_WRITE, .error = ENOSPC});
    gateway_allow(a, "the history is kept in memory");
    gateway_start(a);
    const char *from = now_text();
    plant_errors(a);
    WAIT_FOR(strstr(gateway_log(a), "the history is kept in memory"));
    assert_member(report(a, "a", from), "causes.0.evidence.symbol_error", "50");
    full->lifted = true;
    gateway_stop(a);
    gateway_start(a);
    assert_member(report(a, "a", from), "causes.0.evidence.symbol_error", "50");
}

TEST(a_hung_disk_stops_no_sample_and_the_node_says_so)
{
    struct gateway *a = gateway_with_units("a", 1);
    struct fault *hang =
        faulty_add(faulty_history(a), (struct fault){.calls = ON_WRITE, .hangs = true});
    gateway_start(a);
    const char *from = now_text();
    WAIT_FOR(hang->waiting > 0);
    plant_errors(a);
    assert_member(expect(get(a, "/v1/health"), 200), "findings.0.code", "'errors_rising'");
    assert_contains(text_of(report(a, "a", from), "nodes.0.reason"), "does not answer");
    hang->lifted = true;
    assert_member(report(a, "a", from), "causes.0.code", "'errors_rising'");
}

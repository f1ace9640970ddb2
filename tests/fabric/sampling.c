/* What changes while a gateway runs: units, links, reads that hang, and the holders of a device. */
#include "tree.h"

#include <fcntl.h>
#include <infiniband/verbs.h>
#include <pwd.h>
#include <sys/stat.h>

/* The changes that the journal has, oldest first, each followed by a space. */
static char *changes(const struct gateway *gateway, const char *query)
{
    const json_t *events = at(expect(get(gateway, "/v1/link-events%s", query), 200), "link_events");
    char *text = "";
    for (size_t i = 0; i < json_array_size(events); i++)
        text = format("%s %s", text_of(json_array_get(events, i), "change"), text);
    return text;
}

TEST(units_come_and_go)
{
    struct gateway *a = gateway_with_units("a", 0);
    gateway_start(a);
    assert_member(expect(get(a, "/v1/units"), 200), "units", "[]");
    must(SAMPLE_SYSFS " make '%s' 1 2", tree_root(a));
    WAIT_FOR(member_is(expect(get(a, "/v1/units"), 200), "totals.active", "2"));
    unlink(tree_path(a, "hfi1_0"));
    WAIT_FOR(get(a, "/v1/units/hfi1_0").status == 404);
    WAIT_FOR(!strcmp(changes(a, "?unit=hfi1_0"), "unit_added unit_removed "));
    assert_string_equal(changes(a, "?unit=hfi1_1"), "unit_added ");
}

TEST(link_transitions_reach_the_stream_and_outlast_a_restart)
{
    struct gateway *a = gateway_with_units("a", 1);
    gateway_start(a);
    const char *stream = follow_events(a, NULL);
    tree_set(a, "hfi1_0/ports/1/state", "1: DOWN");
    WAIT_FOR(get(a, "/readyz").status == 503);
    expect_problem(get(a, "/readyz"), 503, "unavailable", "hfi1_0 port 1 is down");
    expect(get(a, "/healthz"), 200);
    /* The counter catches up with the down that was seen: that is no bounce. */
    tree_set(a, "hfi1_0/ports/1/counters/link_downed", "1");
    tree_do(a, "up", "hfi1_0");
    WAIT_FOR(get(a, "/readyz").status == 200);
    tree_set(a, "hfi1_0/ports/1/counters/link_downed", "2");
    next_sample(a);
    tree_set(a, "hfi1_0/ports/1/counters/link_downed", "0");
    tree_set(a, "hfi1_0/ports/1/lid", "0x40");
    WAIT_FOR(strstr(read_text(stream), "its LID has changed"));
    assert_contains(read_text(stream), "event: link");

    gateway_stop(a);
    gateway_start(a);
    assert_string_equal(changes(a, ""), "down up bounce changed ");
    json_t *page = expect(get(a, "/v1/link-events?limit=3"), 200);
    assert_member(page, "link_events.0.simulated", "true");
    assert_string_equal(changes(a, format("?cursor=%s", text_of(page, "next_cursor"))), "down ");
}

TEST(a_verbs_event_brings_a_sample_at_once)
{
    struct gateway *a = gateway_with_units("a", 1);
    const char *fifo = format("%s/events", a->dir);
    assert_int_equal(mkfifo(fifo, 0600), 0);
    assert_int_equal(mkdir(format("%s/class/infiniband_verbs", tree_root(a)), 0755), 0);
    gateway_set(a, "sample_interval", "1h");
    gateway_set(a, "path_resolution", "derived");
    gateway_pretend(a, "PRETEND_VERBS", fifo);
    gateway_start(a);
    int events;
    WAIT_FOR((events = open(fifo, O_WRONLY | O_NONBLOCK)) >= 0);
    tree_do(a, "down", "hfi1_0");
    assert_member(first_unit(a), "active", "true");
    assert_int_equal(write(events, (char[]){IBV_EVENT_PORT_ERR}, 1), 1);
    WAIT_FOR(member_is(first_unit(a), "active", "false"));

    /* The gateway lets go of a device that is being removed. */
    assert_int_equal(write(events, (char[]){IBV_EVENT_DEVICE_FATAL}, 1), 1);
    WAIT_FOR(!close(events) && (events = open(fifo, O_WRONLY | O_NONBLOCK)) < 0);
}

TEST(a_read_that_hangs_makes_one_unit_stale_and_stalls_nothing)
{
    struct gateway *a = gateway_with_units("a", 2);
    gateway_set(a, "stale_after", "0.2");
    gateway_start(a);
    tree_block(a, "hfi1_0/nfreectxts");
    WAIT_FOR(json_number_value(at(first_unit(a), "age_seconds")) > 0.3);
    assert_member(first_unit(a), "stale", "true");
    assert_member(first_unit(a), "contexts.free", "28");
    json_t *findings = at(expect(get(a, "/v1/health"), 200), "findings");
    assert_member(find_by(findings, "code", "stale_data"), "unit", "'hfi1_0'");
    WAIT_FOR(strstr(get(a, "/v1/doctor").body, "hfi1_0 has answered no"));
    expect(get(a, "/metrics"), 200);
    expect(get(a, "/v1/units/hfi1_0/contexts"), 200);
    tree_set(a, "hfi1_1/nfreectxts", "3");
    WAIT_FOR(member_is(expect(get(a, "/v1/units/hfi1_1"), 200), "contexts.free", "3"));

    tree_unblock(a, "hfi1_0/nfreectxts", "9");
    WAIT_FOR(member_is(first_unit(a), "contexts.free", "9"));
    WAIT_FOR(member_is(expect(get(a, "/v1/health"), 200), "status", "'ok'"));
}

TEST(a_gateway_starts_and_stops_while_a_read_hangs)
{
    struct gateway *a = gateway_with_units("a", 1);
    tree_block(a, "hfi1_0/tempsense");
    gateway_start(a);
    json_t *unit = first_unit(a);
    assert_member(unit, "sampled_at", "null");
    assert_contains(text_of(unit, "unused_reason"), "has not answered");
    gateway_stop(a);
    /* The thread that was given up still has its descriptors. */
    assert_lacks(gateway_log(a), "Sanitizer");
    write_text(a->log, "");
}

static json_t *holders_of(const struct gateway *gateway, const char *unit)
{
    return expect(get(gateway, "/v1/units/%s/contexts", unit), 200);
}

TEST(the_holders_of_a_unit_are_named_to_those_with_a_token)
{
    struct gateway *a = gateway_with_units("a", 2);
    gateway_start(a);
    const char *node = format("%s/dev/hfi1_0", a->dir);
    pid_t rank =
        background(format("%s/rank.log", a->dir),
                   "env NOT_SLURM_JOB_ID=1 SLURM_JOB_ID=4711 sleep 600 3<'%s' 4<'%s'", node, node);
    json_t *seen;
    WAIT_FOR(member_is(seen = holders_of(a, "hfi1_0"), "holders.0.command", "'sleep'") &&
             !member_is(seen, "holders.0.slurm_job", "null"));
    assert_int_equal(count_of(seen, "holders"), 1);
    assert_int_equal(int_of(seen, "holders.0.pid"), rank);
    assert_int_equal(int_of(seen, "holders.0.uid"), getuid());
    const struct passwd *user = getpwuid(getuid());
    assert_member(seen, "holders.0.user", user ? format("'%s'", user->pw_name) : "null");
    if (!strstr(read_text("/proc/self/cgroup"), "/job_"))
        assert_member(seen, "holders.0.slurm_job", "4711");
    assert_member(seen, "holders.0.descriptors", "2");
    assert_lacks(dump(at(seen, "holders.0.command")), "600");
    assert_member(holders_of(a, "hfi1_1"), "holders", "[]");
    expect_problem(http(a, (struct call){.path = "/v1/units/hfi1_0/contexts", .token = ""}), 401,
                   "unauthorized", "token");
}

TEST(holders_that_proc_hides_make_the_list_incomplete)
{
    struct gateway *a = gateway_with_units("a", 1);
    if (!getuid())
        a->prefix = "setpriv --bounding-set -all --inh-caps -all";
    tree_set(a, "hfi1_0/nfreectxts", "20");
    gateway_start(a);
    json_t *seen = holders_of(a, "hfi1_0");
    assert_member(seen, "holders", "[]");
    assert_member(seen, "visibility", "'incomplete'");
    assert_contains(text_of(seen, "reason"), "/proc");
}

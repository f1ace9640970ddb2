/* When lanes open and close, and what is shown of them. */
#include "tests/copying/copying.h"

#include <inttypes.h>

TEST(probes_measure_a_lane_that_both_ends_show)
{
    struct cluster g = cluster_up("a,b");
    assert_int_equal(count_of(endpoints_of(g.a), ""), 0);
    json_t *latency = expect(send_json(g.a, "POST", "/v1/probes", "{'peer':'b'}"), 200);
    assert_string_equal(text_of(latency, "transport"), "psm2/shm");
    CHECK(number_of(latency, "latency_us") > 0 && !at(latency, "bytes_per_second"), latency);
    json_t *bandwidth = expect(probe(g.b, "a", "bandwidth"), 200);
    CHECK(number_of(bandwidth, "bytes_per_second") > 0 && !at(bandwidth, "latency_us"), bandwidth);

    for (size_t i = 0; i < g.count; i++) {
        assert_int_equal(count_of(endpoints_of(g.nodes[i]), ""), 1);
        json_t *endpoint = endpoint_to(g.nodes[i], g.nodes[!i]->name);
        int64_t pid = int_of(endpoint, "pid");
        assert_string_equal(text_of(endpoint, "address"), format("0x%" PRIx64, pid << 32 | 0xa));
        CHECK(json_is_null(at(endpoint, "unit")) && count_of(endpoint, "cpus") > 0, endpoint);
        assert_string_equal(proc_status(format("%d", (int)pid), "PPid"),
                            format("%d", g.nodes[i]->pid));
        assert_contains(read_text(format("/proc/%d/maps", (int)pid)), "libpsm2");
        assert_int_equal(int_of(expect(get(g.nodes[i], "/v1/node"), 200), "endpoints.open"), 1);
    }
    const char *server = read_text(format("/proc/%d/maps", g.a->pid));
    assert_lacks(server, "libpsm2");
    assert_lacks(server, "libfabric");
}

TEST(probes_that_cannot_be_made)
{
    struct cluster g = cluster_new("a,b");
    gateway_start(g.a);
    expect_problem(probe(g.a, "nowhere", "latency"), 404, "unknown_peer", "nowhere");
    expect_problem(probe(g.a, "b", "jitter"), 400, "invalid_request", "bandwidth");
    expect_problem(send_json(g.a, "POST", "/v1/probes", "{}"), 400, "invalid_request", "peer");
    expect_problem(probe(g.a, "b", "latency"), 502, "peer_unreachable", g.b->url);
    WAIT_FOR(count_of(endpoints_of(g.a), "") == 0);
}

TEST(an_idle_lane_closes_and_a_busy_one_stays)
{
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "lane_idle_timeout", "0.1");
    cluster_start(g);
    write_random(in(g.a, "x"), 4 * MIB, 1);
    json_t *transfer = submit_at(g.a, "a:data/x", "b:data/x", 4 * MIB);
    pid_t workers[] = {worker_to(g.a, "b"), worker_to(g.b, "a")};
    assert_int_equal(int_of(await_end(g.a, transfer, "succeeded"), "attempts"), 1);
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        WAIT_FOR(count_of(endpoints_of(g.nodes[i]), "") == 0 && !process_alive(workers[i]));
        assert_false(has_segment(workers[i]));
    }
    copy(g.b, "b:data/x", "a:data/y", "");
}

TEST(work_that_meets_a_closing_lane_is_not_lost)
{
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "lane_idle_timeout", "0.05");
    cluster_start(g);
    write_text(in(g.a, "x"), "x");
    write_text(in(g.b, "x"), "x");
    for (size_t i = 0; i < 10; i++) {
        copy(g.a, i % 2 ? "a:data/x" : "b:data/x", i % 2 ? "b:data/y" : "a:data/y", "");
        clock_sleep(0.035 + 0.003 * (double)i);
    }
}

static bool is_spare(const struct gateway *gateway, pid_t *spare)
{
    pid_t pids[8];
    if (gateway_children(gateway, pids, COUNT_OF(pids)) != 1)
        return false;
    *spare = pids[0];
    return strstr(read_text(format("/proc/%d/maps", *spare)), "libpsm2");
}

TEST(one_spare_worker_waits_with_its_library_and_no_endpoint)
{
    struct cluster g = cluster_new("a,b");
    gateway_allow(g.a, "the spare worker is lost");
    cluster_start(g);
    pid_t spare, next;
    transport_entry(g.a, "psm2/shm");
    WAIT_FOR(is_spare(g.a, &spare));
    assert_false(has_segment(spare));
    assert_int_equal(count_of(endpoints_of(g.a), ""), 0);
    kill(spare, SIGKILL);
    WAIT_FOR(is_spare(g.a, &next) && next != spare);
    expect(probe(g.a, "b", "latency"), 200);
    assert_int_equal(worker_to(g.a, "b"), next);
    WAIT_FOR(child_count(g.a) == 2);
}

TEST(without_lazy_conn_lanes_open_at_start_stay_and_come_back)
{
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "lane_idle_timeout", "0.05");
    gateway_set(g.a, "lazy_conn", "no");
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    pid_t worker = worker_to(g.a, "b");
    for (double end = clock_now() + 0.5; clock_now() < end; clock_sleep(0.05))
        assert_int_equal(worker_to(g.a, "b"), worker);
    kill(worker, SIGKILL);
    WAIT_FOR(worker_to(g.a, "b") != worker);
}

TEST(both_ends_asking_at_once_share_one_lane)
{
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "max_endpoints", "1");
    cluster_start(g);
    write_random(in(g.a, "x"), MIB, 1);
    write_random(in(g.b, "x"), MIB, 2);
    json_t *there = submit(g.a, "a:data/x", "b:data/y", "");
    json_t *back = submit(g.b, "b:data/x", "a:data/y", "");
    await_end(g.a, there, "succeeded");
    await_end(g.b, back, "succeeded");
    assert_same_file(in(g.a, "x"), in(g.b, "y"));
    assert_same_file(in(g.b, "x"), in(g.a, "y"));
}

TEST(work_beyond_max_endpoints_waits_and_then_takes_an_idle_lanes_place)
{
    struct cluster g = cluster_new("a,b,c");
    gateway_set(g.a, "max_endpoints", "1");
    cluster_set(g, "lane_idle_timeout", "1h");
    cluster_start(g);
    write_random(in(g.a, "x"), 4 * MIB, 1);
    write_text(in(g.c, "y"), "y");
    json_t *first = submit_at(g.a, "a:data/x", "b:data/x", KIB);
    endpoint_to(g.a, "b");
    json_t *outgoing = await_waiting(g.a, submit(g.a, "a:data/x", "c:data/x", ""), "max_endpoints");
    json_t *incoming = await_waiting(g.c, submit(g.c, "c:data/y", "a:data/y", ""), "max_endpoints");
    json_t *node = at(expect(get(g.a, "/v1/node"), 200), "endpoints");
    CHECK(int_of(node, "open") == 1 && int_of(node, "max") == 1 && int_of(node, "waiting") > 0,
          node);
    cancel(g.a, first);
    await_end(g.a, outgoing, "succeeded");
    await_end(g.c, incoming, "succeeded");
    assert_int_equal(count_of(endpoints_of(g.a), ""), 1);
}

TEST(a_hundred_transfers_share_a_lane)
{
    struct cluster g = cluster_up("a,b");
    json_t *transfers[100];
    make_small_files(in(g.a, "all"), COUNT_OF(transfers), 100 * KIB);
    for (size_t i = 0; i < COUNT_OF(transfers); i++)
        transfers[i] = submit_at(g.nodes[i % 2], format("a:data/all/0/%zu", i),
                                 format("b:data/%zu", i), 100 * KIB);
    for (size_t i = 0; i < COUNT_OF(transfers); i++) {
        await_end(g.nodes[i % 2], transfers[i], "succeeded");
        assert_same_file(in(g.a, "all/0/%zu", i), in(g.b, "%zu", i));
    }
    assert_int_equal(count_of(endpoints_of(g.a), ""), 1);
}

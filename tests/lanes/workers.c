/* No worker or segment outlives its use, however it ends. */
#include "tests/copying/copying.h"

static void remove_file(void *path)
{
    unlink(path);
}

TEST(fifty_killed_workers_leave_nothing_and_spare_the_files_of_others)
{
    struct cluster g = cluster_new("a,b");
    char *foreign = format("/dev/shm/psm2_shm.%d%08x0000000a0", (int)getuid(), (unsigned)getpid());
    write_text(foreign, "a job's segment");
    test_defer(remove_file, foreign);
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    write_text(in(g.a, "x"), "x");
    pid_t killed[50];
    size_t descriptors = 0;
    for (size_t i = 0; i < COUNT_OF(killed); i++) {
        struct gateway *end = g.nodes[i % 2];
        json_t *transfer = submit(g.a, "a:data/x", "b:data/x", "");
        /* Half die as soon as they are seen, when their segments may still have names. */
        if (i % 4 < 2)
            await_end(g.a, transfer, "succeeded");
        json_t *endpoints;
        WAIT_FOR(at(endpoints = endpoints_of(end), "0.pid") && int_of(endpoints, "0.pid") > 1);
        kill(killed[i] = (pid_t)int_of(endpoints, "0.pid"), SIGKILL);
        await_end(g.a, transfer, "succeeded");
        for (size_t k = 0; k < g.count && i % 4 < 2; k++)
            WAIT_FOR(count_of(endpoints_of(g.nodes[k]), "") == 0);
        WAIT_FOR(!strstr(dump(endpoints_of(end)), format("\"pid\":%d,", killed[i])));
        if (i == 4)
            descriptors = descriptor_count(g.a->pid);
    }
    for (size_t i = 0; i < COUNT_OF(killed); i++)
        WAIT_FOR(!has_segment(killed[i]));
    WAIT_FOR(descriptor_count(g.a->pid) <= descriptors + 10);
    WAIT_FOR(child_count(g.a) <= 2 && child_count(g.b) <= 2);
    assert_string_equal(read_text(foreign), "a job's segment");
}

TEST(a_worker_holds_none_of_its_servers_connections)
{
    struct cluster g = cluster_new("a,b");
    cluster_start(g);
    expect(probe(g.a, "b", "latency"), 200);
    pid_t pids[8]; /* the second is the spare, which starts after the first call to b */
    WAIT_FOR(gateway_children(g.a, pids, COUNT_OF(pids)) == 2);
    for (size_t i = 0; i < 2; i++) {
        /* Loading a transport comes after closing what was inherited. */
        WAIT_FOR(strstr(read_text(format("/proc/%d/maps", (int)pids[i])), "psmgate-psm2"));
        assert_string_equal(
            must("cd /proc/%d/fd && find . -lname 'socket:*' ! -name '[012]'", (int)pids[i]),
            "./3\n");
    }
}

TEST(even_frozen_workers_die_with_their_server)
{
    struct cluster g = cluster_new("a,b");
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    expect(probe(g.a, "b", "latency"), 200);
    pid_t pids[8];
    WAIT_FOR(gateway_children(g.a, pids, COUNT_OF(pids)) == 2);
    kill(worker_to(g.a, "b"), SIGSTOP);
    gateway_kill(g.a);
    for (size_t i = 0; i < 2; i++) {
        WAIT_FOR(!process_alive(pids[i]));
        assert_false(has_segment(pids[i]));
    }
}

TEST(a_frozen_worker_does_not_hold_up_a_stop)
{
    struct cluster g = cluster_new("a,b");
    gateways_allow(WARN_LANE_FAILED);
    cluster_set(g, "timeout", "0.2");
    cluster_start(g);
    expect(probe(g.a, "b", "latency"), 200);
    pid_t worker = worker_to(g.a, "b");
    kill(worker, SIGSTOP);
    gateway_stop(g.a);
    assert_false(process_alive(worker));
}

TEST(a_segment_from_a_crash_during_set_up_is_removed)
{
    struct cluster g = cluster_new("a,b");
    const char *delay = format("%s/delay", g.b->dir);
    gateway_env(g.b, "LD_PRELOAD", BUILD_DIR "/test-bin/libdelayed_open.so");
    gateway_env(g.b, "ASAN_OPTIONS", "verify_asan_link_order=0");
    gateway_env(g.b, "DELAY_OPEN_FILE", "%s", delay);
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    transport_entry(g.b, "psm2/shm");
    /* b's worker hangs as it opens its endpoint, so a's has nothing to connect to. */
    write_text(delay, "");
    write_text(in(g.a, "x"), "x");
    json_t *transfer = submit(g.a, "a:data/x", "b:data/x", ""), *endpoints;
    WAIT_FOR(at(endpoints = endpoints_of(g.a), "0") &&
             has_segment((pid_t)int_of(endpoints, "0.pid")));
    pid_t worker = (pid_t)int_of(endpoints, "0.pid");
    kill(g.a->pid, SIGSTOP);
    WAIT_FOR(*proc_status(format("%d", g.a->pid), "State") == 'T');
    kill(worker, SIGKILL);
    gateway_kill(g.a);
    wait_exit(worker);
    assert_true(has_segment(worker));
    unlink(delay);
    gateway_start(g.a);
    WAIT_FOR(!has_segment(worker));
    await_end(g.a, transfer, "succeeded");
}

TEST(a_fault_ends_its_own_lane_alone)
{
    struct cluster g = cluster_new("a,b,c");
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    write_random(in(g.a, "x"), 4 * MIB, 1);
    json_t *transfer = submit_at(g.a, "a:data/x", "c:data/x", 3 * MIB);
    expect(probe(g.a, "b", "latency"), 200);
    pid_t bystander = worker_to(g.a, "c"), partner = worker_to(g.a, "b");
    kill(worker_to(g.b, "a"), SIGKILL);
    WAIT_FOR(!process_alive(partner));
    assert_int_equal(int_of(await_end(g.a, transfer, "succeeded"), "attempts"), 1);
    assert_int_equal(worker_to(g.a, "c"), bystander);
}

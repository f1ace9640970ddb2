/* Workers and servers that stop answering, and peers that stay away. */
#include "tests/copying/copying.h"

static struct cluster start_pair(void)
{
    struct cluster g = cluster_new("a,b");
    gateway_allow(g.a, WARN_LANE_FAILED);
    gateway_allow(g.b, WARN_LANE_FAILED);
    cluster_set(g, "stall_timeout", "1");
    cluster_start(g);
    write_random(in(g.a, "x"), 8 * MIB, 1);
    return g;
}

static void freeze_worker(size_t end)
{
    struct cluster g = start_pair();
    json_t *transfer = await_bytes(g.a, submit_at(g.a, "a:data/x", "b:data/x", 5 * MIB), 1);
    pid_t worker = worker_to(g.nodes[end], g.nodes[!end]->name);
    kill(worker, SIGSTOP);
    json_t *done = await_end(g.a, transfer, "succeeded");
    CHECK(int_of(done, "attempts") >= 2, done);
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
    WAIT_FOR(!process_alive(worker));
}

TEST(the_sending_worker_freezes)
{
    freeze_worker(0);
}

TEST(the_receiving_worker_freezes)
{
    freeze_worker(1);
}

static void freeze_server(size_t end)
{
    struct cluster g = start_pair();
    json_t *transfer = await_bytes(g.a, submit_at(g.a, "a:data/x", "b:data/x", 4 * MIB), 1);
    kill(g.nodes[end]->pid, SIGSTOP);
    for (double thaw = clock_now() + 1.5; clock_now() < thaw; clock_sleep(0.1))
        expect(get(g.nodes[!end], "/v1/transfers"), 200);
    kill(g.nodes[end]->pid, SIGCONT);
    await_end(g.a, transfer, "succeeded");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
}

TEST(the_sending_server_freezes)
{
    freeze_server(0);
}

TEST(the_receiving_server_freezes)
{
    freeze_server(1);
}

TEST(a_peer_that_comes_late_is_waited_for)
{
    struct cluster g = cluster_new("a,b");
    gateway_allow(g.a, WARN_TRANSFER_FAILED "*absent");
    gateway_start(g.a);
    write_text(in(g.a, "x"), "pushed");
    write_text(in(g.b, "y"), "pulled");
    json_t *push = await_waiting(g.a, submit(g.a, "a:data/x", "b:data/x", ""), g.b->url);
    json_t *pull = await_waiting(g.a, submit(g.a, "b:data/y", "a:data/y", ""), g.b->url);
    json_t *wrong = submit(g.a, "b:data/absent", "a:data/z", "");
    CHECK(json_is_null(at(pull, "bytes_total")) && json_is_null(at(pull, "transport")), pull);
    gateway_start(g.b);
    json_t *pushed = await_end(g.a, push, "succeeded");
    CHECK(json_is_null(at(pushed, "waiting")), pushed);
    await_end(g.a, pull, "succeeded");
    await_failure(g.a, wrong, "not_found", "absent");
    assert_same_file(in(g.b, "y"), in(g.a, "y"));
}

TEST(a_peer_that_stays_away_fails_the_transfer_and_a_retry_resumes_it)
{
    struct cluster g = cluster_new("a,b");
    gateway_allow(g.a, WARN_LANE_FAILED);
    gateway_allow(g.a, WARN_TRANSFER_FAILED "*peer_timeout");
    gateway_set(g.a, "peer_timeout", "2");
    gateway_set(g.a, "stall_timeout", "1");
    cluster_start(g);
    write_random(in(g.a, "x"), 4 * MIB, 1);
    json_t *transfer = await_bytes(g.a, submit_at(g.a, "a:data/x", "b:data/x", 3 * MIB), 1);
    gateway_kill(g.b);
    json_t *failed = await_failure(g.a, transfer, "peer_unreachable", "peer_timeout");
    assert_in_range(int_of(failed, "attempts"), 3, 19); /* it tries again, and backs off */
    /* A retry first looks at both ends, and that gives up too. */
    await_failure(g.a, retry(g.a, failed), "peer_unreachable", "peer_timeout");
    assert_false(exists(in(g.b, "x")));

    gateway_stop(g.a);
    gateway_unset(g.a, "peer_timeout");
    cluster_start(g);
    await_end(g.a, retry(g.a, failed), "succeeded");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
}

TEST(a_throttled_transfer_is_not_taken_for_a_stalled_one)
{
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "peer_timeout", "2");
    cluster_start(g);
    expect(probe(g.a, "b", "latency"), 200);
    write_random(in(g.a, "x"), 300 * KIB, 1);
    /* One chunk takes longer than peer_timeout. */
    copy(g.a, "a:data/x", "b:data/x", "'rate_limit':100000");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
}

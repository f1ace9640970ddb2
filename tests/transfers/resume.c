/* A copy goes on by itself after the death of either worker or any server. */
#include "tests/copying/copying.h"

static struct cluster start(const char *hostlist)
{
    struct cluster g = cluster_new(hostlist);
    gateways_allow(WARN_LANE_FAILED);
    cluster_set(g, "stall_timeout", "2"); /* nobody tells a sender that the other server died */
    cluster_start(g);
    return g;
}

/* So far in that starting again from nothing would send more than 64 MiB twice. */
static json_t *run_to_the_middle(struct cluster g, struct gateway *asked)
{
    write_random(in(g.a, "x"), 128 * MIB, 1);
    return await_bytes(asked, submit_at(asked, "a:data/x", "b:data/x", 64 * MIB), 66 * MIB);
}

static json_t *check_resumed(struct cluster g, struct gateway *asked, const json_t *transfer)
{
    json_t *done = await_end(asked, transfer, "succeeded");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
    assert_int_equal(int_of(done, "bytes_done"), 128 * MIB);
    assert_in_range(int_of(done, "bytes_sent"), 128 * MIB, (128 + 64) * MIB);
    assert_string_equal(must("ls -A %s", g.b->data), "x\n");
    return done;
}

static void lose_worker(size_t end)
{
    struct cluster g = start("a,b");
    json_t *transfer = run_to_the_middle(g, g.a);
    kill(worker_to(g.nodes[end], g.nodes[!end]->name), SIGKILL);
    json_t *done = check_resumed(g, g.a, transfer);
    CHECK(int_of(done, "attempts") >= 2, done);
}

TEST(the_sending_worker_dies)
{
    lose_worker(0);
}

TEST(the_receiving_worker_dies)
{
    lose_worker(1);
}

static void lose_server(size_t end, void (*how)(struct gateway *))
{
    struct cluster g = start("a,b");
    json_t *transfer = run_to_the_middle(g, g.a);
    pid_t worker = worker_to(g.nodes[end], g.nodes[!end]->name);
    how(g.nodes[end]);
    WAIT_FOR(!process_alive(worker));
    assert_false(exists(in(g.b, "x")));
    expect(get(g.nodes[!end], "/healthz"), 200);
    gateway_start(g.nodes[end]);
    check_resumed(g, g.a, transfer);
    /* The new lane's own count does not depend on what the journal had of the old one's. */
    assert_in_range(int_of(endpoint_to(g.b, "a"), "bytes_received"), 1, 127 * MIB);
}

TEST(the_sending_server_dies)
{
    lose_server(0, gateway_kill);
}

TEST(the_receiving_server_dies)
{
    lose_server(1, gateway_kill);
}

TEST(sigterm_in_mid_copy_makes_a_checkpoint_and_exits_0)
{
    struct cluster g = cluster_new("a,b");
    gateways_allow(WARN_LANE_FAILED);
    gateway_set(g.a, "rate_limit", "16M");
    cluster_start(g);
    write_random(in(g.a, "x"), 64 * MIB, 1);
    json_t *transfer = await_bytes(g.a, submit(g.a, "a:data/x", "b:data/x", ""), 12 * MIB);
    gateway_stop(g.b);
    gateway_stop(g.a);
    gateway_unset(g.a, "rate_limit");
    gateway_start(g.b);
    gateway_start(g.a);
    await_end(g.a, transfer, "succeeded");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
    WAIT_FOR(int_of(endpoint_to(g.b, "a"), "bytes_received") > 0);
    assert_in_range(int_of(endpoint_to(g.b, "a"), "bytes_received"), 1, 57 * MIB);
}

TEST(a_third_party_dies_during_a_tree)
{
    struct cluster g = start("a,b,c");
    make_mixed_tree(in(g.a, "tree"), 4 * MIB, 1);
    json_t *transfer = await_bytes(g.c, submit_at(g.c, "a:data/tree", "b:data/tree", 4 * MIB), 1);
    gateway_kill(g.c);
    gateway_start(g.c);
    json_t *done = await_end(g.c, transfer, "succeeded");
    assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));
    assert_int_equal(int_of(done, "files_done"), int_of(done, "files_total"));
}

TEST(whole_files_of_a_tree_are_not_sent_again)
{
    struct cluster g = start("a,b");
    make_small_files(in(g.a, "tree"), 1000, 16 * KIB);
    json_t *transfer = submit_at(g.a, "a:data/tree", "b:data/tree", 8 * MIB);
    await_bytes(g.a, transfer, 6 * MIB);
    kill(worker_to(g.b, "a"), SIGKILL);
    json_t *done = await_end(g.a, transfer, "succeeded");
    assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));
    CHECK(int_of(done, "bytes_sent") >= int_of(done, "bytes_total"), done);
    CHECK(int_of(done, "files_done") == 1000 && int_of(done, "files_skipped") == 0, done);
    WAIT_FOR(int_of(endpoint_to(g.b, "a"), "bytes_received") > 0);
    assert_in_range(int_of(endpoint_to(g.b, "a"), "bytes_received"), 1, 12 * MIB);
}

/* Stops both gateways once `bytes` are done, and returns the staged file. */
static char *interrupt(struct cluster g, const json_t *transfer, int64_t bytes)
{
    await_bytes(g.a, transfer, bytes);
    gateway_stop(g.a);
    gateway_stop(g.b);
    char *staged = text_trim(staged_files(g.b));
    assert_true(exists(staged));
    return staged;
}

static void start_again(struct cluster g)
{
    gateway_start(g.b);
    gateway_start(g.a);
}

TEST(a_partial_file_altered_between_two_interruptions_ends_right)
{
    struct cluster g = cluster_new("a,b");
    gateways_allow(WARN_LANE_FAILED);
    gateway_set(g.a, "rate_limit", "20M");
    cluster_start(g);
    write_random(in(g.a, "x"), 64 * MIB, 1);
    write_extent(in(g.a, "x"), 80 * MIB, 1000, 2);
    json_t *transfer = submit(g.a, "a:data/x", "b:data/x", "");
    const char *staged = interrupt(g, transfer, 10 * MIB);
    struct timespec before = stat_of(staged).st_mtim;
    write_extent(staged, 12345, 1, 77);
    set_mtime(staged, before.tv_sec, before.tv_nsec);
    start_again(g);

    staged = interrupt(g, transfer, 24 * MIB);
    write_extent(staged, 9 * MIB, 10, 78);
    write_extent(staged, 72 * MIB, 10, 79); /* where the source has a hole */
    write_extent(staged, 90 * MIB, 10, 80); /* past its end */
    gateway_unset(g.a, "rate_limit");
    start_again(g);
    await_end(g.a, transfer, "succeeded");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
}

TEST(a_source_rewritten_during_an_interruption_arrives_as_it_is_now)
{
    struct cluster g = cluster_new("a,b");
    gateways_allow(WARN_LANE_FAILED);
    gateway_set(g.a, "rate_limit", "20M");
    cluster_start(g);
    write_random(in(g.a, "x"), 64 * MIB, 1);
    set_mtime(in(g.a, "x"), 1600000000, 0);
    json_t *transfer = submit(g.a, "a:data/x", "b:data/x", "");
    interrupt(g, transfer, 10 * MIB);
    write_extent(in(g.a, "x"), 5, 100, 2);
    set_mtime(in(g.a, "x"), 1600000000, 0);
    gateway_unset(g.a, "rate_limit");
    start_again(g);
    await_end(g.a, transfer, "succeeded");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
    assert_string_equal(staged_files(g.b), "");
}

/* Copies under each hook: what the fault hook does to a lane never reaches a file. */
#include "tests/copying/copying.h"

static json_t *copy_tree(struct cluster g)
{
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    make_mixed_tree(in(g.a, "tree"), 12 * MIB, 1);
    json_t *done = copy(g.a, "a:data/tree", "b:data/tree", "");
    assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));
    return done;
}

static struct cluster with_fault(const char *key, const char *chance)
{
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "hook", "fault");
    cluster_set(g, key, chance);
    /* At 0.04 this seed lets about 30 messages of each lane pass. In chunks of this size the tree
     * takes more than that, so the copy is struck and still gets on. */
    cluster_set(g, "fault_seed", "27");
    cluster_set(g, "chunk_size", "256K");
    return g;
}

TEST(a_corrupted_chunk_is_caught_sent_again_and_counted)
{
    struct cluster g = with_fault("fault_corrupt", "0.3");
    json_t *done = copy_tree(g), *endpoint;
    int64_t resent = int_of(done, "chunks_resent");
    CHECK(resent > 0 && int_of(done, "attempts") == 1, done);
    CHECK(int_of(done, "bytes_sent") > int_of(done, "bytes_total") - 3 * MIB, done);
    WAIT_FOR(int_of(endpoint = endpoint_to(g.b, "a"), "chunks_corrupt") == resent);
    assert_int_equal(int_of(endpoint, "details.fault.corrupted"), resent);
}

TEST(a_lane_that_corrupts_everything_fails_the_transfer_and_writes_nothing)
{
    struct cluster g = with_fault("fault_corrupt", "1");
    cluster_set(g, "peer_timeout", "0.1");
    gateways_allow(WARN_LANE_FAILED);
    gateway_allow(g.a, WARN_TRANSFER_FAILED "*corrupt");
    cluster_start(g);
    write_random(in(g.a, "x"), 100 * KIB, 1);
    write_text(in(g.b, "x"), "the old content");
    await_failure(g.a, submit(g.a, "a:data/x", "b:data/x", ""), "lane_failed", "corrupt");
    assert_string_equal(read_text(in(g.b, "x")), "the old content");
}

TEST(a_lost_chunk_ends_the_lane_and_the_copy_resumes)
{
    json_t *done = copy_tree(with_fault("fault_drop", "0.04"));
    CHECK(int_of(done, "attempts") > 1, done);
}

TEST(a_deaf_worker_that_still_beats_is_replaced)
{
    struct cluster g = with_fault("fault_stall", "0.04");
    cluster_set(g, "stall_timeout", "1");
    json_t *done = copy_tree(g);
    CHECK(int_of(done, "attempts") > 1, done);
}

TEST(perf_shows_its_counts_with_the_endpoint)
{
    struct cluster g = cluster_new("a,b");
    gateway_set(g.a, "hook", "noop,perf");
    int64_t sent = int_of(copy_tree(g), "bytes_sent");
    json_t *endpoint;
    WAIT_FOR(int_of(endpoint = endpoint_to(g.a, "b"), "bytes_sent") == sent);
    CHECK(int_of(endpoint, "details.perf.send.bytes") > sent, endpoint);
    CHECK(count_of(endpoint, "details.perf.send.histogram") > 0, endpoint);
    assert_null(at(endpoint_to(g.b, "a"), "details.perf"));
}

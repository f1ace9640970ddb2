/* A transfer striped over several lanes to one peer. */
#include "tests/copying/copying.h"

static json_t *rail(const struct gateway *gateway, size_t index)
{
    return json_array_get(endpoints_of(gateway), index);
}

TEST(large_files_and_trees_are_striped_and_small_files_are_not)
{
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "lanes_per_peer", "2");
    cluster_start(g);
    write_random(in(g.a, "small"), 16 * MIB - 1, 1);
    assert_int_equal(int_of(copy(g.a, "a:data/small", "b:data/small", ""), "lanes"), 1);
    assert_int_equal(connected_count(g.a), 1);

    write_random(in(g.a, "x"), 64 * MIB + 1, 2);
    json_t *done = copy(g.a, "a:data/x", "b:data/x", "'rate_limit':64000000");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
    CHECK(int_of(done, "lanes") == 2 && int_of(done, "bytes_sent") == 64 * MIB + 1, done);
    WAIT_FOR(int_of(rail(g.a, 0), "bytes_sent") >= 8 * MIB &&
             int_of(rail(g.a, 1), "bytes_sent") >= 8 * MIB);
    assert_int_not_equal(int_of(rail(g.a, 0), "rail"), int_of(rail(g.a, 1), "rail"));

    make_mixed_tree(in(g.a, "tree"), 16 * MIB, 3);
    done = copy(g.b, "a:data/tree", "b:data/tree", "");
    CHECK(int_of(done, "lanes") == 2 && int_of(done, "files_done") == int_of(done, "files_total"),
          done);
    assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));
}

TEST(a_copy_goes_on_when_one_lane_is_lost)
{
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "lanes_per_peer", "3");
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    make_mixed_tree(in(g.a, "tree"), 48 * MIB, 1);
    json_t *transfer = submit_at(g.a, "a:data/tree", "b:data/tree", 24 * MIB);
    WAIT_FOR(connected_count(g.b) == 3);
    await_bytes(g.a, transfer, 4 * MIB);
    pid_t survivor = (pid_t)int_of(rail(g.b, 2), "pid");
    kill(worker_to(g.b, "a"), SIGKILL);
    json_t *done = await_end(g.a, transfer, "succeeded");
    assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));
    assert_int_equal(int_of(done, "bytes_done"), int_of(done, "bytes_total"));
    assert_true(process_alive(survivor));
}

TEST(a_finished_stripe_that_is_altered_during_an_interruption_is_mended)
{
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "lanes_per_peer", "2");
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    /* The second stripe has only the middle third, and is done halfway through the first. */
    write_random(in(g.a, "x"), 24 * MIB, 1);
    json_t *transfer = submit_at(g.a, "a:data/x", "b:data/x", 8 * MIB);
    await_bytes(g.a, transfer, 17 * MIB);
    expect(http(g.b, (struct call){"POST", "/v1/drain", .body = ""}), 200);
    await_waiting(g.a, transfer, "drain");
    write_extent(must("printf %%s %s/.psmgate-*.part", g.b->data), 9 * MIB, 4, 2);
    expect(http(g.b, (struct call){"DELETE", "/v1/drain", .body = NULL}), 200);
    await_end(g.a, transfer, "succeeded");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
}

TEST(max_endpoints_at_either_end_bounds_the_lanes)
{
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "lanes_per_peer", "4");
    gateway_set(g.a, "max_endpoints", "3");
    gateway_set(g.b, "max_endpoints", "2");
    cluster_start(g);
    write_random(in(g.a, "x"), 32 * MIB, 1);
    assert_in_range(int_of(copy(g.a, "a:data/x", "b:data/x", ""), "lanes"), 1, 2);
    assert_in_range(int_of(copy(g.a, "b:data/x", "a:data/y", ""), "lanes"), 1, 2);
    assert_same_file(in(g.a, "x"), in(g.a, "y"));
}

TEST(the_modes_of_existing_hold_for_a_striped_file)
{
    static const char *const modes[] = {"update", "checksum", "keep"};
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "lanes_per_peer", "2");
    cluster_start(g);
    write_random(in(g.a, "x"), 16 * MIB + 1, 1);
    copy(g.a, "a:data/x", "b:data/x", "");
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        json_t *done = copy(g.a, "a:data/x", "b:data/x", format("'existing':'%s'", modes[i]));
        CHECK(int_of(done, "bytes_sent") == 0 && int_of(done, "files_skipped") == 1, done);
    }
    write_extent(in(g.b, "x"), 9 * MIB, 4, 2);
    copy(g.a, "a:data/x", "b:data/x", "'existing':'checksum'");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
}

/* One request, sixteen destinations. */
#include "tests/copying/copying.h"

static int64_t sent_by(const struct gateway *gateway)
{
    json_t *endpoints = endpoints_of(gateway);
    int64_t sum = 0;
    for (size_t i = 0; i < json_array_size(endpoints); i++)
        sum += int_of(json_array_get(endpoints, i), "bytes_sent");
    return sum;
}

static json_t *broadcast(struct cluster g, const char *name, const char *topology, double most)
{
    int64_t before = sent_by(g.a);
    json_t *done = copy(g.a, format("a:data/%s", name), format("n[01-16]:data/%s", name), "");
    double limit = most * number_of(done, "bytes_total");
    assert_string_equal(text_of(done, "topology"), topology);
    CHECK(number_of(done, "bytes_sent") <= limit && sent_by(g.a) - before <= limit + 512 * KIB,
          done);
    assert_int_equal(count_of(done, "destinations"), 16);
    for (size_t i = 1; i < g.count; i++) {
        json_t *result = find_by(at(done, "destinations"), "node", g.nodes[i]->name);
        CHECK(result && has_state(result, "succeeded"), done);
        assert_int_equal(int_of(result, "bytes_done"), int_of(done, "bytes_total"));
    }
    return done;
}

TEST(the_source_sends_about_one_copy)
{
    struct cluster g = cluster_new("a,n[01-16]");
    cluster_set(g, "lane_idle_timeout", "1h");
    cluster_start(g);
    write_random(in(g.a, "large"), 32 * MIB, 1);
    make_mixed_tree(in(g.a, "tree"), 100 * KIB, 2);
    broadcast(g, "large", "chain", 1.2);
    broadcast(g, "tree", "tree", 2.2);
    for (size_t i = 1; i < g.count; i++) {
        assert_same_file(in(g.a, "large"), in(g.nodes[i], "large"));
        assert_same_tree(in(g.a, "tree"), in(g.nodes[i], "tree"));
    }
}

TEST(with_a_middle_relay_killed_the_others_finish_and_a_retry_serves_only_it)
{
    struct cluster g = cluster_new("a,n[01-16]");
    struct gateway *victim = g.nodes[8];
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    write_random(in(g.a, "x"), 32 * MIB, 1);
    json_t *transfer = submit_at(g.a, "a:data/x", "n[01-16]:data/x", 8 * MIB);
    /* The last has data long before the first has all of it. */
    WAIT_FOR(*staged_files(g.nodes[16]));
    transfer = refresh(g.a, transfer);
    CHECK(find_by(at(transfer, "destinations"), "via", victim->name), transfer);
    gateway_kill(victim);
    for (size_t i = 1; i < g.count; i++) {
        if (g.nodes[i] == victim)
            continue;
        WAIT_FOR(has_ended(at(refresh(g.a, transfer), format("destinations.%zu", i - 1))));
        assert_same_file(in(g.a, "x"), in(g.nodes[i], "x"));
    }
    CHECK(has_state(cancel(g.a, transfer), "cancelled"), transfer);

    struct timespec written = stat_of(in(g.nodes[9], "x")).st_ctim;
    gateway_start(victim);
    await_end(g.a, retry(g.a, transfer), "succeeded");
    assert_same_file(in(g.a, "x"), in(victim, "x"));
    assert_int_equal(stat_of(in(g.nodes[9], "x")).st_ctim.tv_nsec, written.tv_nsec);
}

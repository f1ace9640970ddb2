/* Gathers, nodes that are left out, and what passes through a node. */
#include "tests/datasets/support.h"

static json_t *result_of(const json_t *transfer, const char *node)
{
    return find_by(at(transfer, "destinations"), "node", node);
}

TEST(a_gather_takes_each_node_by_itself_and_a_retry_only_those_that_failed)
{
    struct cluster g = cluster_new("a,n[1-4]");
    gateway_set(g.a, "max_endpoints", "2");
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    for (size_t i = 0; i < g.count; i++) {
        if (i != 1)
            gateway_start(g.nodes[i]);
        if (i != 2)
            write_random(in(g.nodes[i], "out/sub/f"), 300 * KIB, i);
    }
    json_t *transfer = submit(g.a, "n[1-4]:data/out", "a:data/results/{node}", "");
    WAIT_FOR(has_state(result_of(refresh(g.a, transfer), "n3"), "succeeded") &&
             has_state(result_of(refresh(g.a, transfer), "n4"), "succeeded"));
    await_waiting(g.a, transfer, "n1");
    gateway_start(g.nodes[1]);
    json_t *failed = await_failure(g.a, transfer, "not_found", "source on n2");
    assert_string_equal(text_of(failed, "errors.0.node"), "n2");
    ino_t first = stat_of(in(g.a, "results/n1/sub/f")).st_ino;

    write_random(in(g.nodes[2], "out/sub/f"), 300 * KIB, 2);
    json_t *done = await_end(g.a, retry(g.a, failed), "succeeded");
    CHECK(int_of(done, "files_done") == 4 && int_of(done, "bytes_total") == 1200 * KIB, done);
    for (size_t i = 1; i < g.count; i++)
        assert_same_tree(in(g.nodes[i], "out"), in(g.a, "results/n%zu", i));
    assert_int_equal(stat_of(in(g.a, "results/n1/sub/f")).st_ino, first);
    WAIT_FOR(!*must("ls %s/staging/1", g.a->state));

    copy(g.a, "n[1-2]:data/out/sub/f", "a:data/files/{node}/", "");
    assert_same_file(in(g.nodes[2], "out/sub/f"), in(g.a, "files/n2/f"));
    transfer = await_bytes(g.a, submit_at(g.a, "n[1-2]:data/out", "a:data/{node}", 100 * KIB), 1);
    cancel(g.a, transfer);
    WAIT_FOR(!*staged_files(g.a));
}

TEST(nodes_that_are_down_or_drained_can_be_left_out)
{
    struct cluster g = cluster_new("a,b,c,d");
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    for (size_t i = 0; i < 3; i++) {
        gateway_start(g.nodes[i]);
        write_text(in(g.nodes[i], "x"), "x");
    }
    expect(send_json(g.b, "POST", "/v1/drain", " "), 200);
    json_t *done = copy(g.a, "a:data/x", "b,c,d:data/y", "'skip_unavailable':true");
    CHECK(has_state(result_of(done, "b"), "skipped") && exists(in(g.c, "y")), done);
    assert_string_equal(text_of(result_of(done, "d"), "error.code"), "peer_unreachable");
    assert_string_equal(text_of(done, "warnings.0.detail"), "left out: d, b");
    done = copy(g.a, "b,c,d:data/x", "a:data/from-{node}", "'skip_unavailable':true");
    assert_string_equal(paths_of(g.a), "from-c x ");
    assert_int_equal(int_of(done, "warnings.0.count"), 2);
    await_end(g.a, submit(g.a, "a:data/x", "b,d:data/y", "'skip_unavailable':true"), "failed");
}

TEST(a_relay_lists_what_passes_through_it_and_who_drives_that)
{
    struct cluster g = cluster_up("a,b,c,d");
    write_random(in(g.a, "x"), 16 * MIB, 1);
    json_t *transfer = submit_at(g.nodes[3], "a:data/x", "b,c:data/y", MIB);
    WAIT_FOR(count_of(expect(get(g.b, "/v1/passing"), 200), "attempts") == 2);
    json_t *attempts = at(expect(get(g.b, "/v1/passing"), 200), "attempts");
    json_t *inward = find_by(attempts, "role", "receives");
    assert_string_equal(text_of(inward, "transfer"), text_of(transfer, "id"));
    assert_string_equal(format("%s %s %s", text_of(inward, "driver"), text_of(inward, "peer"),
                               text_of(inward, "location")),
                        "d a data/y");
    assert_string_equal(text_of(find_by(attempts, "role", "relays"), "peer"), "c");
    assert_int_equal(count_of(expect(get(g.b, "/v1/transfers"), 200), "transfers"), 0);
}

/* Copies of one file: directions, holes and what is kept of it. */
#include "tests/copying/copying.h"

TEST(any_gateway_takes_the_request)
{
    struct cluster g = cluster_up("a,b,c");
    write_random(in(g.a, "x"), MIB + 1, 1);
    assert_int_equal(chmod(in(g.a, "x"), 0640), 0);
    set_mtime(in(g.a, "x"), 1234567890, 123456789);
    for (size_t i = 0; i < g.count; i++) {
        json_t *done = copy(g.nodes[i], "a:data/x", format("b:data/new/parents/%zu", i), "");
        assert_same_file(in(g.a, "x"), in(g.b, "new/parents/%zu", i));
        assert_string_equal(text_of(done, "topology"), "direct");
        assert_string_equal(text_of(done, "destinations.0.node"), "b");
        assert_int_equal(count_of(expect(get(g.nodes[i], "/v1/transfers"), 200), "transfers"), 1);
    }
    assert_int_equal(count_of(endpoints_of(g.c), ""), 0);
}

TEST(a_copy_within_one_node)
{
    struct cluster g = cluster_up("a,b");
    write_random(in(g.a, "x"), MIB + 1, 1);
    make_mixed_tree(in(g.a, "tree"), MIB, 2);
    copy(g.a, "a:data/x", "a:data/y", "");
    assert_same_file(in(g.a, "x"), in(g.a, "y"));
    copy(g.b, "a:data/tree", "a:data/tree2", "");
    assert_same_tree(in(g.a, "tree"), in(g.a, "tree2"));
}

TEST(a_post_that_waits_answers_200_only_if_it_ended)
{
    struct cluster g = cluster_up("a,b");
    write_random(in(g.a, "x"), 8 * MIB, 1);
    json_t *done = expect(send_json(g.a, "POST", "/v1/transfers?wait=100",
                                    "{'source':'a:data/x','destination':'b:data/x'}"),
                          200);
    CHECK(has_state(done, "succeeded"), done);
    json_t *slow =
        expect(send_json(g.a, "POST", "/v1/transfers?wait=0.1",
                         "{'source':'a:data/x','destination':'b:data/y','rate_limit':1000}"),
               202);
    slow = expect(get(g.a, "/v1/transfers/%s?wait=0.1", text_of(slow, "id")), 200);
    CHECK(!has_ended(slow), slow);
}

TEST(data_beyond_4_gib_lands_at_its_offset)
{
    struct cluster g = cluster_up("a,b");
    write_extent(in(g.a, "x"), 0, 300 * KIB, 1);
    write_extent(in(g.a, "x"), 2 * GIB - 1000, 2000, 2);
    write_extent(in(g.a, "x"), 4 * GIB - MIB - 5, 2 * MIB, 3);
    write_extent(in(g.a, "x"), 5 * GIB + 7, 1001, 4);
    json_t *done = copy(g.a, "a:data/x", "b:data/x", "");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
    assert_int_equal(int_of(done, "bytes_done"), 5 * GIB + 1008);
    CHECK(int_of(done, "bytes_sent") < 8 * MIB, done);
}

TEST(holes_are_kept_and_not_sent)
{
    struct cluster g = cluster_up("a,b");
    write_extent(in(g.a, "tail"), 0, 5000, 1);
    must("cd %s && truncate -s 20G hole && truncate -s 1G tail", g.a->data);
    const char *names[] = {"hole", "tail"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        json_t *done = copy(g.a, format("a:data/%s", names[i]), "b:data/x", "");
        assert_in_range(stat_of(in(g.b, "x")).st_blocks * 512, 0, MIB);
        assert_same_file(in(g.a, "%s", names[i]), in(g.b, "x"));
        CHECK(int_of(done, "bytes_sent") <= MIB, done);
    }
}

TEST(links_on_the_way_are_followed_inside_the_export_and_survive)
{
    struct cluster g = cluster_up("a,b");
    write_text(in(g.a, "real/x"), "content");
    must("cd %s && ln -s real via && cd %s && mkdir real && ln -s real via", g.a->data, g.b->data);
    copy(g.a, "a:data/via/x", "b:data/via/y", "");
    assert_same_file(in(g.a, "real/x"), in(g.b, "real/y"));
    copy(g.a, "a:data/real", "b:data/via", "");
    assert_same_file(in(g.a, "real/x"), in(g.b, "real/x"));
    assert_true(S_ISLNK(stat_of(in(g.b, "via")).st_mode));
}

TEST(a_small_copy_does_not_wait_for_a_large_one)
{
    struct cluster g = cluster_up("a,b");
    write_random(in(g.a, "large"), 12 * MIB, 1);
    write_text(in(g.a, "small"), "small");
    write_text(in(g.b, "large"), "the old content");
    json_t *large = submit_at(g.a, "a:data/large", "b:data/large", 64 * KIB);
    WAIT_FOR(*staged_files(g.b));
    copy(g.a, "a:data/small", "b:data/small", "");
    copy(g.b, "b:data/small", "a:data/back", "");
    assert_same_file(in(g.a, "small"), in(g.a, "back"));
    assert_int_equal(count_of(endpoints_of(g.a), ""), 1);
    assert_string_equal(text_of(refresh(g.a, large), "state"), "running");
    assert_string_equal(read_text(in(g.b, "large")), "the old content");
}

TEST(memory_does_not_depend_on_file_size)
{
    struct cluster g = cluster_up("a,b");
    write_random(in(g.a, "first"), 48 * MIB, 1);
    write_random(in(g.a, "second"), 192 * MIB, 2);
    copy(g.a, "a:data/first", "b:data/first", "");
    pid_t pids[] = {worker_to(g.a, "b"), worker_to(g.b, "a")};
    int64_t before[] = {peak_memory(pids[0]), peak_memory(pids[1])};
    copy(g.a, "a:data/second", "b:data/second", "");
    for (size_t i = 0; i < COUNT_OF(pids); i++)
        assert_in_range(peak_memory(pids[i]), 1, before[i] + 48 * MIB);
    assert_same_file(in(g.a, "second"), in(g.b, "second"));
}

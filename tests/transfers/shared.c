/* Gateways whose exports are the same storage. ROUNDS sets the number of broadcasts. */
#include "tests/faultyfs/faultyfs.h"

static char *shared(const char *path)
{
    return format("%s/shared/%s", test_dir(), path);
}

/* Each node exports the shared folder as "shared". */
static struct cluster sharing(const char *hostlist)
{
    struct cluster g = cluster_new(hostlist);
    must("mkdir -p %s", shared(""));
    for (size_t i = 0; i < g.count; i++)
        gateway_set(g.nodes[i], "export", "shared=%s", shared(""));
    return g;
}

/* A file that was replaced or written has another inode or change time. */
static char *fingerprint(const char *folder)
{
    return must("find %s -printf '%%p %%i %%s %%C@\\n' | sort | md5sum", folder);
}

static json_t *result_of(const json_t *transfer, const char *node)
{
    return find_by(at(transfer, "destinations"), "node", node);
}

TEST(broadcasts_onto_their_own_source_write_nothing)
{
    struct cluster g = sharing("a,b,c,d");
    cluster_start(g);
    make_small_files(shared("tree"), 300, 700);
    char *before = fingerprint(shared("tree"));
    for (uint64_t round = 0; round < number_from("ROUNDS", 30); round++) {
        json_t *done = copy(g.nodes[round % 4], "a:shared/tree", "a,b,c,d:shared/tree", "");
        CHECK(int_of(done, "bytes_sent") == 0 && count_of(done, "destinations") == 3, done);
        assert_string_equal(text_of(result_of(done, "c"), "shared_with"), "a");
    }
    assert_string_equal(fingerprint(shared("tree")), before);
}

TEST(a_copy_onto_its_source_is_refused_however_the_exports_are_rooted)
{
    struct cluster g = sharing("a,b");
    write_text(shared("tree/sub/x"), "x");
    must("ln -s tree %s", shared("link"));
    mount_tmpfs(in(g.b, "bound"), "");
    mount_tmpfs(in(g.a, "holder/below"), "");
    must("mount --bind %s %s", shared("tree"), in(g.b, "bound"));
    must("mount --bind %s %s", shared("tree/sub"), in(g.a, "holder/below"));
    gateway_set(g.b, "export", "inner=%s", shared("tree/sub"));
    cluster_start(g);
    char *before = fingerprint(shared(""));
    static const char *const rows[][3] = {
        {"a:shared/tree", "b:shared/tree", "is the source"},
        {"a:shared/tree", "b:shared/link", "is the source"},
        {"a:shared/tree", "b:shared/link/new/deeper", "lies inside it"},
        {"a:shared/tree", "b:inner/copy", "lies inside it"},
        {"a:shared/tree", "b:data/bound", "is the source"},
        {"a:shared/tree/sub/x", "b:inner/x", "is the source"},
        {"a:shared/tree/sub/x", "b:inner/", "is the source"},
        {"b:inner", "a:shared/tree", "the source lies inside"},
        {"a:data/holder", "b:inner/copy", "lies inside it"},
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        assert_contains(text_of(expect_problem(post_transfer(g.a, rows[i][0], rows[i][1], ""), 400,
                                               "invalid_request", rows[i][2]),
                                "detail"),
                        "share this storage");
    assert_string_equal(fingerprint(shared("")), before);
    copy(g.a, "a:shared/tree", "b:shared/tree2", "");
    assert_same_tree(shared("tree"), shared("tree2"));
    must("umount %s %s", in(g.b, "bound"), in(g.a, "holder/below"));
}

TEST(an_overlap_is_found_when_the_destination_was_away_at_first)
{
    struct cluster g = sharing("a,b,c");
    gateway_allow(g.a, WARN_TRANSFER_FAILED "*share this storage");
    gateway_start(g.a);
    gateway_start(g.c);
    write_text(shared("tree/x"), "x");
    char *before = fingerprint(shared(""));
    json_t *single = submit(g.a, "a:shared/tree", "b:shared/tree", "");
    json_t *inside = submit(g.a, "a:shared/tree", "b,c:shared/tree/in", "");
    await_waiting(g.a, single, "b");
    gateway_start(g.b);
    await_failure(g.a, single, "invalid_request", "is the source");
    assert_int_equal(count_of(await_end(g.a, inside, "failed"), "errors"), 2);
    assert_string_equal(fingerprint(shared("")), before);
}

TEST(destinations_on_one_storage_are_written_once)
{
    struct cluster g = sharing("b,c,d");
    struct gateway *a = gateway_new("a"), *e = gateway_new("e");
    gateway_set(e, "export", "shared=%s", e->data);
    gateway_link(a, e);
    for (size_t i = 0; i < g.count; i++) {
        gateway_link(a, g.nodes[i]);
        gateway_link(e, g.nodes[i]);
    }
    cluster_start(g);
    gateway_start(a);
    gateway_start(e);
    make_mixed_tree(in(a, "tree"), 2 * MIB, 1);
    json_t *done = copy(a, "a:data/tree", "b,c,d,e:shared/copy", "");
    assert_same_tree(in(a, "tree"), shared("copy"));
    assert_same_tree(in(a, "tree"), in(e, "copy"));
    size_t written = 0;
    for (size_t i = 0; i < g.count; i++) {
        json_t *result = result_of(done, g.nodes[i]->name);
        CHECK(int_of(result, "files_done") == int_of(done, "files_total"), done);
        written += !json_is_null(at(result, "via"));
    }
    CHECK(written == 1 && json_is_null(at(result_of(done, "e"), "shared_with")), done);
    CHECK(int_of(done, "bytes_done") == int_of(done, "bytes_total"), done);
}

TEST(another_node_takes_over_the_writing_of_shared_storage)
{
    struct cluster g = sharing("a,b,c");
    gateways_allow(WARN_LANE_FAILED);
    cluster_set(g, "stall_timeout", "2");
    cluster_start(g);
    write_random(in(g.a, "x"), 6 * MIB, 1);
    json_t *transfer = await_bytes(g.a, submit_at(g.a, "a:data/x", "b,c:shared/x", 4 * MIB), 1);
    struct gateway *writer = json_is_null(at(result_of(transfer, "b"), "shared_with")) ? g.b : g.c;
    gateway_kill(writer);
    json_t *done = await_end(g.a, transfer, "succeeded");
    assert_string_equal(text_of(result_of(done, writer->name), "shared_with"),
                        writer == g.b ? "c" : "b");
    assert_same_file(in(g.a, "x"), shared("x"));
    gateway_start(writer);
    WAIT_FOR(!strcmp(must("ls -A %s", shared("")), "x\n"));
}

TEST(the_source_is_known_through_another_kind_of_mount)
{
    struct cluster g = cluster_new("a,b,c");
    struct faulty *fs = faulty_mount(g.b->data, (struct quirks){0});
    gateway_set(g.a, "export", "served=%s", fs->backing);
    write_text(format("%s/tree/x", fs->backing), "x");
    cluster_start(g);
    expect_problem(post_transfer(g.a, "a:served/tree", "b:data/tree", ""), 400, "invalid_request",
                   "is the source");
    expect_problem(post_transfer(g.a, "b:data/tree", "a:served/tree/in/deep", ""), 400,
                   "invalid_request", "lies inside it");
    expect_problem(post_transfer(g.a, "b:data/tree/x", "a:served/tree", ""), 400, "invalid_request",
                   "the source lies inside");
    copy(g.a, "a:served/tree", "b:data/other", "");
    assert_string_equal(read_text(in(g.b, "other/x")), "x");
}

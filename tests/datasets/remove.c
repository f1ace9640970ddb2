/* Removes. */
#include "tests/datasets/support.h"

static json_t *removed(const struct gateway *gateway, const char *location, const char *options,
                       const char *state)
{
    return await_end(gateway, expect(post_remove(gateway, location, options), 202), state);
}

TEST(a_tree_is_removed_from_each_node_and_no_link_is_followed)
{
    struct cluster g = cluster_new("a,b,c");
    cluster_drop_privileges(g);
    cluster_start(g);
    for (size_t i = 0; i < g.count; i++) {
        make_small_files(in(g.nodes[i], "run/many"), 300, 10);
        shell_in(g.nodes[i], "run",
                 "mkdir -p ../kept fixed; touch ../kept/f fixed/f; chmod 555 fixed; "
                 "ln -s ../kept link; ln -s kept ../top; mkfifo pipe; chmod 555 .");
    }
    expect(send_json(g.b, "POST", "/v1/drain", " "), 200); /* it needs no lane */
    const char *before = paths_of(g.b);
    json_t *plan = removed(g.a, "b:data/run", "'recursive':true,'dry_run':true", "succeeded");
    assert_contains(changes_of(g.a, plan, 50), "delete b .\ndelete b fixed\ndelete b fixed/f\n");
    assert_string_equal(paths_of(g.b), before);
    expect_problem(post_remove(g.a, "b:data/top/f", ""), 409, "conflict", "follows no symlink");

    json_t *done = removed(g.a, "a,b,c:data/run/", "'recursive':true", "succeeded");
    CHECK(int_of(done, "deleted") == 3 * int_of(plan, "deleted"), done);
    removed(g.a, "a,b,c:data/top", "'recursive':true", "succeeded");
    for (size_t i = 0; i < g.count; i++)
        assert_string_equal(paths_of(g.nodes[i]), "kept kept/f ");
    assert_contains(read_text(format("%s/audit.log", g.c->state)), "\"REMOVE\"");
}

TEST(what_must_stay_is_refused_and_what_is_gone_needs_force)
{
    struct cluster g = cluster_new("a,b");
    mount_tmpfs(in(g.b, "t/mounted"), "");
    shell_in(g.b, "t", "mkdir inner; touch mounted/f inner/f extra keep.me");
    gateway_set(g.b, "export", "inner=%s", in(g.b, "t/inner"));
    gateway_set(g.b, "export", "fixed=%s:ro", g.b->data);
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    cluster_start(g);
    static const char *const barred[] = {"b:data", "b:data/.", "b:inner/", "b:data/t/inner",
                                         "b:data/t/mounted"};
    for (size_t i = 0; i < COUNT_OF(barred); i++)
        expect_problem(post_remove(g.a, barred[i], "'recursive':true"), 409, "conflict",
                       "never removed");
    expect_problem(post_remove(g.a, "b:data/t", ""), 409, "wrong_file_type", "-r");
    expect_problem(post_remove(g.a, "b:fixed/t/extra", ""), 403, "read_only_export", "fixed");
    expect_problem(post_remove(g.a, "b:data/no/such", ""), 404, "not_found", "no");
    removed(g.a, "b:data/no/such", "'force':true", "succeeded");
    assert_int_equal(count_of(removed(g.a, "a,b:data", "'recursive':true", "failed"), "errors"), 2);
    assert_string_equal(text_of(removed(g.a, "a,b:data/t/extra", "", "failed"), "errors.0.node"),
                        "a");

    write_text(in(g.b, "t/extra"), "");
    json_t *failed = removed(g.a, "b:data/t", "'recursive':true,'exclude':['*.me']", "failed");
    assert_int_equal(int_of(failed, "files_failed"), 2);
    assert_string_equal(paths_of(g.b), "t t/inner t/inner/f t/keep.me t/mounted t/mounted/f ");
}

TEST(shared_storage_is_cleared_once_and_a_node_that_was_down_follows)
{
    struct cluster g = cluster_new("a,b,c");
    for (size_t i = 0; i < g.count; i++)
        gateway_set(g.nodes[i], "export", "x=%s", g.nodes[i == 2 ? 2 : 0]->data);
    gateway_start(g.a);
    gateway_start(g.b);
    make_small_files(in(g.a, "t"), 200, 1);
    write_text(in(g.c, "t/f"), "f");
    json_t *transfer = expect(post_remove(g.a, "a,b,c:x/t", "'recursive':true"), 202);
    WAIT_FOR(int_of(refresh(g.a, transfer), "deleted") == 203);
    gateway_stop(g.a);
    gateway_start(g.a);
    gateway_start(g.c);
    json_t *done = await_end(g.a, transfer, "succeeded");
    assert_int_equal(int_of(done, "deleted"), 203 + 2);
    assert_string_equal(format("%s%s", paths_of(g.a), paths_of(g.c)), "");
}

TEST(a_cancel_stops_a_remove)
{
    struct cluster g = cluster_new("a");
    struct faulty *fs = faulty_mount(g.a->data, (struct quirks){0});
    make_small_files(format("%s/t", fs->backing), 300, 1);
    cluster_start(g);
    struct fault *hang = faulty_add(fs, (struct fault){ON_LIST, "/t/*", .hangs = true});
    json_t *transfer = expect(post_remove(g.a, "a:data/t", "'recursive':true"), 202);
    WAIT_FOR(hang->waiting > 0);
    assert_string_equal(text_of(expect(get(g.a, "/v1/passing"), 200), "attempts.0.role"),
                        "removes");
    cancel(g.a, transfer);
    WAIT_FOR(!count_of(expect(get(g.a, "/v1/passing"), 200), "attempts"));
    hang->lifted = true;
    gateway_stop(g.a);
    assert_true(strtol(must("find %s -type f | wc -l", fs->backing), NULL, 10) > 290);
}

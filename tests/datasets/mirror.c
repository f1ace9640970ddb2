/* Mirrors, and the plans of dry runs. MIRROR_ROUNDS and MIRROR_SEED steer the property test. */
#include "tests/datasets/support.h"

TEST(a_mirror_deletes_and_replaces_what_its_plan_said)
{
    struct cluster g = cluster_up("a,b");
    shell_in(g.a, "t",
             "mkdir same was_file was_link; echo 1 >same/f; echo 2 >was_file/f; "
             "echo 3 >was_link/f; echo 4 >was_folder; echo 55 >changed; mkfifo pipe");
    copy(g.a, "a:data/t/same", "b:data/t/same", "");
    shell_in(g.b, "t",
             "mkdir -p was_folder/x old/deep logs ../outside; touch was_file same/extra "
             "old/deep/f ../outside/g logs/kept.log logs/gone pipe; echo 5 >changed; "
             "ln -s ../outside was_link; ln -s ../outside old/link; chmod 555 old/deep");
    const char *before = paths_of(g.b), *options = MIRROR ",'exclude':['*.log']";
    json_t *plan = copy(g.a, "a:data/t", "b:data/t", format("%s,'dry_run':true", options));
    assert_string_equal(
        changes_of(g.a, plan, 3),
        "create b was_file/f\ncreate b was_link/f\ndelete b logs/gone\ndelete b old\n"
        "delete b old/deep\ndelete b old/deep/f\ndelete b old/link\n"
        "delete b same/extra\ndelete b was_folder/x\nreplace b changed\n"
        "replace b was_file\nreplace b was_folder\nreplace b was_link\n");
    assert_string_equal(paths_of(g.b), before);

    json_t *done = copy(g.a, "a:data/t", "b:data/t", options);
    assert_string_equal(paths_of(g.b),
                        "outside outside/g t t/changed t/logs t/logs/kept.log t/pipe "
                        "t/same t/same/f t/was_file t/was_file/f t/was_folder "
                        "t/was_link t/was_link/f ");
    CHECK(int_of(done, "deleted") == 10 && int_of(done, "files_done") == 5, done);
    assert_contains(changes_of(g.a, done, 100), "delete b old/deep/f\n");
}

TEST(nothing_is_deleted_when_the_source_is_in_doubt_or_too_much_would_go)
{
    struct cluster g = cluster_new("a,b,c");
    struct faulty *fs = faulty_mount(g.a->data, (struct quirks){0});
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    cluster_start(g);
    shell_in(g.a, ".", "mkdir -p empty t/sub; touch t/f t/sub/g");
    shell_in(g.b, "t", "mkdir -p old sub; touch old/1 old/2 sub/g");
    shell_in(g.c, "t", "touch extra");
    await_failure(g.a, submit(g.a, "a:data/empty", "b:data/t", MIRROR), "conflict", "empty folder");
    await_failure(g.a, submit(g.a, "a:data/t", "b:data/t", MIRROR ",'max_delete':2"),
                  "limit_reached", "3 entries would go");
    await_failure(g.a, submit(g.a, "a:data/t", "b:data/t", MIRROR ",'max_delete':0,'dry_run':true"),
                  "limit_reached", "max_delete");
    struct fault *fault = faulty_add(fs, (struct fault){ON_LIST, "/t/sub", .error = EIO});
    json_t *failed = await_end(g.a, submit(g.a, "a:data/t", "b,c:data/t", MIRROR), "failed");
    CHECK(count_of(failed, "errors") == 1 && !strcmp(text_of(failed, "errors.0.node"), "a"),
          failed);
    assert_string_equal(text_of(failed, "warnings.0.code"), "not_deleted");
    assert_string_equal(paths_of(g.b), "t t/f t/old t/old/1 t/old/2 t/sub t/sub/g ");
    assert_true(exists(in(g.c, "t/extra")));

    fault->lifted = true;
    copy(g.a, "a:data/t", "b,c:data/t", MIRROR ",'max_delete':3");
    assert_string_equal(paths_of(g.b), "t t/f t/sub t/sub/g ");
    assert_string_equal(paths_of(g.c), paths_of(g.b));
}

TEST(what_is_in_the_way_goes_only_for_an_entry_that_can_take_its_place)
{
    struct cluster g = cluster_new("a,b");
    cluster_drop_privileges(g);
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    cluster_start(g);
    shell_in(g.a, "t", "touch x; chmod 0 x; mkfifo pipe");
    shell_in(g.b, "t", "mkdir x pipe; touch x/p pipe/z extra");
    await_failure(g.a, submit(g.a, "a:data/t", "b:data/t", MIRROR), "permission_denied", "");
    assert_string_equal(paths_of(g.b), "t t/extra t/pipe t/pipe/z t/x t/x/p ");
    shell_in(g.a, "t", "chmod 600 x");
    copy(g.a, "a:data/t", "b:data/t", MIRROR);
    assert_string_equal(paths_of(g.b), "t t/pipe t/pipe/z t/x ");
    json_t *failed =
        await_end(g.a, submit(g.a, "a:data/t", "b:data/t", "'kind':'verify'"), "failed");
    assert_string_equal(changes_of(g.a, failed, 10), "extra b pipe\nextra b pipe/z\n");
    shell_in(g.a, "t", "rm x pipe; mkdir x; touch x/y");
    copy(g.a, "a:data/t", "b:data/t", MIRROR);
    assert_string_equal(paths_of(g.b), "t t/x t/x/y ");
}

TEST(a_mirror_leaves_mounts_and_other_exports_alone)
{
    struct cluster g = cluster_new("a,b");
    mount_tmpfs(in(g.b, "t/mounted"), "");
    shell_in(g.b, "t", "mkdir inner; touch mounted/f inner/f extra");
    gateway_set(g.b, "export", "inner=%s", in(g.b, "t/inner"));
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    cluster_start(g);
    write_text(in(g.a, "t/f"), "f");
    await_failure(g.a, submit(g.a, "a:data/t", "b:data/t", MIRROR), "conflict", "never removed");
    await_failure(g.a, submit(g.a, "a:data/t", "b:data/t", MIRROR ",'max_delete':5"), "conflict",
                  "never removed");
    assert_string_equal(paths_of(g.b), "t t/f t/inner t/inner/f t/mounted t/mounted/f ");
}

/* Few names, so that the same one is a file in one round and a folder or a link in the next. */
static void mutate(const struct gateway *gateway, uint64_t *seed, int count, int round)
{
    static const char *const actions[] = {
        "rm -rf $p",
        "rm -rf $p; mkdir $p",
        "rm -rf $p; echo $n >$p",
        "rm -rf $p; ln -s $l $p",
        "rm -rf $p; head -c $((n % 900000)) /dev/urandom >$p",
        "[ -L $p ] || chmod 750 $p",
        "f=$(find . -type f | sort | head -1); [ $f = $p ] || { rm -rf $p; ln $f $p; }"};
    const char *script = format("exec 2>/dev/null; cd %s", in(gateway, "t"));
    while (count--) {
        const char *folder = ".";
        for (uint64_t depth = next_random(seed) % 3; depth; depth--) {
            folder = format("%s/%c", folder, (int)('a' + next_random(seed) % 3));
            script = format("%s; [ -d %s -a ! -L %s ] || { rm -f %s; mkdir %s; }", script, folder,
                            folder, folder, folder);
        }
        script = format("%s; p=%s/%c n=%d l=%c; %s; [ ! -e $p ] || touch -h -d @%d $p", script,
                        folder, (int)('a' + next_random(seed) % 5),
                        (int)(next_random(seed) % 1000000), (int)('a' + next_random(seed) % 3),
                        actions[next_random(seed) % COUNT_OF(actions)], 1000 * round + count);
    }
    must("%s; echo %d >never-empty", script, round);
}

TEST(random_trees_are_mirrored_through_kills_as_rsync_would)
{
    struct cluster g = cluster_new("a,b,c");
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    uint64_t seed = number_from("MIRROR_SEED", 18);
    for (size_t i = 0; i < g.count; i++)
        shell_in(g.nodes[i], "t", "true");
    for (int round = 1; round <= (int)number_from("MIRROR_ROUNDS", 8); round++) {
        mutate(g.a, &seed, 25, 2 * round);
        mutate(g.nodes[1 + round % 2], &seed, 8, 2 * round + 1);
        json_t *transfer = submit(g.a, "a:data/t", "b,c:data/t", MIRROR ",'rate_limit':8000000");
        if (round % 2) {
            struct gateway *victim = g.nodes[next_random(&seed) % 3];
            WAIT_FOR(connected_count(g.a) || has_ended(refresh(g.a, transfer)));
            gateway_kill(victim);
            gateway_start(victim);
        }
        await_end(g.a, transfer, "succeeded");
        assert_same_tree(in(g.a, "t"), in(g.b, "t"));
        assert_same_tree(in(g.a, "t"), in(g.c, "t"));
    }
}

TEST(requests_that_cannot_be_meant_are_refused_before_anything_starts)
{
    static const char *const rows[][4] = {
        {"a:data/t", "b:data/t", "'delete':true,'files':['f']", "cannot go with 'files'"},
        {"a:data/t", "b:data/t", "'max_delete':1", "needs 'delete'"},
        {"a:data/t", "b:data/t", "'delete':true,'max_delete':-1", "max_delete"},
        {"a:data/t", "b:data/t", "'delete':true,'existing':'keep'", "keep"},
        {"a:data/t", "b:data/t", "'kind':'verify','delete':true", "for a copy"},
        {"a:data/t", "b:data/t", "'kind':'remove'", "only a 'destination'"},
        {"a:data/t", "b:data/t", "'recursive':true", "for a remove"},
        {"a:data/t", "b:data/t", "'files':[]", "lists no path"},
        {"a:data/t", "b:data/t", "'files':['/etc/passwd']", "absolute"},
        {"a,b:data/t", "b:data/all", "", "{node}"},
        {"a,b:data/t", "a,b:data/{node}", "", "one node"},
    };
    struct cluster g = cluster_up("a,b");
    write_text(in(g.a, "t/f"), "f");
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect_problem(post_transfer(g.a, rows[i][0], rows[i][1], rows[i][2]), 400,
                       "invalid_request", rows[i][3]);
    expect_problem(post_transfer(g.a, "a:data/t", "b:data/t", "'files':['f','x/../../y']"), 403,
                   "path_escapes", "x/../../y");
    expect_problem(post_transfer(g.a, "a:data/t/f", "b:data/t", "'delete':true"), 409,
                   "wrong_file_type", "must be a folder");
    assert_int_equal(count_of(expect(get(g.a, "/v1/transfers"), 200), "transfers"), 0);
}

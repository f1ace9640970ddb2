/* Files that cannot be copied, or change meanwhile: each is named, and the others go on. */
#include "tests/copying/copying.h"

#include <sys/mount.h>

static struct cluster start_pair(void)
{
    struct cluster g = cluster_new("a,b");
    gateways_allow(WARN_TRANSFER_FAILED);
    cluster_drop_privileges(g);
    cluster_start(g);
    return g;
}

static void assert_file_error(const json_t *transfer, const char *path, const char *code)
{
    json_t *error = find_by(at(transfer, "errors"), "path", path);
    if (!error || strcmp(text_of(error, "code"), code))
        FAIL("expected %s for %s in %s", code, path, dump(at(transfer, "errors")));
}

TEST(failed_files_are_named_and_a_retry_redoes_only_those)
{
    struct cluster g = start_pair();
    make_small_files(in(g.a, "tree"), 20, 1000);
    write_random(in(g.a, "tree/fine"), MIB, 1);
    write_random(in(g.a, "tree/secret\xff"), 100 * KIB, 2);
    write_random(in(g.a, "tree/closed/x"), 30, 3);
    write_random(in(g.a, "tree/folder-there"), 7, 4);
    write_text(in(g.b, "tree/folder-there/precious"), "kept");
    must("cd %s && chmod 0 secret* closed 0/3", in(g.a, "tree"));
    json_t *failed = await_end(g.a, submit(g.a, "a:data/tree", "b:data/tree", ""), "failed");
    assert_file_error(failed, "secret\xee\xbf\xbf", "permission_denied");
    assert_file_error(failed, "0/3", "permission_denied");
    assert_file_error(failed, "closed", "permission_denied");
    assert_file_error(failed, "folder-there", "wrong_file_type");
    CHECK(int_of(failed, "files_failed") == 4 && int_of(failed, "files_done") == 20, failed);
    assert_same_file(in(g.a, "tree/fine"), in(g.b, "tree/fine"));
    assert_string_equal(read_text(in(g.b, "tree/folder-there/precious")), "kept");

    struct timespec written = stat_of(in(g.b, "tree/0/4")).st_ctim;
    must("cd %s && chmod u+rwX secret* closed 0/3 && rm -r %s", in(g.a, "tree"),
         in(g.b, "tree/folder-there"));
    json_t *done = await_end(g.a, retry(g.a, failed), "succeeded");
    assert_string_equal(text_of(done, "id"), text_of(failed, "id"));
    assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));
    CHECK(int_of(done, "bytes_sent") - int_of(failed, "bytes_sent") <= 100 * KIB + 1037, done);
    CHECK(int_of(done, "files_failed") == 0 && int_of(done, "files_done") == 24, done);
    assert_int_equal(stat_of(in(g.b, "tree/0/4")).st_ctim.tv_nsec, written.tv_nsec);
    const char *path = format("/v1/transfers/%s/retry", text_of(done, "id"));
    expect_problem(http(g.a, (struct call){"POST", path, .body = ""}), 409, "conflict",
                   "succeeded");
}

TEST(a_file_in_the_place_of_a_folder_is_not_destroyed)
{
    struct cluster g = start_pair();
    write_text(in(g.a, "tree/sub/x"), "x");
    write_text(in(g.a, "tree/other"), "other");
    write_text(in(g.b, "tree/sub"), "precious");
    json_t *failed = await_end(g.b, submit(g.b, "a:data/tree", "b:data/tree", ""), "failed");
    assert_file_error(failed, "sub", "wrong_file_type");
    assert_string_equal(read_text(in(g.b, "tree/sub")), "precious");
    assert_same_file(in(g.a, "tree/other"), in(g.b, "tree/other"));
}

TEST(errors_beyond_the_first_thousand_are_counted_and_retried)
{
    struct cluster g = start_pair();
    make_small_files(in(g.a, "tree"), 1100, 1);
    must("chmod 0 %s/*/*", in(g.a, "tree"));
    json_t *failed = await_end(g.a, submit(g.a, "a:data/tree", "b:data/tree", ""), "failed");
    assert_int_equal(int_of(failed, "files_failed"), 1100);
    assert_in_range(count_of(failed, "errors"), 1000, 1001);
    assert_in_range(count_of(expect(get(g.a, "/v1/transfers"), 200), "transfers.0.errors"), 1, 10);
    must("chmod 644 %s/*/*", in(g.a, "tree"));
    await_end(g.a, retry(g.a, failed), "succeeded");
    assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));
}

TEST(a_source_that_changes_in_mid_copy_never_arrives_as_a_mixture)
{
    static const char *const changes[] = {"head -c 70000 /dev/urandom >>x", "truncate -s 100K x",
                                          "dd if=/dev/urandom of=x bs=1M count=6 conv=notrunc",
                                          "head -c 6M /dev/urandom >y && mv y x", "rm x"};
    struct cluster g = start_pair();
    json_t *transfers[COUNT_OF(changes)];
    write_random(in(g.a, "original"), 6 * MIB, 1);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        write_random(in(g.a, "%zu/x", i), 6 * MIB, 1);
        make_small_files(in(g.a, "%zu/others", i), 3, 100);
    }
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        transfers[i] = submit_at(g.a, format("a:data/%zu", i), format("b:data/%zu", i), 3 * MIB);
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        WAIT_FOR(int_of(refresh(g.a, transfers[i]), "bytes_done") > 1000);
        must("cd %s && %s", in(g.a, "%zu", i), changes[i]);
    }
    for (size_t i = 0; i < COUNT_OF(changes); i++) {
        const char *copied = in(g.b, "%zu/x", i);
        json_t *ended;
        WAIT_FOR(has_ended(ended = refresh(g.a, transfers[i])));
        if (has_state(ended, "failed"))
            CHECK(find_by(at(ended, "errors"), "path", "x") && !exists(copied), ended);
        else if (!same_content(copied, in(g.a, "%zu/x", i)))
            CHECK(same_content(copied, in(g.a, "original")), ended);
        assert_same_tree(in(g.a, "%zu/others", i), in(g.b, "%zu/others", i));
    }
}

TEST(two_transfers_to_one_path_never_mix)
{
    struct cluster g = cluster_up("a,b,c");
    write_random(in(g.a, "x"), 6 * MIB, 1);
    write_random(in(g.a, "y"), 6 * MIB, 2);
    write_random(in(g.c, "x"), 6 * MIB, 3);
    json_t *transfers[] = {submit_at(g.a, "a:data/x", "b:data/x", 12 * MIB),
                           submit_at(g.b, "a:data/y", "b:data/x", 12 * MIB),
                           submit_at(g.c, "c:data/x", "b:data/x", 12 * MIB)};
    for (size_t i = 0; i < COUNT_OF(transfers); i++)
        await_end(g.nodes[i], transfers[i], "succeeded");
    const char *copied = in(g.b, "x");
    assert_true(same_content(copied, in(g.a, "x")) || same_content(copied, in(g.a, "y")) ||
                same_content(copied, in(g.c, "x")));
    assert_string_equal(must("ls -A %s", g.b->data), "x\n");
}

TEST(a_full_destination_says_no_space_and_keeps_the_old_file)
{
    struct cluster g = cluster_new("a,b");
    mount_tmpfs(g.b->data, "size=1m");
    gateway_allow(g.a, WARN_TRANSFER_FAILED "*space");
    cluster_start(g);
    write_random(in(g.a, "x"), 2 * MIB, 1);
    write_text(in(g.b, "x"), "the old content");
    json_t *failed =
        await_failure(g.a, submit(g.a, "a:data/x", "b:data/x", ""), "no_space", "space");
    assert_int_equal(int_of(failed, "attempts"), 1);
    assert_string_equal(read_text(in(g.b, "x")), "the old content");
    WAIT_FOR(!*staged_files(g.b));

    make_small_files(in(g.a, "tree"), 100, 20 * KIB);
    json_t *tree =
        await_failure(g.a, submit(g.a, "a:data/tree", "b:data/tree", ""), "no_space", "");
    assert_string_equal(must("rsync -nrci --existing %s/ %s/", in(g.a, "tree"), in(g.b, "tree")),
                        "");
    assert_int_equal(mount(NULL, g.b->data, NULL, MS_REMOUNT, "size=16m"), 0);
    await_end(g.a, retry(g.a, failed), "succeeded");
    await_end(g.a, retry(g.a, tree), "succeeded");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
    assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));
}

TEST(a_full_state_disk_refuses_new_work_and_recovers)
{
    struct cluster g = cluster_new("a,b");
    mount_tmpfs(g.a->state, "size=4m,mode=700");
    gateway_allow(g.a, "warn  journal: *full");
    cluster_start(g);
    write_random(in(g.a, "x"), 2 * MIB, 1);
    json_t *earlier = submit_at(g.a, "a:data/x", "b:data/earlier", 2 * MIB);
    assert_int_not_equal(shell("cat /dev/zero >%s/filler", g.a->state).status, 0);
    expect_problem(post_transfer(g.a, "a:data/x", "b:data/refused", ""), 507, "no_space", "");
    expect(get(g.a, "/healthz"), 200);
    WAIT_FOR(exists(in(g.b, "earlier")));
    must("rm %s/filler", g.a->state);
    await_end(g.a, earlier, "succeeded");
    copy(g.a, "a:data/x", "b:data/later", "");
    gateway_stop(g.a);
    gateway_start(g.a);
    await_end(g.a, earlier, "succeeded");
    assert_int_equal(count_of(expect(get(g.a, "/v1/transfers"), 200), "transfers"), 2);
    assert_false(exists(in(g.b, "refused")));
}

TEST(a_cancel_that_the_journal_refuses_has_no_effect)
{
    struct cluster g = cluster_new("a,b");
    gateway_allow(g.a, "warn  journal: *full");
    mount_tmpfs(g.a->state, "size=4m,mode=0700");
    cluster_start(g);
    write_random(in(g.a, "x"), 3 * MIB, 1);
    json_t *transfer = submit_at(g.a, "a:data/x", "b:data/x", 2 * MIB);
    assert_int_not_equal(shell("cat /dev/zero >%s/filler", g.a->state).status, 0);
    expect_problem(
        send_json(g.a, "DELETE", format("/v1/transfers/%s", text_of(transfer, "id")), " "), 507,
        "no_space", "");
    WAIT_FOR(exists(in(g.b, "x")));
    must("rm %s/filler", g.a->state);
    await_end(g.a, transfer, "succeeded");
}

TEST(a_small_file_sent_onto_a_folder_is_told_to_name_the_copy)
{
    struct cluster g = cluster_new("a,b");
    gateway_allow(g.a, WARN_TRANSFER_FAILED "*name the copy");
    cluster_start(g);
    write_text(in(g.a, "x"), "small");
    write_text(in(g.b, "folder/y"), "old");
    await_failure(g.a, submit(g.a, "a:data/x", "b:data", ""), "wrong_file_type", "name the copy");
    await_failure(g.a, submit(g.a, "a:data/x", "b:data/folder", ""), "wrong_file_type",
                  "name the copy");
    assert_string_equal(staged_files(g.b), "");
}

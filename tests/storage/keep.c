/* `existing = keep` never replaces. */
#include "tests/faultyfs/faultyfs.h"

/* Lets `name` appear at the destination after the offer, while the sync of its copy is held. */
static json_t *appear_during_copy(struct cluster g, struct faulty *fs, const char *name)
{
    struct fault *sync =
        faulty_add(fs, (struct fault){.calls = ON_SYNC, .glob = "*.part", .hangs = true});
    json_t *transfer =
        submit(g.a, format("a:data/%s", name), format("b:data/%s", name), "'existing':'keep'");
    WAIT_FOR(sync->waiting);
    write_text(format("%s/%s", fs->backing, name), "theirs");
    sync->lifted = true;
    return await_end(g.a, transfer, "succeeded");
}

static void check_appearing(struct quirks quirks)
{
    static const char *const names[] = {"small", "large"};
    struct cluster g = cluster_new("a,b");
    struct faulty *fs = faulty_mount(g.b->data, quirks);
    cluster_start(g);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        write_random(in(g.a, "%s", names[i]), i ? MIB : 100, 1);
        json_t *done = appear_during_copy(g, fs, names[i]);
        assert_true(!strcmp(read_text(in(g.b, "%s", names[i])), "theirs"));
        CHECK(int_of(done, "files_skipped") == 1, done);
    }
    make_mixed_tree(in(g.a, "tree"), MIB, 1);
    copy(g.a, "a:data/tree", "b:data/tree", "'existing':'keep'");
    assert_same_tree(in(g.a, "tree"), format("%s/tree", fs->backing));
    assert_string_equal(staged_files(g.b), "");
}

TEST(a_file_that_appears_during_the_copy_is_kept)
{
    check_appearing((struct quirks){0});
}

TEST(it_is_kept_where_rename_takes_no_flags_too)
{
    check_appearing((struct quirks){.no_rename_flags = true});
}

TEST(keep_fails_where_nothing_can_be_put_in_place_without_the_risk_of_replacing)
{
    struct cluster g = cluster_new("a,b");
    struct faulty *fs = faulty_mount(g.b->data, (struct quirks){.no_rename_flags = true});
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    cluster_start(g);
    write_text(in(g.a, "x"), "new");
    faulty_add(fs, (struct fault){.calls = ON_LINK, .error = EPERM});
    await_failure(g.a, submit(g.a, "a:data/x", "b:data/x", "'existing':'keep'"), "unsupported",
                  "hard links");
    assert_string_equal(must("ls -A %s", fs->backing), "");
}

TEST(a_stat_that_fails_does_not_mean_absent)
{
    struct cluster g = cluster_new("a,b");
    struct faulty *fs = faulty_mount(g.b->data, (struct quirks){0});
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    cluster_start(g);
    write_text(in(g.a, "tree/x"), "new");
    write_text(format("%s/tree/x", fs->backing), "old");
    faulty_add(fs,
               (struct fault){.calls = ON_STAT, .glob = "/tree/x", .times = 2, .error = ESTALE});
    json_t *done = copy(g.a, "a:data/tree", "b:data/tree", "'existing':'keep'");
    CHECK(int_of(done, "files_skipped") == 1 && int_of(done, "bytes_sent") == 0, done);

    faulty_add(fs, (struct fault){.calls = ON_STAT, .glob = "/tree/x", .error = EIO});
    await_failure(g.a, submit(g.a, "a:data/tree", "b:data/tree", "'existing':'keep'"), "io_error",
                  "whether it exists");
    assert_string_equal(read_text(format("%s/tree/x", fs->backing)), "old");
}

TEST(a_relay_that_keeps_a_late_file_does_not_pass_it_on)
{
    struct cluster g = cluster_new("a,b,c");
    struct faulty *fs = faulty_mount(g.b->data, (struct quirks){0});
    cluster_start(g);
    write_text(in(g.a, "x"), "source");
    struct fault *sync =
        faulty_add(fs, (struct fault){.calls = ON_SYNC, .glob = "*.part", .hangs = true});
    json_t *transfer = submit(g.a, "a:data/x", "b,c:data/x", "'existing':'keep'");
    WAIT_FOR(sync->waiting || has_ended(refresh(g.a, transfer)));
    write_text(format("%s/x", fs->backing), "theirs");
    sync->lifted = true;
    await_end(g.a, transfer, "succeeded");
    assert_string_equal(read_text(in(g.b, "x")), "theirs");
    assert_string_equal(read_text(in(g.c, "x")), "source");
}

/* Sources whose times and sizes do not tell the whole truth. */
#include "storage/times.h"
#include "tests/faultyfs/faultyfs.h"

#include <sys/mount.h>

/* Rewrites the source while the read of its second half is held, and expects the new version. */
static void rewrite_during_copy(struct quirks quirks)
{
    struct cluster g = cluster_new("a,b");
    struct faulty *fs = faulty_mount(g.a->data, quirks);
    char *source = format("%s/x", fs->backing);
    /* FUSE, unlike NFS, drops its cached attributes at each read unless it is read-only. */
    assert_int_equal(mount(NULL, g.a->data, NULL, MS_REMOUNT | MS_RDONLY, NULL), 0);
    cluster_start(g);
    expect(probe(g.a, "b", "latency"), 200);
    struct fault *read =
        faulty_add(fs, (struct fault){.calls = ON_READ, .from = MIB, .to = 2 * MIB, .hangs = true});
    /* Early in a second, so that without a wait both writes would fall within it. */
    WAIT_FOR((int64_t)(clock_wall() * 10) % 10 == 1);
    write_random(source, 2 * MIB, 1);
    json_t *transfer = submit(g.a, "a:data/x", "b:data/x", "");
    WAIT_FOR(read->waiting);
    write_extent(source, 0, 2 * MIB, 2);
    read->lifted = true;
    await_end(g.a, transfer, "succeeded");
    assert_true(same_content(source, in(g.b, "x")));
}

TEST(a_rewrite_within_the_second_of_the_last_is_noticed)
{
    rewrite_during_copy((struct quirks){.whole_seconds = true});
}

TEST(a_writer_on_another_node_is_noticed_past_the_attribute_cache)
{
    rewrite_during_copy((struct quirks){.caches_attributes = true});
}

TEST(update_sees_a_change_that_follows_a_copy_at_once)
{
    struct cluster g = cluster_new("a,b");
    struct faulty *fs =
        faulty_mount(g.a->data, (struct quirks){.whole_seconds = true, .caches_attributes = true});
    cluster_start(g);
    for (int version = 0; version < 3; version++) {
        write_text(format("%s/tree/x", fs->backing), format("version %d", version));
        copy(g.a, "a:data/tree", "b:data/tree", "'existing':'update'");
        assert_string_equal(read_text(in(g.b, "tree/x")), format("version %d", version));
    }
}

TEST(only_a_recent_change_is_waited_for)
{
    time_t now = time(NULL);
    assert_true(seconds_until_settled(&(struct stat){.st_ctim = {now + 1, 0}}) > 0);
    assert_true(seconds_until_settled(&(struct stat){.st_ctim = {now - 2, 0}}) == 0);
    assert_true(seconds_until_settled(&(struct stat){.st_ctim = {now - 1, 5}}) == 0);
    assert_true(seconds_until_settled(&(struct stat){.st_ctim = {now + 3600, 0}}) == 0);
}

TEST(a_file_that_holds_more_than_its_size_says_fails_alone)
{
    struct cluster g = cluster_new("a,b");
    struct faulty *fs = faulty_mount(g.a->data, (struct quirks){.sizes_read_zero = true});
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    cluster_start(g);
    write_text(format("%s/tree/full", fs->backing), "content");
    write_text(format("%s/tree/empty", fs->backing), "");
    for (int dry = 1; dry >= 0; dry--) {
        json_t *transfer = submit(g.a, "a:data/tree", "b:data/tree", dry ? "'dry_run':true" : "");
        json_t *failed = await_failure(g.a, transfer, "unsupported", "size reads 0");
        CHECK(int_of(failed, "files_failed") == 1, failed);
    }
    assert_string_equal(must("ls -A %s", in(g.b, "tree")), "empty\n");
}

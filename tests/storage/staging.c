/* Staged files: whose they are on shared storage, and when they can no longer be trusted. */
#include "tests/faultyfs/faultyfs.h"

#include <sys/mount.h>

static size_t staged_count(const struct gateway *gateway)
{
    size_t count = 0;
    for (const char *at = staged_files(gateway); *at; at++)
        count += *at == '\n';
    return count;
}

static void unmount(void *folder)
{
    umount2(folder, MNT_DETACH);
}

/* b and c have only tree/shared in common, which a look at the ends of a transfer does not show. */
static struct cluster sharing_a_subfolder(void)
{
    struct cluster g = cluster_new("a,b,c");
    mount_tmpfs(in(g.b, "tree/shared"), "mode=755");
    must("mkdir -p %s", in(g.c, "tree/shared"));
    assert_int_equal(mount(in(g.b, "tree/shared"), in(g.c, "tree/shared"), NULL, MS_BIND, NULL), 0);
    test_defer(unmount, in(g.c, "tree/shared"));
    return g;
}

TEST(nodes_that_write_one_folder_unawares_stage_apart)
{
    struct cluster g = sharing_a_subfolder();
    cluster_start(g);
    write_random(in(g.a, "tree/shared/large"), 4 * MIB, 1);
    json_t *transfer = submit_at(g.a, "a:data/tree", "b,c:data/tree", 4 * MIB);
    WAIT_FOR(staged_count(g.b) == 2 || has_ended(refresh(g.a, transfer)));
    assert_int_equal(staged_count(g.b), 2);
    await_end(g.a, transfer, "succeeded");

    make_small_files(in(g.a, "tree/shared"), 300, 3000);
    for (int run = 0; run < 5; run++) {
        copy(g.a, "a:data/tree", "b,c:data/tree", "");
        assert_same_tree(in(g.a, "tree/shared"), in(g.b, "tree/shared"));
    }
}

TEST(a_node_clears_away_only_its_own_staged_files)
{
    struct cluster g = sharing_a_subfolder();
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    write_random(in(g.a, "tree/shared/large"), 16 * MIB, 1);
    json_t *transfer = submit_at(g.a, "a:data/tree", "b,c:data/tree", MIB);
    WAIT_FOR(staged_count(g.b) == 2);
    gateway_stop(g.c);
    cancel(g.a, transfer);
    WAIT_FOR(staged_count(g.b) < 2);
    gateway_stop(g.b);
    assert_int_equal(staged_count(g.b), 1);
}

TEST(two_transfers_through_two_nodes_leave_one_whole_version_of_each_file)
{
    struct cluster g = sharing_a_subfolder();
    cluster_start(g);
    for (int i = 0; i < 40; i++) {
        write_random(in(g.a, "one/shared/%d", i), i % 4 ? 5000 : 600 * KIB, (uint64_t)i);
        write_random(in(g.a, "two/shared/%d", i), i % 4 ? 5000 : 600 * KIB, 100 + (uint64_t)i);
    }
    json_t *one = submit_at(g.a, "a:data/one", "b:data/tree", 12 * MIB);
    json_t *two = submit_at(g.a, "a:data/two", "c:data/tree", 12 * MIB);
    await_end(g.a, one, "succeeded");
    await_end(g.a, two, "succeeded");
    for (int i = 0; i < 40; i++)
        assert_true(same_content(in(g.b, "tree/shared/%d", i), in(g.a, "one/shared/%d", i)) ||
                    same_content(in(g.b, "tree/shared/%d", i), in(g.a, "two/shared/%d", i)));
    assert_int_equal(staged_count(g.b), 0);
}

TEST(what_the_first_release_staged_is_still_cleared_away)
{
    struct cluster g = cluster_new("a");
    char *spool = format("%s/staging/1/00000000000000ab", g.a->state);
    write_text(in(g.a, "sub/.psmgate-00000000000000ab-0000000000000001.part"), "half");
    must("mkdir -p -m 700 %s %s && cd %s && printf '%s\\0' >export && printf 'sub\\0' >folders && "
         "touch -d '1 year ago' .",
         g.a->state, spool, spool, g.a->data);
    gateway_set(g.a, "staging_timeout", "1");
    cluster_start(g);
    WAIT_FOR(!exists(spool));
    assert_int_equal(staged_count(g.a), 0);
}

TEST(a_state_folder_without_flock_is_not_busy)
{
    struct cluster g = cluster_new("a,b");
    must("mkdir -p -m 700 %s", g.b->state);
    struct faulty *fs =
        faulty_mount(format("%s/staging", g.b->state), (struct quirks){.no_flock = true});
    cluster_start(g);
    write_text(in(g.a, "x"), "content");
    copy(g.a, "a:data/x", "b:data/x", "'deadline':20");
    WAIT_FOR(!*must("ls %s/1", fs->backing));
}

/* A bad sector: the write reaches only the page cache, and one sync reports that. */
static void spoil_once(struct faulty *fs, int64_t offset)
{
    faulty_add(
        fs,
        (struct fault){
            .calls = ON_WRITE, .from = offset, .to = offset + 1, .times = 1, .loses_data = true});
}

TEST(a_stripe_whose_sync_fails_is_sent_again)
{
    struct cluster g = cluster_new("a,b");
    struct faulty *fs = faulty_mount(g.b->data, (struct quirks){.caches_data = true});
    cluster_set(g, "lanes_per_peer", "2");
    cluster_start(g);
    write_random(in(g.a, "x"), 16 * MIB, 1);
    spoil_once(fs, 9 * MIB);
    /* The later of the two stripes' syncs, so that the bad write has happened. */
    struct fault *sync = faulty_add(
        fs,
        (struct fault){.calls = ON_SYNC, .glob = "*.part", .after = 1, .times = 1, .error = EIO});
    json_t *done = copy(g.a, "a:data/x", "b:data/x", "");
    assert_int_equal(sync->hits, 1);
    assert_true(same_content(in(g.a, "x"), format("%s/x", fs->backing)));
    CHECK(int_of(done, "bytes_sent") > 16 * MIB, done);
}

TEST(a_file_whose_sync_failed_is_not_resumed_after_a_restart_though_it_could_not_be_removed)
{
    struct cluster g = cluster_new("a,b");
    struct faulty *fs = faulty_mount(g.b->data, (struct quirks){.caches_data = true});
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    cluster_start(g);
    write_random(in(g.a, "x"), 2 * MIB, 1);
    spoil_once(fs, MIB);
    faulty_add(fs, (struct fault){.calls = ON_SYNC, .glob = "*.part", .times = 1, .error = EIO});
    struct fault *removal = faulty_add(fs, (struct fault){.calls = ON_REMOVE, .error = EIO});
    json_t *transfer = submit(g.a, "a:data/x", "b:data/x", "");
    await_failure(g.a, transfer, "io_error", "cannot sync");
    gateway_stop(g.b);
    assert_int_equal(staged_count(g.b), 1);
    removal->lifted = true;
    struct fault *reads = faulty_add(fs, (struct fault){.calls = ON_READ});
    gateway_start(g.b);
    await_end(g.a, retry(g.a, transfer), "succeeded");
    assert_true(same_content(in(g.a, "x"), format("%s/x", fs->backing)));
    assert_int_equal(reads->hits, 0);
}

TEST(a_resumed_file_is_checked_on_the_disk_and_not_in_the_page_cache)
{
    struct cluster g = cluster_new("a,b");
    struct faulty *fs = faulty_mount(g.b->data, (struct quirks){.caches_data = true});
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    write_random(in(g.a, "x"), 8 * MIB, 1);
    spoil_once(fs, 100 * KIB);
    json_t *transfer = await_bytes(g.a, submit_at(g.a, "a:data/x", "b:data/x", 6 * MIB), MIB);
    kill(worker_to(g.b, "a"), SIGKILL);
    await_end(g.a, transfer, "succeeded");
    assert_true(same_content(in(g.a, "x"), format("%s/x", fs->backing)));
}

TEST(a_failed_write_sync_or_close_leaves_the_old_file)
{
    static const unsigned calls[] = {ON_WRITE, ON_SYNC, ON_CLOSE};
    struct cluster g = cluster_new("a,b");
    struct faulty *fs = faulty_mount(g.b->data, (struct quirks){0});
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    cluster_start(g);
    write_text(in(g.b, "x"), "old");
    for (size_t i = 0; i < 2 * COUNT_OF(calls); i++) {
        write_random(in(g.a, "x"), i % 2 ? MIB : 100, i);
        struct fault *fault = faulty_add(
            fs, (struct fault){.calls = calls[i / 2], .glob = "*.part", .error = EDQUOT});
        await_failure(g.a, submit(g.a, "a:data/x", "b:data/x", ""), "no_space", "quota");
        fault->lifted = true;
        assert_string_equal(read_text(in(g.b, "x")), "old");
        assert_int_equal(staged_count(g.b), 0);
    }
}

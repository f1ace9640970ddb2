/* Direct I/O: large files arrive whole, and the page cache is left as it was. */
#include "tests/copying/copying.h"

#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/vfs.h>

static const size_t odd_size = 9 * MIB + 4097;

static struct cluster on_disk(const char *hostlist)
{
    struct statfs system;
    if (statfs(test_dir(), &system) != 0 || system.f_type == TMPFS_MAGIC)
        test_skip("the tests' folder is in memory");
    if (shell("dd if=/dev/zero of=%s/trial bs=4k count=1 oflag=direct", test_dir()).status)
        test_skip("the tests' folder refuses direct I/O");
    return cluster_new(hostlist);
}

static int64_t cached_bytes(const char *path)
{
    return strtoll(must("fincore -bno RES %s", path), NULL, 10);
}

static void evict(const char *path)
{
    must("sync %s && dd if=%s iflag=nocache count=0", path, path);
    assert_int_equal(cached_bytes(path), 0);
}

static void write_cold(const char *path, size_t size)
{
    write_random(path, size, size);
    evict(path);
}

/* Only a last, partial page may pass through the cache. */
static void assert_uncached(const char *path)
{
    assert_in_range(cached_bytes(path), 0, 4 * KIB);
}

static int64_t read_from_storage(pid_t pid)
{
    return strtoll(must("sed -n 's/^read_bytes: //p' /proc/%d/io", pid), NULL, 10);
}

TEST(a_cold_file_of_any_size_is_cached_at_neither_end)
{
    const size_t sizes[] = {MIB, MIB + 1, 2 * MIB - 1, 2 * MIB + 512, odd_size, 33 * MIB + 4096};
    struct cluster g = on_disk("a,b");
    cluster_start(g);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        write_cold(in(g.a, "tree/%zu", i), sizes[i]);
    copy(g.a, "a:data/tree", "b:data/tree", "");
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        assert_uncached(in(g.a, "tree/%zu", i));
        assert_uncached(in(g.b, "tree/%zu", i));
    }
    assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));
}

TEST(auto_reads_a_cached_file_from_the_cache_and_yes_from_storage)
{
    struct cluster g = on_disk("a,b,c");
    gateway_set(g.c, "direct_io", "yes");
    cluster_start(g);
    for (size_t i = 0; i < g.count; i += 2) {
        struct gateway *from = g.nodes[i];
        write_random(in(from, "x"), 32 * MIB, 1);
        expect(probe(from, "b", "latency"), 200);
        int64_t before = read_from_storage(worker_to(from, "b"));
        copy(from, format("%s:data/x", from->name), "b:data/x", "");
        assert_int_equal(read_from_storage(worker_to(from, "b")) - before >= 32 * MIB, from == g.c);
        assert_same_file(in(from, "x"), in(g.b, "x"));
    }
}

TEST(a_file_whose_cached_pages_the_kernel_hides_is_read_directly)
{
    if (geteuid())
        test_skip("only root can make another user's file");
    struct cluster g = on_disk("a,b");
    cluster_drop_privileges(g);
    cluster_start(g);
    write_cold(in(g.a, "x"), odd_size);
    must("chown 12345 %s && chmod 644 %s", in(g.a, "x"), in(g.a, "x"));
    copy(g.a, "a:data/x", "b:data/x", "");
    assert_uncached(in(g.a, "x"));
}

TEST(no_uses_the_cache_at_both_ends)
{
    struct cluster g = on_disk("a,b");
    cluster_set(g, "direct_io", "no");
    cluster_start(g);
    write_cold(in(g.a, "x"), odd_size);
    copy(g.a, "a:data/x", "b:data/x", "");
    assert_true(cached_bytes(in(g.a, "x")) > MIB && cached_bytes(in(g.b, "x")) > MIB);
}

TEST(holes_stay_holes)
{
    struct cluster g = on_disk("a,b");
    cluster_start(g);
    write_extent(in(g.a, "x"), 5 * MIB + 100, 3 * MIB, 1);
    write_extent(in(g.a, "x"), 70 * MIB + 1, MIB, 2);
    evict(in(g.a, "x"));
    copy(g.a, "a:data/x", "b:data/x", "");
    assert_uncached(in(g.b, "x"));
    assert_in_range(stat_of(in(g.b, "x")).st_blocks * 512, 4 * MIB, 5 * MIB);
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
}

TEST(stripes_and_relays_cache_nothing)
{
    struct cluster g = on_disk("a,b,c");
    cluster_set(g, "lanes_per_peer", "2");
    cluster_start(g);
    write_cold(in(g.a, "x"), 16 * MIB + odd_size);
    copy(g.a, "a:data/x", "b:data/striped", "");
    assert_int_equal(connected_count(g.b), 2);
    assert_string_equal(text_of(copy(g.a, "a:data/x", "b,c:data/x", ""), "topology"), "chain");
    const char *copies[] = {in(g.b, "striped"), in(g.b, "x"), in(g.c, "x")};
    assert_uncached(in(g.a, "x"));
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        assert_uncached(copies[i]);
        assert_same_file(in(g.a, "x"), copies[i]);
    }
}

TEST(resuming_and_comparing_cache_nothing)
{
    struct cluster g = on_disk("a,b");
    gateways_allow(WARN_LANE_FAILED);
    cluster_start(g);
    write_cold(in(g.a, "x"), 16 * MIB + odd_size);
    json_t *transfer = await_bytes(g.a, submit_at(g.a, "a:data/x", "b:data/x", 24 * MIB), 10 * MIB);
    kill(worker_to(g.b, "a"), SIGKILL);
    assert_in_range(int_of(await_end(g.a, transfer, "succeeded"), "bytes_sent"), 25 * MIB,
                    34 * MIB);
    assert_uncached(in(g.b, "x"));
    evict(in(g.b, "x"));
    assert_int_equal(
        int_of(copy(g.a, "a:data/x", "b:data/x", "'existing':'checksum'"), "bytes_sent"), 0);
    assert_uncached(in(g.a, "x"));
    assert_uncached(in(g.b, "x"));
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
}

TEST(where_direct_io_is_refused_auto_goes_on_and_yes_says_so)
{
    struct cluster g = cluster_new("a,b,c");
    for (size_t i = 0; i < g.count; i++) {
        mount_tmpfs(g.nodes[i]->data, "size=1m");
        assert_int_equal(umount(g.nodes[i]->data), 0);
        assert_int_equal(mount("ramfs", g.nodes[i]->data, "ramfs", 0, NULL), 0);
        write_random(in(g.nodes[i], "x"), odd_size, i);
    }
    gateway_set(g.c, "direct_io", "yes");
    gateway_allow(g.a, WARN_TRANSFER_FAILED "*direct_io");
    cluster_start(g);
    copy(g.a, "a:data/x", "b:data/y", "");
    assert_same_file(in(g.a, "x"), in(g.b, "y"));
    await_failure(g.a, submit(g.a, "a:data/x", "c:data/y", ""), "unsupported", "direct_io is yes");
    await_failure(g.a, submit(g.a, "c:data/x", "a:data/y", ""), "unsupported", "direct_io is yes");
    assert_string_equal(staged_files(g.c), "");
}

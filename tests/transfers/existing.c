/* What each mode of `existing` does with files that are there already. */
#include "tests/copying/copying.h"

enum {
    SAME = 1,
    ALTERED = 2, /* the last byte, with size and mtime kept */
    TOUCHED = 4,
    LONGER = 8,
    ABSENT = 16,
    KINDS = 5,
    WHEN = 1600000000
};

/* Small files and large ones take different ways. */
static const size_t sizes[] = {100, 600 * KIB};

static ino_t prepare(struct cluster g, int kind, size_t size)
{
    const char *source = in(g.a, "tree/%d-%zu", kind, size);
    const char *old = in(g.b, "tree/%d-%zu", kind, size);
    write_random(source, size, 1);
    set_mtime(source, WHEN, 123456789);
    if (kind == ABSENT)
        return 0;
    write_random(old, size + (kind == LONGER), 1);
    if (kind == ALTERED)
        write_extent(old, (off_t)size - 1, 1, 99);
    set_mtime(old, WHEN + (kind == TOUCHED ? 10 : 0), 123456789);
    /* A second name keeps the inode's number from being used again. */
    assert_int_equal(link(old, in(g.b, "%d-%zu", kind, size)), 0);
    return stat_of(old).st_ino;
}

static void check_mode(const char *mode, int left_alone)
{
    struct cluster g = cluster_up("a,b");
    ino_t before[KINDS * 2];
    for (int i = 0; i < KINDS * 2; i++)
        before[i] = prepare(g, 1 << i / 2, sizes[i % 2]);
    write_text(in(g.b, "tree/extra"), "not in the source");
    json_t *done = copy(g.a, "a:data/tree", "b:data/tree", format("'existing':'%s'", mode));
    int64_t sent = 0;
    for (int i = 0; i < KINDS * 2; i++) {
        const char *name = format("tree/%d-%zu", 1 << i / 2, sizes[i % 2]);
        bool skipped = left_alone & 1 << i / 2;
        if ((stat_of(in(g.b, "%s", name)).st_ino == before[i]) != skipped)
            FAIL("%s was %s", name, skipped ? "replaced" : "left alone");
        if (!skipped)
            assert_same_file(in(g.a, "%s", name), in(g.b, "%s", name));
        sent += skipped ? 0 : (int64_t)sizes[i % 2];
    }
    assert_int_equal(int_of(done, "files_skipped"), 2 * __builtin_popcount((unsigned)left_alone));
    assert_int_equal(int_of(done, "files_done"), KINDS * 2);
    assert_int_equal(int_of(done, "bytes_done"), int_of(done, "bytes_total"));
    CHECK(int_of(done, "bytes_sent") <= sent, done);
    assert_true(exists(in(g.b, "tree/extra")));
}

TEST(replace_copies_all)
{
    check_mode("replace", 0);
}

TEST(update_skips_the_same_size_and_mtime)
{
    check_mode("update", SAME | ALTERED);
}

TEST(checksum_skips_the_same_content)
{
    check_mode("checksum", SAME | TOUCHED);
}

TEST(keep_skips_all_that_exist)
{
    check_mode("keep", SAME | ALTERED | TOUCHED | LONGER);
}

TEST(update_copes_with_a_destination_that_keeps_coarser_times)
{
    static const struct {
        long nanoseconds;
        int skipped;
    } cases[] = {{0, 1}, {123456000, 1}, {123456700, 1}, {123456788, 0}, {987654321, 0}};
    struct cluster g = cluster_up("a,b");
    write_text(in(g.a, "x"), "content");
    set_mtime(in(g.a, "x"), WHEN, 123456789);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_text(in(g.b, "x"), "content");
        set_mtime(in(g.b, "x"), WHEN, cases[i].nanoseconds);
        json_t *done = copy(g.a, "a:data/x", "b:data/x", "'existing':'update'");
        if (int_of(done, "files_skipped") != cases[i].skipped)
            FAIL("wrong for a destination at %ld ns", cases[i].nanoseconds);
    }
}

TEST(a_second_run_sends_nothing_and_a_third_only_the_change)
{
    static const char *const modes[] = {"'existing':'update'", "'existing':'checksum'"};
    struct cluster g = cluster_up("a,b");
    make_mixed_tree(in(g.a, "tree"), MIB, 1);
    copy(g.a, "a:data/tree", "b:data/tree", "");
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        assert_int_equal(int_of(copy(g.a, "a:data/tree", "b:data/tree", modes[i]), "bytes_sent"),
                         0);
        write_random(in(g.a, "tree/twin"), 9000 + i, i);
        must("ln -sfn other-%zu %s", i, in(g.a, "tree/link"));
        json_t *done = copy(g.a, "a:data/tree", "b:data/tree", modes[i]);
        assert_int_equal(int_of(done, "bytes_sent"), 9000 + i);
        assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));
    }
}

TEST(a_link_that_has_become_a_folder_does_not_overwrite_its_old_target)
{
    struct cluster g = cluster_new("a,b");
    gateway_allow(g.a, WARN_TRANSFER_FAILED "*remove the link");
    cluster_start(g);
    write_text(in(g.a, "tree/v1/x"), "first");
    must("ln -s v1 %s", in(g.a, "tree/latest"));
    copy(g.a, "a:data/tree", "b:data/tree", "");
    must("rm %s", in(g.a, "tree/latest"));
    write_text(in(g.a, "tree/latest/x"), "second");
    json_t *transfer = submit(g.a, "a:data/tree", "b:data/tree", "");
    await_failure(g.a, transfer, "conflict", "remove the link");
    assert_string_equal(read_text(in(g.b, "tree/v1/x")), "first");

    must("rm %s", in(g.b, "tree/latest"));
    await_end(g.a, retry(g.a, transfer), "succeeded");
    assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));
}

TEST(two_links_to_one_folder_never_mix_their_files)
{
    struct cluster g = cluster_new("a,b");
    gateway_allow(g.a, WARN_TRANSFER_FAILED "*remove the link");
    cluster_start(g);
    write_text(in(g.a, "tree/one/x"), "one");
    write_text(in(g.a, "tree/two/x"), "two");
    must("cd %s && mkdir shared tree && ln -s ../shared tree/one && ln -s ../shared tree/two",
         g.b->data);
    json_t *transfer = submit(g.a, "a:data/tree", "b:data/tree", "");
    await_failure(g.a, transfer, "conflict", "remove the link");

    must("rm %s", in(g.b, "tree/one"));
    await_end(g.a, retry(g.a, transfer), "succeeded");
    assert_string_equal(read_text(in(g.b, "tree/one/x")), "one");
    assert_string_equal(read_text(in(g.b, "shared/x")), "two");
}

TEST(a_dry_run_says_that_a_folder_is_in_the_way)
{
    struct cluster g = cluster_new("a,b");
    gateway_allow(g.a, WARN_TRANSFER_FAILED "*name the copy");
    cluster_start(g);
    write_text(in(g.a, "x"), "x");
    write_text(in(g.b, "x/inside"), "");
    await_failure(g.a, submit(g.a, "a:data/x", "b:data/x", "'dry_run':true"), "wrong_file_type",
                  "name the copy itself");
}

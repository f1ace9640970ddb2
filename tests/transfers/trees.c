/* Copies of folders: every kind of entry and name. */
#include "tests/copying/copying.h"

#include <fcntl.h>

#include <sys/xattr.h>

static int64_t files_below(const char *folder)
{
    return strtoll(must("find '%s' ! -type d -printf x | wc -c", folder), NULL, 10);
}

TEST(a_mixed_tree_arrives_exactly_and_can_be_replaced)
{
    struct cluster g = cluster_new("a,b");
    cluster_drop_privileges(g);
    cluster_start(g);
    make_mixed_tree(in(g.a, "tree"), 9 * MIB, 1);
    must("cd %s && ln -s ../../state up && ln -s %s absolute && ln -s d0 folder-link && "
         "ln large d0/large-twin && touch -h -d @1400000000.5 link && touch -d @-1.25 nothing && "
         "chmod 1777 empty && touch -d @1300000000.000000001 . d0 locked",
         in(g.a, "tree"), g.a->state);
    for (size_t i = 0; i < g.count; i++) {
        json_t *done = copy(g.nodes[i], "a:data/tree", "b:data/copy", "");
        assert_same_tree(in(g.a, "tree"), in(g.b, "copy"));
        assert_int_equal(int_of(done, "files_total"), files_below(in(g.a, "tree")));
        assert_int_equal(int_of(done, "files_done"), int_of(done, "files_total"));
        assert_int_equal(int_of(done, "bytes_done"), int_of(done, "bytes_total"));
        CHECK(int_of(done, "bytes_sent") < 12 * MIB, done); /* hard links travel once */
        assert_int_equal(stat_of(in(g.b, "copy/large")).st_nlink, 2);
        assert_in_range(stat_of(in(g.b, "copy/sparse")).st_blocks * 512, 1, MIB);
    }
}

TEST(an_empty_folder_and_a_whole_export)
{
    struct cluster g = cluster_up("a,b");
    must("mkdir -m 750 %s", in(g.a, "empty"));
    assert_int_equal(int_of(copy(g.a, "a:data/empty/", "b:data/x/", ""), "files_total"), 0);
    assert_same_tree(in(g.a, "empty"), in(g.b, "x"));
    write_text(in(g.a, "file"), "content");
    copy(g.a, "a:data", "b:data/all", "");
    assert_same_tree(g.a->data, in(g.b, "all"));
    copy(g.a, "a:data/", "b:data", "");
    assert_same_file(in(g.a, "file"), in(g.b, "file"));
    assert_true(exists(in(g.b, "x")));
}

TEST(any_legal_name_arrives_byte_for_byte)
{
    struct cluster g = cluster_up("a,b");
    const char *names[] = {"caf\xc3\xa9", "cafe\xcc\x81", "\xee\xbe\x80",     " spaces ",
                           "...",         "-rf",          "a:b,c[1]",         "%s%n%2F",
                           "CASE",        "case",         format("%0255d", 7)};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        write_random(in(g.a, "tree/%s/%s", names[i], names[i]), i % 2 ? 70 * KIB : 10, i);
    for (int byte = 1; byte < 256; byte++)
        if (byte != '/')
            write_text(in(g.a, "tree/bytes/x%c", byte), format("%d", byte));
    assert_int_equal(symlink("\xff\n\"", in(g.a, "tree/link")), 0);
    copy(g.b, "a:data/tree", "b:data/tree", "");
    assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));

    json_t *done = copy(g.b, "a:data/tree/bytes/x\\uefff", "b:data/a:b \\uefe9\\n", "");
    assert_string_equal(read_text(in(g.b, "a:b \xe9\n")), "255");
    assert_string_equal(text_of(done, "source"), "a:data/tree/bytes/x\xee\xbf\xbf");
}

TEST(deep_folders_arrive)
{
    struct cluster g = cluster_up("a,b");
    const char *path = "tree";
    for (int i = 0; i < 200; i++)
        path = format("%s/level-%d", path, i);
    write_text(in(g.a, "%s/x", path), "at the bottom");
    copy(g.a, "a:data/tree", "b:data/tree", "");
    assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));
}

TEST(special_files_are_skipped_and_reported)
{
    struct cluster g = cluster_up("a,b");
    write_text(in(g.a, "tree/sub/x"), "x");
    assert_int_equal(mkfifo(in(g.a, "tree/sub/pipe\xff"), 0644), 0);
    assert_int_equal(mknod(in(g.a, "tree/socket"), S_IFSOCK | 0644, 0), 0);
    json_t *done = copy(g.a, "a:data/tree", "b:data/tree", "");
    CHECK(count_of(done, "skipped") == 2, done);
    CHECK(find_by(at(done, "skipped"), "path", "sub/pipe\xee\xbf\xbf"), done);
    CHECK(find_by(at(done, "skipped"), "path", "socket"), done);
    assert_int_equal(int_of(done, "files_done"), 1);
    assert_int_equal(files_below(in(g.b, "tree")), 1);
}

TEST(setuid_and_setgid_are_dropped)
{
    struct cluster g = cluster_up("a,b");
    write_text(in(g.a, "tree/small"), "x");
    write_random(in(g.a, "tree/large"), MIB, 1);
    must("cd %s && chmod 4755 small && chmod 6711 large", in(g.a, "tree"));
    copy(g.a, "a:data/tree", "b:data/tree", "");
    assert_int_equal(stat_of(in(g.b, "tree/small")).st_mode & 07777, 0755);
    assert_int_equal(stat_of(in(g.b, "tree/large")).st_mode & 07777, 0711);
    assert_int_equal(stat_of(in(g.b, "tree/large")).st_uid, geteuid());
}

TEST(user_attributes_arrive_on_read_only_files_too)
{
    static const char value[] = "binary\0\xff value";
    const char *names[] = {"small", "large", "folder"};
    struct cluster g = cluster_new("a,b");
    cluster_drop_privileges(g);
    write_text(in(g.a, "tree/folder/x"), "x");
    write_text(in(g.a, "tree/small"), "x");
    write_random(in(g.a, "tree/large"), MIB, 1);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const char *path = in(g.a, "tree/%s", names[i]);
        if (setxattr(path, "user.note", value, sizeof value, 0))
            test_skip("the test's folder keeps no user attributes");
        assert_int_equal(setxattr(path, "user.empty", "", 0, 0), 0);
        assert_int_equal(chmod(path, 0555), 0);
    }
    cluster_start(g);
    copy(g.a, "a:data/tree", "b:data/tree", "");
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char got[64];
        const char *path = in(g.b, "tree/%s", names[i]);
        assert_int_equal(getxattr(path, "user.note", got, sizeof got), sizeof value);
        assert_memory_equal(got, value, sizeof value);
        assert_int_equal(getxattr(path, "user.empty", got, sizeof got), 0);
    }
}

TEST(links_at_the_destination_never_lead_outside)
{
    struct cluster g = cluster_new("a,b");
    gateway_allow(g.a, WARN_TRANSFER_FAILED "*out");
    cluster_start(g);
    write_text(in(g.a, "tree/out/x"), "new");
    write_text(in(g.a, "tree/within/x"), "new");
    write_text(in(g.a, "tree/file"), "new");
    write_text(format("%s/outside/x", g.b->dir), "not exported");
    must("cd %s && mkdir tree real && ln -s ../../outside tree/out && ln -s ../real tree/within && "
         "ln -s ../../outside/x tree/file",
         g.b->data);
    await_failure(g.a, submit(g.a, "a:data/tree", "b:data/tree", ""), "path_escapes", "out");
    assert_string_equal(must("cd %s/outside && ls -A && cat x", g.b->dir), "x\nnot exported");
    assert_true(S_ISLNK(stat_of(in(g.b, "tree/out")).st_mode));
    assert_true(S_ISLNK(stat_of(in(g.b, "tree/within")).st_mode));
    assert_string_equal(read_text(in(g.b, "real/x")), "new");
}

TEST(a_folder_swapped_for_a_link_in_mid_copy_does_not_lead_outside)
{
    struct cluster g = cluster_new("a,b");
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    cluster_start(g);
    make_small_files(in(g.a, "tree"), 400, 16 * KIB);
    json_t *transfer = submit_at(g.a, "a:data/tree", "b:data/tree", 4 * MIB);
    WAIT_FOR(exists(in(g.b, "tree")));
    must("cd %s && mkdir ../outside && ln -s ../outside moved", g.b->data);
    assert_int_equal(
        renameat2(AT_FDCWD, in(g.b, "moved"), AT_FDCWD, in(g.b, "tree"), RENAME_EXCHANGE), 0);
    WAIT_FOR(has_ended(refresh(g.a, transfer)));
    assert_string_equal(must("ls -A %s/outside", g.b->dir), "");
}

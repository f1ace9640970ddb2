/* Modes, ACLs and attributes: a copy never widens access, or undoes the destination's sharing. */
#include "tests/faultyfs/faultyfs.h"

#include <sys/xattr.h>

#define assert_mode(path, mode)                                                                    \
    assert_string_equal(format("%o", stat_of(path).st_mode & 07777), mode)

static void set_acl(const char *path, const char *acl)
{
    if (shell("setfacl %s %s", acl, path).status)
        test_skip("the test's folder keeps no ACLs");
}

static void set_attribute(const char *path, const char *name)
{
    if (setxattr(path, name, "value", 5, 0) != 0)
        test_skip("the test's folder keeps no user attributes");
}

static void assert_warning(const json_t *transfer, const char *code, int64_t count,
                           const char *part)
{
    json_t *warning = find_by(at(transfer, "warnings"), "code", code);
    CHECK(warning && count_of(transfer, "warnings") == 1, transfer);
    CHECK(int_of(warning, "count") == count, warning);
    assert_contains(text_of(warning, "detail"), part);
}

TEST(a_project_folder_stays_shared)
{
    struct cluster g = cluster_new("a,b");
    cluster_drop_privileges(g);
    cluster_start(g);
    must("cd %s && mkdir -p tree/old tree/new/deep tree/closed && chmod 2750 tree/closed",
         g.a->data);
    must("cd %s && mkdir -m 2775 project project/old project/closed", g.b->data);
    copy(g.a, "a:data/tree", "b:data/project", "");
    assert_mode(in(g.b, "project"), "2775");
    assert_mode(in(g.b, "project/old"), "2775");
    assert_mode(in(g.b, "project/new/deep"), "2755");
    assert_mode(in(g.b, "project/closed"), "2750");

    copy(g.a, "a:data/tree", "b:data/plain", "");
    assert_mode(in(g.b, "plain/closed"), "2750");
    assert_mode(in(g.b, "plain/new"), "755");
}

TEST(a_folder_shared_by_an_acl_or_with_everyone_keeps_its_mode)
{
    struct cluster g = cluster_up("a,b");
    must("mkdir -m 700 %s %s && mkdir -m 1777 %s", in(g.a, "tree"), in(g.b, "acl"), in(g.b, "tmp"));
    set_acl(in(g.b, "acl"), "-m g:4321:rwx");
    copy(g.a, "a:data/tree", "b:data/acl", "");
    copy(g.a, "a:data/tree", "b:data/tmp", "");
    assert_mode(in(g.b, "acl"), "770");
    assert_mode(in(g.b, "tmp"), "1777");
}

TEST(the_root_of_an_export_keeps_its_mode)
{
    static const char *const modes[][2] = {{"700", "1777"}, {"777", "750"}};
    struct cluster g = cluster_up("a,b");
    write_text(in(g.a, "tree/x"), "x");
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        must("chmod %s %s && chmod 0%s %s", modes[i][0], in(g.a, "tree"), modes[i][1], g.b->data);
        copy(g.a, "a:data/tree", "b:data", "");
        assert_mode(g.b->data, modes[i][1]);
    }
}

TEST(a_file_with_an_acl_gives_nobody_more_than_before)
{
    static const char *const cases[][3] = {
        {"small", "--set u::rw,u:4321:rw,g::-,o::-", "600"},
        {"large", "--set u::rw,u:4321:rw,g::r,o::-", "640"},
        {"masked", "--set u::rw,g::rw,m::r,o::-", "640"},
        {"denied", "--set u::rw,u:4321:-,g::r,o::r", "600"},
        {"group", "--set u::rw,g:4321:-,g::r,o::r", "640"},
        {"folder", "--set u::rwx,u:4321:rwx,g::-,o::-", "700"},
    };
    struct cluster g = cluster_up("a,b,c");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_random(in(g.a, "tree/%s%s", cases[i][0], i == 5 ? "/x" : ""), i == 1 ? MIB : 10, i);
        set_acl(in(g.a, "tree/%s", cases[i][0]), cases[i][1]);
    }
    assert_warning(copy(g.a, "a:data/tree", "b:data/tree", ""), "acl_lost", 6, "ACL");
    copy(g.a, "a:data/tree", "b,c:data/tree", "'existing':'update'");
    copy(g.a, "a:data/tree", "b,c:data/relayed", "");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_mode(in(g.b, "tree/%s", cases[i][0]), cases[i][2]);
        assert_mode(in(g.c, "relayed/%s", cases[i][0]), cases[i][2]);
    }
}

TEST(update_brings_a_new_mode_and_sends_no_data)
{
    struct cluster g = cluster_new("a,b,c");
    struct faulty *fs = faulty_mount(g.b->data, (struct quirks){0});
    cluster_start(g);
    write_random(in(g.a, "tree/small"), 100, 1);
    write_random(in(g.a, "tree/large"), MIB, 2);
    copy(g.a, "a:data/tree", "b,c:data/tree", "");
    must("chmod 600 %s/* && chmod 700 %s", in(g.a, "tree"), in(g.a, "tree"));
    copy(g.a, "a:data/tree", "b:data/tree", "'existing':'update','dry_run':true");
    assert_mode(in(g.b, "tree/small"), "644");

    struct fault *reads = faulty_add(fs, (struct fault){.calls = ON_READ});
    json_t *done = copy(g.a, "a:data/tree", "b,c:data/tree", "'existing':'update'");
    CHECK(int_of(done, "bytes_sent") == 0 && reads->hits == 0, done);
    assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));
    assert_same_tree(in(g.a, "tree"), in(g.c, "tree"));
}

TEST(attributes_that_the_destination_cannot_hold_are_counted_and_named_once)
{
    struct cluster g = cluster_new("a,b");
    faulty_mount(g.b->data, (struct quirks){.no_xattrs = true});
    cluster_set(g, "lanes_per_peer", "2");
    cluster_start(g);
    for (int i = 0; i < 10; i++) {
        write_random(in(g.a, "tree/%d", i), i == 0 ? 16 * MIB : i == 1 ? MIB : 100, (uint64_t)i);
        set_attribute(in(g.a, "tree/%d", i), "user.job");
    }
    set_attribute(in(g.a, "tree"), "user.job");
    assert_warning(copy(g.a, "a:data/tree", "b:data/tree", ""), "attributes_lost", 11, "user.job");
    assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));
}

TEST(one_refused_attribute_spares_the_others_but_a_broken_disk_fails_the_file)
{
    struct cluster g = cluster_new("a,b");
    struct faulty *fs = faulty_mount(g.b->data, (struct quirks){0});
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    cluster_start(g);
    write_text(in(g.a, "x"), "content");
    set_attribute(in(g.a, "x"), "user.a");
    set_attribute(in(g.a, "x"), "user.b");
    faulty_add(fs, (struct fault){.calls = ON_SET_XATTR, .times = 1, .error = ENOSPC});
    assert_warning(copy(g.a, "a:data/x", "b:data/x", ""), "attributes_lost", 1, "user.");
    assert_true((getxattr(in(g.b, "x"), "user.a", NULL, 0) == 5) !=
                (getxattr(in(g.b, "x"), "user.b", NULL, 0) == 5));

    faulty_add(fs, (struct fault){.calls = ON_SET_XATTR, .error = EIO});
    await_failure(g.a, submit(g.a, "a:data/x", "b:data/y", ""), "io_error", "attribute");
}

TEST(a_read_only_file_that_is_left_in_place_gets_its_attributes)
{
    struct cluster g = cluster_new("a,b");
    cluster_drop_privileges(g);
    cluster_start(g);
    write_text(in(g.a, "x"), "content");
    write_text(in(g.b, "x"), "content");
    set_attribute(in(g.a, "x"), "user.a");
    must("chmod 444 %s %s", in(g.a, "x"), in(g.b, "x"));
    json_t *done = copy(g.a, "a:data/x", "b:data/x", "'existing':'checksum'");
    CHECK(!json_array_size(at(done, "warnings")), done);
    assert_int_equal(getxattr(in(g.b, "x"), "user.a", NULL, 0), 5);
    assert_mode(in(g.b, "x"), "444");
}

TEST(a_setgid_bit_that_cannot_be_kept_is_reported)
{
    struct cluster g = cluster_new("a,b");
    must("mkdir -p %s %s", in(g.a, "tree/new"), in(g.b, "project"));
    /* The kernel clears the bit at a chmod by someone outside the folder's group. */
    if (shell("chgrp 4321 %s && chmod 2775 %s", in(g.b, "project"), in(g.b, "project")).status)
        test_skip("only root can give a folder to another group");
    cluster_drop_privileges(g);
    cluster_start(g);
    assert_warning(copy(g.a, "a:data/tree", "b:data/project", ""), "mode_lost", 1, "setgid");
    assert_mode(in(g.b, "project"), "2775");
}

TEST(small_files_are_made_with_their_modes_and_changed_only_where_the_umask_cuts_those)
{
    struct cluster g = cluster_new("a,b");
    struct faulty *fs = faulty_mount(g.b->data, (struct quirks){0});
    cluster_start(g);
    must("mkdir -p %s && cd %s && for mode in 644 444 666 700; do for n in 1 2 3; do "
         "echo $n >$mode.$n && chmod $mode $mode.$n; done; done",
         in(g.a, "tree"), in(g.a, "tree"));
    struct fault *changes = faulty_add(fs, (struct fault){.calls = ON_CHMOD, .glob = "*.part"});
    copy(g.a, "a:data/tree", "b:data/tree", "");
    assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));
    assert_int_equal(changes->matched, 3); /* the tests' umask is 022 */
}

TEST(a_default_acl_that_cuts_a_mode_in_one_folder_does_not_narrow_the_copies)
{
    struct cluster g = cluster_up("a,b");
    for (const char *folder = "abcd"; *folder; folder++) {
        write_text(in(g.a, "tree/%c/x", *folder), "text");
        must("mkdir -p %s", in(g.b, "tree/%c", *folder));
    }
    if (shell("setfacl -d -m o::- %s %s", in(g.b, "tree/b"), in(g.b, "tree/c")).status)
        test_skip("the tests' folder takes no ACLs");
    copy(g.a, "a:data/tree", "b:data/tree", "");
    assert_string_equal(must("stat -c %%a %s/*/x | uniq", in(g.b, "tree")), "644\n");
}

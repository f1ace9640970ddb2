/* Uploads and downloads on storage that is coarse in time, faulty or shared by a group. */
#include "node.h"
#include "tests/faultyfs/faultyfs.h"

#include <fcntl.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <sys/xattr.h>

#define ACCESS_ACL "system.posix_acl_access"

static struct gateway *a;

static struct faulty *start_on(struct quirks quirks)
{
    a = gateway_new("a");
    struct faulty *fs = faulty_mount(a->data, quirks);
    gateway_start(a);
    return fs;
}

static struct response get_if(const char *condition, struct response earlier)
{
    assert_string_not_equal(header_of(earlier, "ETag"), "");
    const char *header = format("%s: %s", condition, header_of(earlier, "ETag"));
    return http(a, (struct call){.path = "/v1/files/data/f", .headers = {header}});
}

static void rewrite_in_place(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    assert_int_equal(write(fd, text, strlen(text)), strlen(text));
    close(fd);
}

TEST(a_rewrite_within_the_second_changes_the_etag)
{
    struct faulty *fs = start_on((struct quirks){.whole_seconds = true});
    const char *path = format("%s/f", fs->backing);
    for (int round = 0; round < 2; round++) { /* the second starts early in a second */
        rewrite_in_place(path, "one");
        struct response first = get(a, "/v1/files/data/f");
        expect(get_if("If-None-Match", first), 304);
        rewrite_in_place(path, "two");
        assert_string_equal(get_if("If-None-Match", first).body, "two");
    }
    struct response stored = upload(a, "data/f", "old", NULL);
    expect(get_if("If-Match", stored), 200);
    stored = upload(a, "data/f", "old", NULL);
    rewrite_in_place(path, "new");
    expect(upload(a, "data/f", "bad", format("If-Match: %s", header_of(stored, "ETag"))), 412);
}

TEST(a_file_that_never_rests_is_read_only_by_ranges_and_has_no_etag)
{
    struct faulty *fs = start_on((struct quirks){.whole_seconds = true});
    write_text(format("%s/f", fs->backing), "log");
    background(format("%s/writer", test_dir()), "sh -c 'while touch %s/f; do sleep 0.05; done'",
               fs->backing);
    struct response reply;
    WAIT_FOR((reply = get(a, "/v1/files/data/f")).status != 200);
    expect_problem(reply, 409, "source_changed", "try again");
    struct call range = {.path = "/v1/files/data/f", .headers = {"Range: bytes=1-"}};
    WAIT_FOR((reply = http(a, range)).status == 206 && !*header_of(reply, "ETag"));
    assert_string_equal(reply.body, "og");
}

TEST(a_cache_of_attributes_hides_no_writer)
{
    struct faulty *fs = start_on((struct quirks){.caches_attributes = true});
    write_text(format("%s/f", fs->backing), "one");
    struct response first = get(a, "/v1/files/data/f");
    rewrite_in_place(format("%s/f", fs->backing), "longer");
    expect(upload(a, "data/f", "bad", format("If-Match: %s", header_of(first, "ETag"))), 412);
    rewrite_in_place(format("%s/f", fs->backing), "longer still");
    assert_string_equal(get_if("If-None-Match", first).body, "longer still");
}

TEST(a_file_whose_size_reads_zero_is_sent_whole)
{
    static const size_t sizes[] = {0, 5, 256 * KIB, 512 * KIB, 700001};
    struct faulty *fs = start_on((struct quirks){.sizes_read_zero = true});
    const char *path = format("%s/f", fs->backing), *got = format("%s/got", test_dir());
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        write_random(path, sizes[i], i + 1);
        must("%s -f %s/v1/files/data/f > %s", curl_for(a), a->url, got);
        assert_true(same_content(path, got));
    }
    assert_string_equal(header_of(get(a, "/v1/files/data/f"), "ETag"), "");
}

TEST(procfs_is_read_too)
{
    a = gateway_new("a");
    gateway_set(a, "export", "kernel=/proc/sys/kernel:ro");
    gateway_start(a);
    assert_string_equal(get(a, "/v1/files/kernel/ostype").body, "Linux\n");
}

TEST(only_no_such_file_means_absent)
{
    struct faulty *fs = start_on((struct quirks){0});
    const char *path = format("%s/f", fs->backing);
    write_text(path, "kept");
    struct fault *stale =
        faulty_add(fs, (struct fault){.calls = ON_STAT, .glob = "/f", .error = ESTALE});
    expect_problem(upload(a, "data/f", "bad", "If-None-Match: *"), 500, "io_error", "Stale");
    expect_problem(get(a, "/v1/files/data/f"), 500, "io_error", "Stale");
    stale->lifted = true;
    assert_string_equal(read_text(path), "kept");
}

TEST(a_file_that_appears_at_the_last_moment_is_not_replaced)
{
    struct faulty *fs = start_on((struct quirks){.no_rename_flags = true});
    struct fault *hang =
        faulty_add(fs, (struct fault){.calls = ON_LINK | ON_RENAME, .hangs = true});
    const char *log = format("%s/curl.log", test_dir());
    pid_t curl = background(log, "%s -X PUT -d bad -H 'If-None-Match: *' %s/v1/files/data/f",
                            curl_for(a), a->url);
    WAIT_FOR(hang->waiting);
    write_text(format("%s/f", fs->backing), "kept");
    hang->lifted = true;
    wait_exit(curl);
    assert_contains(read_text(log), "precondition_failed");
    assert_string_equal(must("cd %s && ls -A && cat f", fs->backing), "f\nkept");
}

TEST(an_upload_whose_write_or_sync_fails_leaves_the_old_file)
{
    static const unsigned calls[] = {ON_WRITE, ON_SYNC};
    struct faulty *fs = start_on((struct quirks){0});
    write_text(format("%s/f", fs->backing), "kept");
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        faulty_add(fs, (struct fault){.calls = calls[i], .times = 1, .error = EIO});
        expect_problem(upload(a, "data/f", "bad", NULL), 500, "io_error", "Input/output");
        assert_string_equal(must("cd %s && ls -A && cat f", fs->backing), "f\nkept");
    }
}

/* The owner and one named user may do all; the group and others have `rest`. */
static void set_acl(const char *path, const char *name, uint16_t mask, uint16_t rest)
{
    struct {
        struct posix_acl_xattr_header head;
        struct posix_acl_xattr_entry entries[5];
    } acl = {{POSIX_ACL_XATTR_VERSION},
             {{ACL_USER_OBJ, 7, 0},
              {ACL_USER, 7, getuid()},
              {ACL_GROUP_OBJ, rest, 0},
              {ACL_MASK, mask, 0},
              {ACL_OTHER, rest, 0}}};
    if (setxattr(path, name, &acl, sizeof acl, 0) != 0)
        test_skip("this file system has no ACLs");
}

static bool has_acl(const char *path)
{
    return getxattr(path, ACCESS_ACL, NULL, 0) > 0;
}

static unsigned mode_of(const char *path)
{
    return stat_of(in(a, "%s", path)).st_mode & ALLPERMS;
}

TEST(an_upload_keeps_to_the_acls_that_it_finds)
{
    a = gateway_new("a");
    write_text(in(a, "listed"), "old");
    write_text(in(a, "project/plain"), "old");
    assert_int_equal(chmod(in(a, "project/plain"), 0640), 0);
    set_acl(in(a, "listed"), ACCESS_ACL, 6, 0);
    set_acl(in(a, "project"), "system.posix_acl_default", 7, 0);
    gateway_start(a);

    expect(upload(a, "data/listed", "new", NULL), 200);
    assert_true(has_acl(in(a, "listed"))); /* without it, the mask would be the group's bits */
    assert_int_equal(mode_of("listed"), 0760);
    expect(upload(a, "data/project/plain", "new", NULL), 200);
    assert_false(has_acl(in(a, "project/plain")));
    assert_int_equal(mode_of("project/plain"), 0640);
    expect(upload(a, "data/project/made/new", "new", NULL), 201);
    assert_int_equal(mode_of("project/made/new"), 0660);
    assert_int_equal(mode_of("project/made"), 0770);
}

TEST(an_upload_keeps_groups_and_gives_no_other_group_their_access)
{
    enum {
        OURS = 4001,
        FOREIGN = 4002
    };
    a = gateway_new("a");
    must("cd %s && mkdir project && touch ours foreign && chmod 660 ours && chmod 664 foreign",
         a->data);
    if (geteuid() || chown(in(a, "ours"), 0, OURS) != 0)
        test_skip("giving files to other groups needs root");
    must("cd %s && chgrp %d foreign project && chmod 2775 project", a->data, FOREIGN);
    a->prefix = format("setpriv --groups %d --bounding-set -all --inh-caps -all", OURS);
    mode_t usual = umask(002);
    gateway_start(a);
    umask(usual);

    expect(upload(a, "data/ours", "new", NULL), 200);
    assert_int_equal(stat_of(in(a, "ours")).st_gid, OURS);
    assert_int_equal(mode_of("ours"), 0660);
    expect(upload(a, "data/foreign", "new", NULL), 200);
    assert_int_equal(mode_of("foreign"), 0644);
    expect(upload(a, "data/project/made/new", "new", NULL), 201);
    assert_int_equal(stat_of(in(a, "project/made/new")).st_gid, FOREIGN);
    assert_int_equal(mode_of("project/made/new"), 0664);
    assert_int_equal(mode_of("project/made"), 02775);
}

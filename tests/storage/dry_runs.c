/* A dry run reports what the real run would. */
#include "tests/copying/copying.h"

#include <sys/mount.h>

static void start(struct cluster g)
{
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    cluster_drop_privileges(g);
    cluster_start(g);
}

/* Both fail with that error for as many files, and the dry run changes nothing. */
static void assert_foreseen(struct cluster g, const char *source, const char *destination,
                            const char *existing, const char *code)
{
    const char *look = format("find %s -printf '%%p %%m %%C@\\n'", g.b->data);
    const char *before = shell("%s", look).text, *options = format("'existing':'%s'", existing);
    json_t *dry = await_failure(
        g.a, submit(g.a, source, destination, format("%s,'dry_run':true", options)), code, "");
    assert_string_equal(shell("%s", look).text, before);
    json_t *real = await_failure(g.a, submit(g.a, source, destination, options), code, "");
    assert_int_equal(int_of(dry, "files_failed"), int_of(real, "files_failed"));
}

TEST(a_folder_that_would_land_on_a_file)
{
    struct cluster g = cluster_new("a,b");
    start(g);
    write_text(in(g.a, "tree/sub/x"), "x");
    write_text(in(g.a, "tree/fine"), "x");
    write_text(in(g.b, "tree/sub"), "a file");
    assert_foreseen(g, "a:data/tree", "b:data/tree", "replace", "wrong_file_type");
    must("mkdir %s", in(g.a, "empty"));
    write_text(in(g.b, "holder/empty"), "a file");
    assert_foreseen(g, "a:data", "b:data/holder", "keep", "wrong_file_type");
}

TEST(a_folder_that_a_link_leads_into_the_copy)
{
    struct cluster g = cluster_new("a,b");
    start(g);
    write_text(in(g.a, "tree/latest/x"), "x");
    must("mkdir -p %s && ln -s v1 %s", in(g.b, "tree/v1"), in(g.b, "tree/latest"));
    assert_foreseen(g, "a:data/tree", "b:data/tree", "replace", "conflict");
}

TEST(a_destination_that_cannot_be_written)
{
    struct cluster g = cluster_new("a,b");
    start(g);
    write_text(in(g.a, "tree/sub/x"), "new");
    write_text(in(g.b, "locked/x"), "old");
    must("chmod 555 %s", in(g.b, "locked"));
    assert_foreseen(g, "a:data/tree", "b:data/locked/new/tree", "replace", "permission_denied");
    assert_foreseen(g, "a:data/tree/sub/x", "b:data/locked/x", "replace", "permission_denied");
    assert_foreseen(g, "a:data/tree/sub/x", "b:data/locked/x", "checksum", "permission_denied");
    /* A folder of the copy itself is opened for as long as the copy takes. */
    copy(g.a, "a:data/tree/sub", "b:data/locked", "'dry_run':true");
    copy(g.a, "a:data/tree/sub", "b:data/locked", "");
}

TEST(a_read_only_file_system)
{
    struct cluster g = cluster_new("a,b");
    mount_tmpfs(in(g.b, "tree/sub"), "");
    assert_int_equal(mount(NULL, in(g.b, "tree/sub"), NULL, MS_REMOUNT | MS_RDONLY, NULL), 0);
    start(g);
    write_text(in(g.a, "tree/sub/x"), "x");
    await_failure(g.a, submit(g.a, "a:data/tree", "b:data/tree", "'dry_run':true"),
                  "permission_denied", "Read-only");
}

TEST(a_source_that_cannot_be_read)
{
    struct cluster g = cluster_new("a,b");
    start(g);
    write_text(in(g.a, "tree/secret"), "x");
    must("chmod 0 %s", in(g.a, "tree/secret"));
    assert_foreseen(g, "a:data/tree", "b:data/tree", "replace", "permission_denied");
}

TEST(a_destination_that_is_too_small)
{
    struct cluster g = cluster_new("a,b");
    mount_tmpfs(g.b->data, "size=1m,nr_inodes=100");
    start(g);
    write_random(in(g.a, "large"), 2 * MIB, 1);
    assert_foreseen(g, "a:data/large", "b:data/large", "replace", "no_space");
    make_small_files(in(g.a, "heavy"), 40, 32 * KIB);
    make_small_files(in(g.a, "many"), 120, 1);
    await_failure(g.a, submit(g.a, "a:data/heavy", "b:data/x", "'dry_run':true"), "no_space",
                  "bytes");
    await_failure(g.a, submit(g.a, "a:data/many", "b:data/x", "'dry_run':true"), "no_space",
                  "inode");

    /* Holes need no room, and a file that is replaced gives its own back. */
    make_small_files(in(g.a, "fits"), 24, 32 * KIB);
    must("truncate -s 1G %s", in(g.a, "fits/sparse"));
    copy(g.a, "a:data/fits", "b:data/fits", "");
    copy(g.a, "a:data/fits", "b:data/fits", "'dry_run':true");
}

/* An export whose file system is unmounted is refused, never filled. */
#include "node.h"

#include <sys/mount.h>

#define UNMOUNTED "was a mount point, and is not mounted now"

static struct gateway *a;

/* Its probes are too seldom to be what refuses a request. */
static void prepare(void)
{
    a = gateway_new("a");
    gateway_set(a, "export_timeout", "1h");
    gateway_allow(a, UNMOUNTED);
}

static void unmount(const char *folder)
{
    assert_int_equal(umount2(folder, MNT_DETACH), 0);
}

static void mount_again(const char *folder)
{
    assert_int_equal(mount("tmpfs", folder, "tmpfs", 0, ""), 0);
}

static void assert_refused(void)
{
    expect_problem(upload(a, "data/f", "x", NULL), 503, "export_not_mounted", UNMOUNTED);
    expect_problem(get(a, "/v1/files/data/f"), 503, "export_not_mounted", "the export 'data' on a");
    expect_problem(get(a, "/v1/files/data?list"), 503, "export_not_mounted", UNMOUNTED);
    assert_string_equal(text_of(await_finding(a, "export_not_mounted", a->data), "severity"),
                        "critical");
    assert_check(a, "exports", "failed", UNMOUNTED);
    assert_string_equal(must("ls -A '%s'", a->data), "");
}

TEST(it_is_refused_at_once_and_over_a_restart_until_it_is_back)
{
    prepare();
    mount_tmpfs(a->data, "");
    gateway_start(a);
    expect(upload(a, "data/f", "x", NULL), 201);
    unmount(a->data);
    assert_refused();
    gateway_stop(a);
    gateway_start(a);
    assert_refused();
    expect(reload(a), 200);
    assert_refused();
    mount_again(a->data);
    expect(upload(a, "data/f", "x", NULL), 201);
    assert_null(finding(a, "export_not_mounted"));
}

TEST(no_transfer_reads_or_fills_the_folder_that_it_covered)
{
    struct cluster g = cluster_new("a,b,c");
    mount_tmpfs(g.b->data, "");
    cluster_set(g, "export_timeout", "1h");
    cluster_set(g, "peer_timeout", "1");
    gateways_allow(UNMOUNTED);
    gateway_allow(g.a, WARN_TRANSFER_FAILED);
    cluster_start(g);
    write_text(in(g.a, "x"), "content");
    copy(g.a, "a:data/x", "b:data/x", "");
    unmount(g.b->data);
    json_t *broadcast = submit(g.a, "a:data/x", "b,c:data/x", "");
    await_failure(g.a, broadcast, "export_not_mounted", UNMOUNTED);
    assert_same_file(in(g.a, "x"), in(g.c, "x"));
    expect_problem(post_transfer(g.a, "a:data/x", "b:data/x", ""), 503, "export_not_mounted",
                   UNMOUNTED);
    expect_problem(post_transfer(g.a, "b:data", "a:data/y", ""), 503, "export_not_mounted",
                   UNMOUNTED);
    assert_string_equal(must("ls -A %s", g.b->data), "");
    mount_again(g.b->data);
    await_end(g.a, retry(g.a, broadcast), "succeeded");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
}

TEST(an_operator_can_say_that_it_is_no_longer_a_mount_point)
{
    prepare();
    mount_tmpfs(a->data, "");
    gateway_start(a);
    unmount(a->data);
    assert_refused();
    must("sed -i '\\|^%s$|d' %s/mounts", a->data, a->state);
    expect(reload(a), 200);
    assert_null(finding(a, "export_not_mounted"));
    expect(upload(a, "data/f", "x", NULL), 201);
}

TEST(a_mount_that_comes_later_is_noticed_without_a_request)
{
    prepare();
    mount_tmpfs(format("%s/other", test_dir()), ""); /* so that the gateway shares our mounts */
    a->data = format("%s/with space", a->dir);
    must("mkdir '%s'", a->data);
    gateway_unset(a, "export");
    gateway_set(a, "export", "data=%s", a->data);
    gateway_set(a, "export_timeout", "2");
    gateway_start(a);
    mount_again(a->data);
    WAIT_FOR(strstr(read_text(format("%s/mounts", a->state)), a->data));
    unmount(a->data);
    await_finding(a, "export_not_mounted", "'data'");
    assert_refused();
}

TEST(a_folder_below_the_mount_point_is_refused_too)
{
    prepare();
    const char *top = format("%s/scratch", a->dir);
    must("mkdir -p %s/covered", top);
    mount_tmpfs(top, "");
    must("mkdir %1$s/covered %1$s/absent", top);
    gateway_set(a, "export", "covered=%s/covered", top);
    gateway_set(a, "export", "absent=%s/absent", top);
    gateway_start(a);
    unmount(top);
    gateway_stop(a);
    gateway_start(a);
    expect_problem(upload(a, "covered/f", "x", NULL), 503, "export_not_mounted", UNMOUNTED);
    expect_problem(upload(a, "absent/f", "x", NULL), 503, "export_not_mounted", UNMOUNTED);
    mount_again(top);
    must("mkdir %s/absent", top);
    expect(upload(a, "absent/f", "x", NULL), 201);
}

TEST(a_bind_mount_counts_unless_it_binds_a_folder_onto_itself)
{
    prepare();
    const char *other = format("%s/other", a->dir);
    mount_tmpfs(format("%s/unused", test_dir()), "");
    must("mkdir %s", other);
    assert_int_equal(mount(a->data, a->data, NULL, MS_BIND, NULL), 0);
    gateway_start(a);
    unmount(a->data);
    expect(get(a, "/v1/files/data"), 200);
    assert_int_equal(mount(other, a->data, NULL, MS_BIND, NULL), 0);
    expect(get(a, "/v1/files/data"), 200);
    unmount(a->data);
    assert_refused();
}

TEST(an_export_whose_folder_is_removed_is_a_finding)
{
    prepare();
    gateway_allow(a, "data*: cannot use");
    gateway_start(a);
    assert_int_equal(rmdir(a->data), 0);
    assert_check(a, "exports", "failed", "No such file");
    await_finding(a, "export_unusable", "'data'");
    expect_problem(reload(a), 422, "bad_settings", "cannot use");
    must("mkdir %s", a->data);
    assert_check(a, "exports", "ok", "'data' can be written");
}

TEST(the_doctor_finds_an_export_that_cannot_be_written)
{
    struct cluster cluster = cluster_new("a");
    a = cluster.a;
    mount_tmpfs(a->data, "mode=755");
    cluster_drop_privileges(cluster);
    gateway_set(a, "export", "frozen=%s:ro", a->data);
    cluster_start(cluster);
    assert_check(a, "exports", "ok", "'data' can be written; 'frozen' answers");
    assert_int_equal(chmod(a->data, 0555), 0);
    assert_check(a, "exports", "warning", "export 'data': Permission denied");
    assert_int_equal(chmod(a->data, 0755), 0);
    assert_int_equal(mount(NULL, a->data, NULL, MS_REMOUNT | MS_RDONLY, ""), 0);
    assert_check(a, "exports", "failed", "export 'data': Read-only file system");
    assert_lacks(get(a, "/v1/doctor").body, "frozen");
}

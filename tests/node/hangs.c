/* An export that hangs costs only its own work. */
#include "node.h"
#include "tests/faultyfs/faultyfs.h"

#define HANGS "the export 'far' on a hangs"

static struct gateway *a;
static struct faulty *fs;

/* Gives a the export "far", on a faulty file system, beside "data". */
static void prepare(const char *timeout)
{
    a = gateway_new("a");
    const char *far = format("%s/far", a->dir);
    must("mkdir %s", far);
    fs = faulty_mount(far, (struct quirks){0});
    gateway_set(a, "export", "far=%s", far);
    gateway_set(a, "export_timeout", "%s", timeout);
    gateway_allow(a, HANGS);
    write_text(format("%s/f", fs->backing), "far");
    write_text(in(a, "f"), "near");
}

static pid_t start_curl(const char *options, const char *path)
{
    return background(format("%s/curl.log", test_dir()), "%s %s '%s/v1/files/%s'", curl_for(a),
                      options, a->url, path);
}

static char *curl_log(void)
{
    return read_text(format("%s/curl.log", test_dir()));
}

static void assert_data_works(void)
{
    assert_string_equal(get(a, "/v1/files/data/f").body, "near");
    expect(get(a, "/v1/files/data"), 200);
    expect(upload(a, "data/f", "near", "If-Match: *"), 200);
    WAIT_FOR(get(a, "/readyz").status == 200);
}

static void await_recovery(void)
{
    WAIT_FOR(!finding(a, "export_hung"));
    assert_string_equal(get(a, "/v1/files/far/f").body, "far");
}

TEST(stuck_requests_take_no_thread_from_another_export_and_do_not_hold_up_a_stop)
{
    prepare("1h");
    gateway_allow(a, "stopping without waiting for the export 'far'");
    gateway_start(a);
    struct fault *renames = faulty_add(fs, (struct fault){.calls = ON_RENAME, .hangs = true});
    struct fault *reads = faulty_add(fs, (struct fault){.calls = ON_READ, .hangs = true});
    /* The kernel locks a folder for a rename, so that gets one of its own. */
    must("cd %s && mkdir d up && touch up/f && for n in $(seq 40); do echo $n > d/$n; done",
         fs->backing);
    start_curl("-X PUT -d new -H 'If-Match: *'", "far/up/f");
    WAIT_FOR(renames->waiting == 1);
    assert_data_works();
    start_curl("--parallel --parallel-immediate", "far/d/[1-40]");
    WAIT_FOR(renames->waiting + reads->waiting >= 8);
    assert_data_works();
    gateway_stop(a);
    WAIT_FOR(strstr(curl_log(), "the gateway is stopping"));
}

TEST(requests_time_out_and_are_then_refused_until_the_export_answers)
{
    prepare("1");
    gateway_start(a);
    struct fault *hang = faulty_hang(fs);
    expect_problem(get(a, "/v1/files/far/f"), 503, "unavailable", HANGS);
    await_finding(a, "export_hung", HANGS);
    WAIT_FOR(!strcmp(text_of(finding(a, "export_hung"), "severity"), "critical"));
    int calls = hang->hits;
    expect_problem(get(a, "/v1/files/far?list"), 503, "unavailable", HANGS);
    expect_problem(upload(a, "far/new", "x", NULL), 503, "unavailable", HANGS);
    assert_int_equal(hang->hits, calls);
    assert_data_works();
    hang->lifted = true;
    await_recovery();
    assert_false(exists(format("%s/new", fs->backing)));
}

TEST(a_hang_is_named_though_no_request_waits_for_it)
{
    prepare("1");
    gateway_start(a);
    struct fault *hang = faulty_hang(fs);
    assert_string_equal(text_of(await_finding(a, "export_hung", HANGS), "evidence.export"), "far");
    assert_check(a, "exports", "failed", HANGS);
    assert_contains(psmgate(2, a, "check --timeout 30").out, "export  far  on a hangs");
    assert_contains(get(a, "/metrics").body, "psmgate_health_findings{code=\"export_hung\"} 1");
    hang->lifted = true;
    await_recovery();
}

TEST(one_stuck_file_fails_alone_and_an_upload_that_was_given_up_never_appears)
{
    prepare("1");
    gateway_start(a);
    write_random(format("%s/big", fs->backing), 4 * MIB, 1);
    struct fault *reads = faulty_add(
        fs, (struct fault){.calls = ON_READ, .glob = "/big", .from = 2 * MIB, .hangs = true});
    struct fault *syncs =
        faulty_add(fs, (struct fault){.calls = ON_SYNC, .glob = "*.part", .hangs = true});
    pid_t download = start_curl("-o /dev/null", "far/big");
    expect_problem(upload(a, "far/f", "late", NULL), 503, "unavailable", HANGS);
    assert_int_not_equal(wait_exit(download), 0);
    await_finding(a, "export_hung", HANGS);
    WAIT_FOR(!strcmp(get(a, "/v1/files/far/f").body, "far"));
    reads->lifted = syncs->lifted = true;
    await_recovery();
    WAIT_FOR(!strcmp(must("ls -A %s", fs->backing), "big\nf\n"));
}

TEST(a_write_that_hangs_in_mid_upload_ends_it)
{
    prepare("1");
    gateway_start(a);
    const char *sent = format("%s/sent", test_dir());
    write_random(sent, 2 * MIB, 1);
    struct fault *writes =
        faulty_add(fs, (struct fault){.calls = ON_WRITE, .from = MIB, .hangs = true});
    wait_exit(start_curl(format("-T %s", sent), "far/new"));
    assert_contains(curl_log(), HANGS);
    writes->lifted = true;
    WAIT_FOR(!strcmp(must("ls -A %s", fs->backing), "f\n"));
}

TEST(a_start_and_a_reload_do_not_wait_for_it)
{
    prepare("1");
    struct fault *hang = faulty_hang(fs);
    gateway_start(a);
    expect_problem(get(a, "/v1/files/far/f"), 503, "unavailable", HANGS);
    expect(reload(a), 200);
    assert_data_works();
    hang->lifted = true;
    await_recovery();
}

/* The clients are answered before the last wait for the threads, which then wake. */
TEST(work_that_wakes_while_the_gateway_stops_does_no_harm)
{
    prepare("1h");
    gateway_allow(a, "stopping without waiting for the export 'far'");
    gateway_start(a);
    struct fault *hang =
        faulty_add(fs, (struct fault){.calls = ON_READ | ON_LIST | ON_WRITE, .hangs = true});
    must("mkdir %s/d", fs->backing); /* the kernel locks a folder while it is listed */
    pid_t clients[] = {start_curl("", "far/f"), start_curl("", "far/d"),
                       start_curl("-X PUT -d new", "far/new")};
    WAIT_FOR(hang->waiting == COUNT_OF(clients));
    kill(a->pid, SIGTERM);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        wait_exit(clients[i]);
    hang->lifted = true;
    gateway_stop(a);
    assert_false(exists(format("%s/new", fs->backing)));
}

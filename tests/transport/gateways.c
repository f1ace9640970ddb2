/* Transports under real gateways: the demo, and psm2/hfi as far as it goes without an adapter. */
#include "tests/transport/ends.h"

static char *demo_command(void)
{
    return format("env BUILD=%s KEEP=%s/demo HOST=%s PORT=17100 MIB=8 no_proxy='*' %s/scripts/demo",
                  BUILD_DIR, test_dir(), test_host(), SOURCE_DIR);
}

TEST(the_demo_copies_a_file_once)
{
    char *text = must("%s --once", demo_command());
    assert_contains(text, "state      succeeded");
    assert_contains(text, "transport  psm2/shm");
    assert_contains(text, " MB/s");
    assert_true(same_content(format("%s/demo/a/data/sample", test_dir()),
                             format("%s/demo/b/data/sample", test_dir())));
    assert_int_equal(shell("%s --twice", demo_command()).status, 2);
}

TEST(the_commands_that_the_demo_prints_work)
{
    const char *log = format("%s/output", test_dir());
    pid_t demo = background(log, "%s", demo_command());
    WAIT_FOR(exists(format("%s/demo/urls", test_dir())) || !process_alive(demo));
    assert_contains(read_text(log), format("The dashboard: http://%s:17100/#token=", test_host()));
    char *text = must("sed -n '/AUTH=/,$s/^  //p' %s | no_proxy='*' bash -eo pipefail", log);
    assert_lacks(text, "\"detail\"");
    assert_contains(text, "hello\n");
    assert_contains(text, "latency_us");
    assert_contains(text, "\"simulated\": true");
    kill(demo, SIGTERM);
    assert_int_equal(wait_exit(demo), 0);
}

static struct gateway *with_two_units(const char *name, int number)
{
    struct gateway *gateway = gateway_new(name);
    must("cd %s && %s/scripts/sample-sysfs make sys %d 2 && mkdir dev && touch dev/hfi1_0 "
         "dev/hfi1_1",
         gateway->dir, SOURCE_DIR, number);
    gateway_set(gateway, "sysfs_root", "%s/sys", gateway->dir);
    gateway_set(gateway, "dev_root", "%s/dev", gateway->dir);
    gateway_set(gateway, "transports", "psm2/hfi");
    gateway_env(gateway, "HFI_SYSFS_PATH", "/");
    gateway_env(gateway, "LD_PRELOAD", SHIM);
    gateway_env(gateway, "ASAN_OPTIONS", "verify_asan_link_order=0");
    gateway_env(gateway, "SHIM_LOG", "%s/shim.log", gateway->dir);
    return gateway;
}

static json_t *copy_large_file(struct gateway *a, struct gateway *b)
{
    gateway_link(a, b);
    gateway_start(a);
    gateway_start(b);
    write_random(format("%s/x", a->data), 32 << 20, 1);
    json_t *done = expect(send_json(a, "POST", "/v1/transfers?wait=60",
                                    "{'source':'a:data/x','destination':'b:data/x'}"),
                          200);
    assert_string_equal(text_of(done, "state"), "succeeded");
    assert_string_equal(text_of(done, "transport"), "psm2/hfi");
    assert_true(same_content(format("%s/x", a->data), format("%s/x", b->data)));
    return done;
}

TEST(hfi_has_a_lane_on_each_active_unit)
{
    struct gateway *a = with_two_units("a", 1), *b = with_two_units("b", 2);
    gateway_set(a, "hfi_sl", "4");
    assert_int_equal(int_of(copy_large_file(a, b), "lanes"), 2);
    assert_contains(read_text(format("%s/shim.log", a->dir)), "open unit=0 port=0 sl=4 pkey=8001");
    assert_contains(read_text(format("%s/shim.log", a->dir)), "open unit=1 port=0 sl=4 pkey=8001");
}

TEST(hfi_keeps_to_the_unit_that_its_variable_names)
{
    struct gateway *a = with_two_units("a", 1), *b = with_two_units("b", 2);
    gateway_env(a, "HFI_UNIT", "1");
    assert_int_equal(int_of(copy_large_file(a, b), "lanes"), 1);
    assert_int_equal(int_of(expect(get(a, "/v1/endpoints"), 200), "endpoints.0.unit"), 1);
    assert_lacks(read_text(format("%s/shim.log", a->dir)), "open unit=0");
}

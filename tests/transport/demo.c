/* scripts/demo, and the commands that it prints. */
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
    assert_contains(text, "transport  psm2/hfi");
    assert_contains(text, "The adapters are software");
    assert_contains(text, "a  LID 4, 1 of 16 contexts in use, sent 8 MiB");
    assert_contains(text, "c  LID 12, 0 of 16 contexts in use, sent 0 MiB");
    assert_contains(text, " MB/s");
    assert_true(same_content(format("%s/demo/a/data/sample", test_dir()),
                             format("%s/demo/b/data/sample", test_dir())));
    assert_int_equal(shell("%s --twice", demo_command()).status, 2);
}

TEST(with_hfi_0_the_demo_uses_shared_memory)
{
    char *text = must("HFI=0 %s --once", demo_command());
    assert_contains(text, "transport  psm2/shm");
    assert_lacks(text, "adapters are software");
    assert_contains(shell("HFI=no %s", demo_command()).text, "HFI is 0 or 1");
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

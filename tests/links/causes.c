/* Why a lane cannot open reaches the error and the log. What can never work is not waited for. */
#include "links.h"

static struct cluster pair(void)
{
    struct cluster g = cluster_on_adapter("a,b", 1);
    write_random(in(g.a, "x"), MIB, 1);
    return g;
}

static void fail_at_once(struct cluster g, const char *cause)
{
    gateways_allow(cause);
    cluster_start(g);
    json_t *failed =
        await_failure(g.a, submit(g.a, "a:data/x", "b:data/x", ""), "no_transport", cause);
    assert_int_equal(int_of(failed, "attempts"), 1);
    expect_problem(probe(g.b, "a", "latency"), 503, "no_transport", cause);
}

TEST(a_low_limit_on_locked_memory_is_named_with_the_words_of_libpsm2)
{
    struct cluster g = pair();
    g.b->prefix = geteuid() ? "prlimit --memlock=65536"
                            : "prlimit --memlock=65536 setpriv --bounding-set=-ipc_lock "
                              "--inh-caps=-ipc_lock";
    gateway_set(g.b, "log_format", "json");
    fail_at_once(g, "memlock");
    expect_problem(probe(g.a, "b", "latency"), 503, "no_transport", "64 KiB");
    expect_problem(probe(g.a, "b", "latency"), 503, "no_transport", "mmap of");
    assert_contains(gateway_log(g.b), "communicating with the driver");
    assert_string_equal(shell("grep -v '^{' %s", g.b->log).text, "");
}

TEST(a_pkey_that_the_port_lacks_is_named)
{
    struct cluster g = pair();
    gateway_set(g.b, "pkey", "0x8765");
    fail_at_once(g, "pkey 0x8765");
}

TEST(a_service_level_that_cannot_work_is_named_and_leads_to_a_fall_back)
{
    struct cluster g = pair();
    gateway_set(g.a, "hfi_sl", "20");
    cluster_set(g, "transports", "psm2");
    gateways_allow("hfi_sl");
    cluster_start(g);
    await_failure(g.a, submit(g.a, "a:data/x", "b:data/x", "'allow_fallback':false"),
                  "no_transport", "hfi_sl");
    json_t *done = copy(g.a, "a:data/x", "b:data/x", "");
    assert_went_by(done, "psm2/shm");
    assert_contains(text_of(done, "fallback"), "hfi_sl");
}

/* Copies over psm2/hfi, with the real libpsm2 on the software adapter. */
#include "tests/copying/adapter.h"

TEST(a_file_crosses_the_adapter_and_the_gateway_says_simulated)
{
    struct cluster g = cluster_on_adapter("a,b", 1);
    cluster_start(g);
    write_random(in(g.a, "x"), 8 * MIB + 1, 1);
    assert_string_equal(text_of(copy(g.a, "a:data/x", "b:data/x", ""), "transport"), "psm2/hfi");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
    WAIT_FOR(adapter_count(g.a, 0, "port_xmit_data") * 4 > 8 * MIB);
    WAIT_FOR(adapter_count(g.b, 0, "expected_bytes") >= 8 * MIB);
    WAIT_FOR(int_of(expect(get(g.a, "/v1/units/hfi1_0"), 200), "contexts.free") == 15);
    assert_true(json_is_true(at(expect(get(g.a, "/v1/node"), 200), "simulated")));
}

TEST(a_chunk_is_one_sdma_request_into_a_buffer_whose_tids_stay_cached)
{
    struct cluster g = cluster_on_adapter("a,b", 1);
    cluster_start(g);
    write_random(in(g.a, "x"), 48 * MIB, 1);
    copy(g.a, "a:data/x", "b:data/x", "");
    WAIT_FOR(adapter_count(g.b, 0, "expected_bytes") >= 48 * MIB);
    WAIT_FOR(adapter_count(g.a, 0, "sdma_requests") >= 96);
    /* A busy machine can cause a resend. */
    assert_in_range(adapter_count(g.a, 0, "sdma_requests"), 96, 2 * 96);
    assert_in_range(adapter_count(g.b, 0, "tid_updates"), 1, 2 * 33);
    assert_int_equal(adapter_count(g.b, 0, "tid_frees"), 0);
}

TEST(what_libpsm2_prints_as_it_aborts_reaches_the_error_and_the_log)
{
    struct cluster g = cluster_on_adapter("a,b", 1);
    g.a->prefix = geteuid() ? "prlimit --memlock=65536"
                            : "prlimit --memlock=65536 setpriv --bounding-set=-ipc_lock "
                              "--inh-caps=-ipc_lock";
    gateway_set(g.a, "log_format", "json");
    gateways_allow("memlock");
    cluster_start(g);
    const char *problem = probe(g.a, "b", "latency").body;
    assert_contains(problem, "the memlock limit of 64 KiB is too low");
    assert_contains(problem, "mmap of");
    assert_contains(gateway_log(g.a), "communicating with the driver");
    assert_string_equal(shell("grep -v '^{' %s", g.a->log).text, "");
}

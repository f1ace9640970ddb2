/* What two gateways agree on when they set up a lane, and how they say that they cannot. */
#include "tests/copying/copying.h"

static void assert_refused(struct cluster g, long status, const char *code, const char *part)
{
    gateway_allow(g.a, format(WARN_TRANSFER_FAILED "*%s", part));
    cluster_start(g);
    write_text(in(g.a, "x"), "x");
    expect_problem(probe(g.b, "a", "latency"), status, code, part);
    await_failure(g.a, submit(g.a, "a:data/x", "b:data/x", ""), code, part);
    assert_false(exists(in(g.b, "x")));
    WAIT_FOR(!count_of(endpoints_of(g.a), "") && !count_of(endpoints_of(g.b), ""));
}

static void assert_mismatch(const char *key, const char *one, const char *other)
{
    struct cluster g = cluster_new("a,b");
    gateway_set(g.a, key, "%s", one);
    gateway_set(g.b, key, "%s", other);
    assert_refused(g, 502, "peer_mismatch", key);
}

TEST(different_uuids)
{
    assert_mismatch("uuid", "11111111-2222-3333-4444-555555555555",
                    "11111111-2222-3333-4444-555555555556");
}

TEST(different_tag_layouts)
{
    assert_mismatch("tag_layout", "tag60", "tag64");
}

TEST(different_copy_modes)
{
    assert_mismatch("copy_mode", "cma-put", "none");
}

TEST(different_tagged_rma)
{
    assert_mismatch("tagged_rma", "yes", "no");
}

TEST(different_users)
{
    struct cluster g = cluster_new("a,b");
    g.b->prefix = "unshare --map-user=4242";
    if (shell("%s true", g.b->prefix).status)
        test_skip("this user cannot make namespaces");
    assert_refused(g, 502, "peer_mismatch", "identity");
}

TEST(a_uuid_is_the_same_in_either_letter_case)
{
    struct cluster g = cluster_new("a,b");
    gateway_set(g.a, "uuid", "abcdef01-2222-3333-4444-555555555555");
    gateway_env(g.b, "FI_PSM2_UUID", "ABCDEF01-2222-3333-4444-555555555555");
    cluster_start(g);
    expect(probe(g.a, "b", "latency"), 200);
}

TEST(no_transport_in_common)
{
    struct cluster g = cluster_new("a,b");
    gateway_set(g.b, "transports", "^psm2");
    assert_refused(g, 503, "no_transport", "transports");
}

TEST(with_transports_none_no_worker_starts)
{
    struct cluster g = cluster_new("a,b");
    gateway_set(g.a, "transports", "none");
    assert_refused(g, 503, "no_transport", "transports");
    json_t *entry = transport_entry(g.a, "psm2/shm");
    CHECK(json_is_false(at(entry, "available")), entry);
    assert_contains(text_of(entry, "reason"), "transports");
    assert_int_equal(child_count(g.a), 0);
}

TEST(transports_are_listed_by_preference_and_the_best_common_one_is_used)
{
    static const char *const order[] = {"psm2/hfi", "psm2/shm", "ofi/verbs", "ofi"};
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "transports", "");
    cluster_set(g, "sysfs_root", test_dir());
    cluster_start(g);
    json_t *list = at(expect(get(g.a, "/v1/transports"), 200), "transports");
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        json_t *entry = json_array_get(list, i);
        assert_string_equal(text_of(entry, "name"), order[i]);
        CHECK(has_state(entry, i % 2 ? "available" : "unavailable"), entry);
    }
    assert_contains(text_of(list, "0.reason"), "hfi1");
    assert_contains(text_of(list, "1.library"), "psm2");
    write_text(in(g.a, "x"), "x");
    json_t *done = copy(g.a, "a:data/x", "b:data/x", "'allow_fallback':false");
    assert_string_equal(text_of(done, "transport"), "psm2/shm");
    CHECK(json_is_null(at(done, "fallback")), done);
}

TEST(a_missing_module_leads_to_a_fall_back_that_is_shown_and_can_be_forbidden)
{
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "transports", "psm2/shm,ofi");
    must("cd %s && mkdir modules && ln -s %s/lib/psmgate/psmgate-ofi.so modules", g.b->dir,
         BUILD_DIR);
    gateway_set(g.b, "transport_path", "%s/modules", g.b->dir);
    gateways_allow("falls back to ofi");
    gateways_allow(WARN_TRANSFER_FAILED "*allow_fallback");
    cluster_start(g);
    assert_contains(text_of(transport_entry(g.b, "psm2/shm"), "reason"), "transport_path");
    write_random(in(g.a, "x"), MIB, 1);
    json_t *strict = submit(g.a, "a:data/x", "b:data/x", "'allow_fallback':false");
    await_failure(g.a, strict, "no_transport", "allow_fallback");

    json_t *done = copy(g.a, "a:data/x", "b:data/x", "");
    assert_same_file(in(g.a, "x"), in(g.b, "x"));
    assert_true(text_starts(text_of(done, "transport"), "ofi/"));
    assert_contains(text_of(done, "fallback"), "psm2/shm");
    assert_contains(text_of(endpoint_to(g.a, "b"), "fallback"), "psm2/shm");
    assert_contains(must("grep ' warn ' %s", g.a->log), "psm2/shm");

    /* Nor does the lane that is open now let it through. */
    strict = submit(g.b, "a:data/x", "b:data/y", "'allow_fallback':false");
    await_failure(g.b, strict, "no_transport", "allow_fallback");
    assert_false(exists(in(g.b, "y")));
}

TEST(a_library_that_does_not_load_disables_only_its_module)
{
    struct cluster g = cluster_new("a,b");
    gateway_set(g.a, "transports", "psm2/shm,ofi");
    write_text(format("%s/broken/libfabric.so.1", test_dir()), "");
    gateway_env(g.a, "LD_LIBRARY_PATH", "%s/broken", test_dir());
    gateway_allow(g.a, "libfabric");
    cluster_start(g);
    assert_contains(text_of(transport_entry(g.a, "ofi"), "reason"), "libfabric");
    assert_string_equal(text_of(expect(probe(g.a, "b", "latency"), 200), "transport"), "psm2/shm");
}

TEST(gateways_that_share_no_memory_fall_back_to_ofi)
{
    struct cluster g = cluster_new("a,b");
    cluster_set(g, "transports", "psm2/shm,ofi");
    gateways_allow("falls back to ofi");
    gateway_start(g.a);
    mount_tmpfs("/dev/shm", "size=64m");
    gateway_start(g.b);
    json_t *result = expect(probe(g.a, "b", "latency"), 200);
    assert_true(text_starts(text_of(result, "transport"), "ofi/"));
}

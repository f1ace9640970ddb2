/* Today's gateway beside an earlier release, and on the state that the release leaves. */
#include "tests/copying/copying.h"

#define ADDRESS "fi_addr_psmx2://50b02:0"

static void use_release(struct gateway *gateway)
{
    if (!exists(RELEASE_PROGRAM))
        test_skip("the git history lacks release " RELEASE);
    gateway->program = RELEASE_PROGRAM;
}

/* The nodes whose names begin with "old" run the release. */
static struct cluster start_mixed(const char *hostlist)
{
    struct cluster g = cluster_new(hostlist);
    for (size_t i = 0; i < g.count; i++)
        if (text_starts(g.nodes[i]->name, "old"))
            use_release(g.nodes[i]);
    cluster_start(g);
    return g;
}

static char *address_on(const struct gateway *gateway, const char *path)
{
    return format("%s:data/%s", gateway->name, path);
}

static void copy_tree(struct gateway *driver, struct gateway *from, struct gateway *to)
{
    const char *name = format("from-%s-by-%s", from->name, driver->name);
    json_t *done = copy(driver, address_on(from, "tree"), address_on(to, name), "");
    assert_same_tree(in(from, "tree"), in(to, "%s", name));
    CHECK(int_of(done, "files_done") == int_of(done, "files_total"), done);
    CHECK(int_of(done, "bytes_done") == int_of(done, "bytes_total"), done);
    CHECK(int_of(done, "bytes_sent") >= 6 * MIB && int_of(done, "attempts") == 1, done);
}

TEST(trees_are_copied_with_every_mix_of_driver_sender_and_destination)
{
    struct cluster g = start_mixed("old1,old2,new1,new2");
    struct gateway *old1 = g.nodes[0], *old2 = g.nodes[1], *new1 = g.nodes[2], *new2 = g.nodes[3];
    make_mixed_tree(in(old1, "tree"), 6 * MIB, 1);
    make_mixed_tree(in(new1, "tree"), 6 * MIB, 2);
    for (size_t i = 0; i < g.count; i++) { /* pushed, pulled, and by a third party of each age */
        copy_tree(g.nodes[i], old1, new1);
        copy_tree(g.nodes[i], new1, old1);
    }
    copy_tree(old1, new1, new2);
    copy_tree(new1, old1, old2);
}

static void check_options(struct gateway *driver, struct gateway *from, struct gateway *to)
{
    const char *name = format("from-%s-by-%s", from->name, driver->name);
    const char *source = address_on(from, "tree"), *destination = address_on(to, name);
    write_text(in(from, "tree/new"), "new");
    write_text(in(from, "tree/kept"), "the source's");
    write_text(in(from, "tree/x.o"), "excluded");
    write_text(in(to, "%s/kept", name), "the destination's");
    copy(driver, source, destination, "'dry_run':true");
    assert_false(exists(in(to, "%s/new", name)));
    json_t *done = copy(driver, source, destination, "'existing':'keep','exclude':['*.o']");
    CHECK(int_of(done, "files_skipped") == 1, done);
    assert_string_equal(must("cat %s/*", in(to, "%s", name)), "the destination'snew");

    write_text(in(to, "%s/x.o/y", name), "a folder is in the way");
    json_t *failed = await_end(driver, submit(driver, source, destination, ""), "failed");
    assert_string_equal(text_of(failed, "errors.0.path"), "x.o");
    must("rm -r %s", in(to, "%s/x.o", name));
    await_end(driver, retry(driver, failed), "succeeded");
    assert_same_tree(in(from, "tree"), in(to, "%s", name));

    write_random(in(from, "large"), 8 * MIB, 1);
    json_t *slow = submit_at(driver, address_on(from, "large"), address_on(to, "cancelled"), MIB);
    WAIT_FOR(*staged_files(to));
    cancel(driver, slow);
    WAIT_FOR(!*staged_files(to));
}

TEST(options_errors_retries_and_cancels_pass_between_releases)
{
    struct cluster g = start_mixed("old,new");
    for (size_t driver = 0; driver < g.count; driver++) {
        gateway_allow(g.nodes[driver], WARN_TRANSFER_FAILED "*x.o");
        check_options(g.nodes[driver], g.a, g.b);
        check_options(g.nodes[driver], g.b, g.a);
    }
}

TEST(an_option_that_the_release_lacks_is_refused_by_name)
{
    struct cluster g = start_mixed("old,new,new2");
    gateway_allow(g.b, WARN_TRANSFER_FAILED "*too old");
    write_text(in(g.a, "x"), "x");
    write_text(in(g.b, "x"), "x");
    expect_problem(post_transfer(g.b, "old:data/x", "new:data/y", "'dereference':false"), 501,
                   "unsupported", "old is too old for the option 'dereference'");
    await_failure(g.b, submit(g.b, "new:data/x", "old,new2:data/y", "'dereference':false"),
                  "unsupported", "old is too old");
    assert_false(exists(in(g.a, "y")));
    assert_string_equal(read_text(in(g.c, "y")), "x");
    expect_problem(post_transfer(g.b, "old:data/x", "old:data/x", ""), 400, "invalid_request",
                   "is the source");
}

TEST(the_release_never_does_a_plain_copy_in_place_of_what_it_lacks)
{
    static const char *const options[] = {"'kind':'verify'", "'delete':true", "'existing':'newer'"};
    struct cluster g = start_mixed("old,new");
    write_text(in(g.a, "t/x"), "x");
    write_text(in(g.b, "t/x"), "x");
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        expect_problem(post_transfer(g.b, "old:data/t", "new:data/u", options[i]), 501,
                       "unsupported", "old is too old");
        expect_problem(post_transfer(g.b, "new:data/t", "old:data/u", options[i]), 501,
                       "unsupported", "old is too old");
    }
    expect_problem(post_transfer(g.b, "old:data/t", "new:data/u", "'files':['x']"), 501,
                   "unsupported", "'files'");
    expect_problem(
        send_json(g.b, "POST", "/v1/transfers", "{'kind':'remove','destination':'old:data/t/x'}"),
        501, "unsupported", "kind=remove");
    assert_true(
        json_is_true(at(copy(g.b, "new:data/t", "old:data/u", "'dry_run':true"), "changes_cut")));
    assert_false(exists(in(g.a, "u")) || exists(in(g.b, "u")));
    copy(g.b, "old,new:data/t", "old:data/{node}", "");
    assert_string_equal(read_text(in(g.a, "new/x")), "x");
}

TEST(the_release_is_never_asked_to_serve_a_user_as_itself)
{
    struct cluster g = start_mixed("old,new");
    write_text(in(g.a, "x"), "x");
    write_text(in(g.b, "x"), "x");
    expect_problem(post_transfer(g.b, "old:data/x", "new:data/y", "'user':'nobody'"), 501,
                   "unsupported", "old has no method");
    expect_problem(post_transfer(g.b, "new:data/x", "old:data/y", "'user':'nobody'"), 501,
                   "unsupported", "older release");
    expect_problem(get(g.b, "/v1/files/data?node=old&user=nobody"), 501, "unsupported", "as_user");
    expect_problem(post_transfer(g.b, "new:data/x", "old:data/y", "'preserve':['acl']"), 501,
                   "unsupported", "preserve=acl");
    assert_false(exists(in(g.a, "y")) || exists(in(g.b, "y")));
}

TEST(a_gateway_that_must_encrypt_refuses_the_release_whichever_asks)
{
    struct cluster g = cluster_new("old,new");
    const char *why = "new has encrypt_lanes yes, and old is too old to encrypt lanes";
    use_release(g.a);
    gateway_set(g.b, "encrypt_lanes", "yes");
    gateways_allow(why);
    cluster_start(g);
    for (size_t i = 0; i < g.count; i++) {
        struct gateway *from = g.nodes[i], *to = g.nodes[!i];
        write_text(in(from, "x"), "x");
        await_failure(from, submit(from, address_on(from, "x"), address_on(to, "y"), ""),
                      "peer_mismatch", why);
        assert_false(exists(in(to, "y")));
    }
}

TEST(a_gateway_that_would_encrypt_copies_to_the_release_in_clear_and_says_so)
{
    struct cluster g = cluster_new("old,new,driver");
    const char *dir = format("%s/etc", test_dir());
    use_release(g.a);
    must(PSMGATE " init a --dir %s --host %s --owner %d", dir, test_host(), getuid());
    g.b->url = format("https://%s:%d", test_host(), g.b->port);
    gateway_set(g.b, "tls_cert_file", "%s/tls.crt", dir);
    gateway_set(g.b, "tls_key_file", "%s/tls.key", dir);
    for (size_t i = 0; i < g.count; i++) {
        gateway_unset(g.nodes[i], "peer");
        for (size_t k = 0; k < i; k++)
            gateway_link(g.nodes[i], g.nodes[k]);
    }
    cluster_set(g, "tls_ca_file", format("%s/ca.crt", dir));
    cluster_set(g, "transports", "ofi");
    gateway_allow(g.b, "is not encrypted");
    cluster_start(g);
    write_random(in(g.b, "x"), MIB, 1);
    json_t *done = copy(g.c, "new:data/x", "old:data/x", "");
    CHECK(json_is_false(at(done, "encrypted")), done);
    assert_string_equal(text_of(done, "warnings.0.code"), "not_encrypted");
    assert_string_equal(text_of(done, "warnings.0.detail"), "old is too old to encrypt lanes");
    assert_contains(gateway_log(g.b), "the lane to old is not encrypted: old is too old");
    assert_same_file(in(g.b, "x"), in(g.a, "x"));
    done = copy(g.c, "old:data/x", "new:data/back", "");
    CHECK(json_is_false(at(done, "encrypted")) && count_of(done, "warnings") == 1, done);
    assert_string_equal(text_of(done, "warnings.0.detail"), "old is too old to encrypt lanes");
}

/* `nodes` names the source, and then the relays in the order of the chain. */
static void broadcast(const char *nodes)
{
    struct cluster g = start_mixed(nodes);
    make_mixed_tree(in(g.a, "tree"), 6 * MIB, 1);
    for (size_t driver = 0; driver < 2; driver++) {
        json_t *done = copy(g.nodes[driver], address_on(g.a, "tree"),
                            format("%s:data/%zu", strchr(nodes, ',') + 1, driver), "");
        assert_string_equal(text_of(done, "topology"), "chain");
        for (size_t i = 1; i < g.count; i++) {
            json_t *result = find_by(at(done, "destinations"), "node", g.nodes[i]->name);
            assert_string_equal(text_of(result, "via"), g.nodes[i - 1]->name);
            assert_same_tree(in(g.a, "tree"), in(g.nodes[i], "%zu", driver));
        }
    }
}

TEST(a_broadcast_from_the_release_passes_through_mixed_relays)
{
    broadcast("old1,new1,old2,new2");
}

TEST(a_broadcast_from_today_passes_through_mixed_relays)
{
    broadcast("new1,old1,new2,old2");
}

TEST(names_probes_and_routes_pass_between_releases)
{
    struct cluster g = start_mixed("old,new");
    for (size_t i = 0; i < g.count; i++) {
        struct gateway *asked = g.nodes[i], *other = g.nodes[!i];
        const char *path = format("/v1/names/on-%s", other->name);
        expect(send_json(other, "PUT", path, "{'address':'" ADDRESS "'}"), 201);
        json_t *found = expect(get(asked, "/v1/resolve?name=on-%s", other->name), 200);
        assert_string_equal(text_of(found, "node"), other->name);
        expect(probe(asked, other->name, "latency"), 200);
        json_t *node = expect(get(asked, "/v1/cluster/nodes/%s?route=/v1/node", other->name), 200);
        assert_int_equal(int_of(node, "pid"), other->pid);
    }
}

static void upgrade(struct gateway *gateway)
{
    gateway->program = PSMGATE;
    gateway_start(gateway);
}

static struct response post_with_key(struct gateway *gateway, const char *name)
{
    const char *body = format("{\"source\":\"a:data/tree\",\"destination\":\"b:data/%s\","
                              "\"exclude\":[\"*.o\"],\"priority\":3}",
                              name);
    return http(gateway, (struct call){"POST", "/v1/transfers?wait=100", body,
                                       .headers = {"Idempotency-Key: job 7"}});
}

/* Today's reply may have more members than the release's, but must keep each of those. */
static bool keeps_members(json_t *now, json_t *before)
{
    const char *key;
    json_t *value;
    size_t index;
    bool same = json_typeof(now) == json_typeof(before);
    if (!json_is_object(before) && !json_is_array(before))
        return json_equal(now, before);
    json_object_foreach(before, key, value) {
        same = same && json_object_get(now, key) && keeps_members(json_object_get(now, key), value);
    }
    same = same && json_array_size(now) == json_array_size(before);
    json_array_foreach(before, index, value) {
        same = same && keeps_members(json_array_get(now, index), value);
    }
    return same;
}

TEST(the_history_keys_names_and_drain_of_the_release_are_kept)
{
    struct cluster g = cluster_new("a,b,c");
    for (size_t i = 0; i < g.count; i++)
        use_release(g.nodes[i]);
    gateway_allow(g.a, WARN_TRANSFER_FAILED "*b:data/blocked");
    cluster_start(g);
    write_random(in(g.a, "tree/x\xfe"), 4 * MIB, 1);
    write_text(in(g.b, "blocked/x\xfe/y"), "a folder is in the way");
    json_t *before[4];
    before[0] = expect(post_with_key(g.a, "tree"), 200);
    before[1] = await_end(g.a, submit(g.a, "a:data/tree", "b:data/blocked", ""), "failed");
    before[2] = cancel(g.a, submit_at(g.a, "a:data/tree", "b:data/cancelled", KIB));
    before[3] = copy(g.a, "a:data/tree", "b,c:data/spread", "'deadline':'2200-01-01T00:00:00Z'");
    json_t *name =
        expect(send_json(g.a, "PUT", "/v1/names/db", "{'address':'" ADDRESS "','service':7}"), 201);
    expect(http(g.a, (struct call){"POST", "/v1/drain", .body = ""}), 200);
    gateway_stop(g.a);
    upgrade(g.a);

    for (size_t i = 0; i < COUNT_OF(before); i++)
        if (!keeps_members(refresh(g.a, before[i]), before[i]))
            FAIL("%s became %s", dump(before[i]), dump(refresh(g.a, before[i])));
    assert_int_equal(count_of(expect(get(g.a, "/v1/transfers"), 200), "transfers"), 4);
    assert_string_equal(text_of(expect(post_with_key(g.a, "tree"), 200), "id"),
                        text_of(before[0], "id"));
    expect_problem(post_with_key(g.a, "other"), 422, "idempotency_key_reused", "");
    json_t *found = expect(get(g.b, "/v1/resolve?node=a&service=7"), 200);
    assert_string_equal(text_of(found, "address"), ADDRESS);
    assert_int_equal(int_of(found, "generation"), int_of(name, "generation"));
    expect_problem(get(g.a, "/readyz"), 503, "draining", "drain");

    expect(http(g.a, (struct call){.method = "DELETE", .path = "/v1/drain"}), 200);
    must("rm -r %s", in(g.b, "blocked"));
    await_end(g.a, retry(g.a, before[1]), "succeeded");
    assert_same_tree(in(g.a, "tree"), in(g.b, "blocked"));
}

/* The release copies part of 32 MiB and stops. Those that are upgraded go on with today's code. */
static void resume(int file_count, bool upgrade_sender, bool upgrade_destination)
{
    struct cluster g = cluster_new("a,b");
    use_release(g.a);
    use_release(g.b);
    gateway_allow(g.a, WARN_LANE_FAILED);
    gateway_allow(g.b, WARN_LANE_FAILED);
    gateway_set(g.a, "rate_limit", "10M");
    cluster_start(g);
    make_small_files(in(g.a, "tree"), file_count, (size_t)(32 * MIB / file_count));
    json_t *transfer = await_bytes(g.a, submit(g.a, "a:data/tree", "b:data/tree", ""), 12 * MIB);
    gateway_stop(g.a);
    gateway_stop(g.b);

    gateway_unset(g.a, "rate_limit");
    (upgrade_sender ? upgrade : gateway_start)(g.a);
    int64_t sent_before = int_of(refresh(g.a, transfer), "bytes_sent");
    (upgrade_destination ? upgrade : gateway_start)(g.b);
    json_t *done = await_end(g.a, transfer, "succeeded");
    assert_same_tree(in(g.a, "tree"), in(g.b, "tree"));
    CHECK(int_of(done, "files_done") == file_count && !int_of(done, "files_skipped"), done);
    /* Chunks are verified out of order, so a few of those counted may lie beyond a gap. */
    assert_in_range(int_of(done, "bytes_sent") - sent_before, 1,
                    (32 + 4) * MIB - int_of(transfer, "bytes_done"));
}

TEST(a_half_copied_file_of_the_release_is_resumed)
{
    resume(1, true, true);
}

TEST(a_half_copied_tree_of_the_release_is_resumed)
{
    resume(512, true, true);
}

TEST(a_copy_is_resumed_with_only_its_sender_upgraded)
{
    resume(2, true, false);
}

TEST(a_copy_is_resumed_with_only_its_destination_upgraded)
{
    resume(2, false, true);
}

TEST(the_transport_modules_of_the_release_still_load_and_get_their_settings)
{
    static const char *const transports[] = {"psm2/shm", "ofi"};
    struct cluster g = cluster_new("a,b");
    use_release(g.a); /* skips the test if there is none */
    g.a->program = PSMGATE;
    gateway_set(g.a, "transport_path", "%s", RELEASE_MODULES);
    cluster_set(g, "tagged_rma", "no");
    write_random(in(g.a, "x"), 2 * MIB, 1);
    for (size_t i = 0; i < COUNT_OF(transports); i++) {
        cluster_set(g, "transports", transports[i]);
        cluster_start(g);
        json_t *done = copy(g.a, "a:data/x", format("b:data/%zu", i), "");
        assert_contains(text_of(done, "transport"), transports[i]);
        assert_same_file(in(g.a, "x"), in(g.b, "%zu", i));
        assert_contains(read_text(format("/proc/%d/maps", worker_to(g.a, "b"))), RELEASE_MODULES);
        WAIT_FOR(i || int_of(endpoint_to(g.a, "b"), "details.sent.active_messages") > 0);
        gateway_stop(g.a);
        gateway_stop(g.b);
    }
}

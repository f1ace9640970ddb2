/* Names across gateways: index nodes, the cache, several holders, and nodes that do not answer. */
#include "tests/names/support.h"

static void start_all(struct gateway **nodes, size_t count, const char *cache_ttl)
{
    names_cluster(nodes, count);
    for (size_t i = 0; i < count; i++) {
        gateway_set(nodes[i], "name_cache_ttl", "%s", cache_ttl);
        gateway_start(nodes[i]);
    }
}

TEST(a_name_is_found_from_every_node_with_few_requests_and_the_later_registration_wins)
{
    enum {
        NODES = 8,
        NAMES = 8
    };
    struct gateway *n[NODES];
    start_all(n, NODES, "0");
    for (int i = 0; i < NAMES; i++) {
        const char *name = format("svc%d", i), *query = format("name=%s", name);
        const char *address = format("fi_addr_psmx2://%x0b02:0", i + 16);
        struct gateway *first = n[i], *second = n[(i + 3) % NODES], *asker = n[(i + 1) % NODES];
        put_name(first, name, address, "");
        int64_t before = name_count(asker, "lookup_requests");
        json_t *found = expect(get(asker, "/v1/resolve?%s", query), 200);
        assert_in_range(name_count(asker, "lookup_requests") - before, 1, 4);
        assert_string_equal(text_of(found, "node"), first->name);
        assert_string_equal(text_of(found, "via"), "peer");
        found = expect(get(asker, "/v1/resolve?address=%s", address), 200);
        assert_string_equal(text_of(found, "name"), name);

        put_name(second, name, OTHER_ADDRESS, "");
        put_name(first, name, address, ""); /* a renewal is not a new registration */
        assert_int_equal(int_of(expect(get(first, "/v1/resolve?%s", query), 200), "claims"), 2);
        for (int node = 0; node < NODES; node++)
            assert_string_equal(resolved(n[node], query), OTHER_ADDRESS);
        assert_string_equal(resolved(first, format("%s&node=%s", query, first->name)), address);
        expect(delete_name(second, name), 204);
        assert_string_equal(resolved(second, query), address);
    }
    int64_t before = name_count(n[0], "lookup_requests");
    assert_string_equal(resolved(n[0], "name=nowhere"), "not_found");
    assert_in_range(name_count(n[0], "lookup_requests") - before, 2, 3);

    /* Whichever two nodes are lost, an index node is left. */
    gateway_kill(n[6]);
    gateway_kill(n[7]);
    for (int i = 0; i < 6; i++)
        expect(get(n[(i + 1) % 6], "/v1/resolve?name=svc%d", i), 200);
    assert_string_equal(resolved(n[0], "name=svc7"), "peer_unreachable");
}

TEST(a_lookup_among_a_thousand_nodes_asks_three)
{
    struct gateway *a = names_gateway("a");
    gateway_set(a, "peer", "n[1-1000]=http://%s:%d/{node}", test_host(), test_port());
    gateway_start(a);
    expect_problem(get(a, "/v1/resolve?name=db"), 502, "peer_unreachable", "cannot tell");
    json_t *peers = at(expect(get(a, "/v1/peers"), 200), "peers");
    int called = 0;
    for (size_t i = 0; i < json_array_size(peers); i++)
        called += strcmp(text_of(json_array_get(peers, i), "state"), "unknown") != 0;
    assert_int_equal(called, 3);
    put_name(a, "db", ADDRESS, "");
    assert_string_equal(resolved(a, "name=db"), ADDRESS);
}

TEST(index_nodes_that_were_away_or_lost_their_state_are_told_again)
{
    enum {
        NODES = 5,
        NAMES = 8
    };
    struct gateway *n[NODES];
    names_cluster(n, NODES);
    gateway_start(n[0]);
    for (int i = 0; i < NAMES; i++)
        put_name(n[0], format("svc%d", i), ADDRESS, "");
    for (int round = 0; round < 2; round++) {
        for (int node = 1; node < NODES; node++) {
            must("rm -rf '%s'", n[node]->state);
            gateway_start(n[node]);
            expect(get(n[node], "/v1/names?node=n0"), 200);
        }
        for (int i = 0; i < NAMES; i++)
            assert_string_equal(resolved(n[1], format("name=svc%d&wait=50", i)), ADDRESS);
        for (int node = 1; node < NODES; node++)
            gateway_kill(n[node]);
    }
}

TEST(the_cache_spares_the_peer_and_never_outlives_a_lease)
{
    struct gateway *n[2];
    start_all(n, 2, "600");
    put_name(n[1], "db", ADDRESS, ", 'service': 7");
    json_t *fetched = expect(get(n[0], "/v1/resolve?node=n1&service=7"), 200);
    assert_true(json_is_false(at(fetched, "cached")));
    put_name(n[1], "db", OTHER_ADDRESS, ", 'service': 7");
    json_t *kept = expect(get(n[0], "/v1/resolve?node=n1&service=7"), 200);
    assert_true(json_is_true(at(kept, "cached")) && number_of(kept, "age") > 0);
    assert_string_equal(text_of(kept, "address"), ADDRESS);
    assert_int_equal(name_count(n[0], "lookup_requests"), 1);
    assert_string_equal(resolved(n[0], "node=n1&service=7&fresh"), OTHER_ADDRESS);

    put_name(n[1], "db", OTHER_ADDRESS, ", 'service': 7, 'ttl': 0.5");
    resolved(n[0], "node=n1&service=7&fresh");
    WAIT_FOR(get(n[1], "/v1/names/db").status == 404);
    assert_string_equal(resolved(n[0], "node=n1&service=7"), "not_found");
}

TEST(concurrent_misses_share_one_lookup)
{
    enum {
        CLIENTS = 50
    };
    struct gateway *n[2];
    start_all(n, 2, "0");
    put_name(n[1], "db", ADDRESS, "");
    const char *queries = "'db'";
    for (int i = 1; i < CLIENTS; i++)
        queries = format("%s, 'db'", queries);
    write_text(format("%s/body", test_dir()),
               must("echo \"{'queries': [%s]}\" | tr \\' \\\"", queries));
    const char *replies = format("%s/replies", test_dir());
    kill(n[1]->pid, SIGSTOP);
    pid_t client = background(replies, "curl -s --noproxy '*' -d @%s/body '%s/v1/resolve?wait=60'",
                              test_dir(), n[0]->url);
    WAIT_FOR(name_count(n[0], "resolves") == CLIENTS);
    kill(n[1]->pid, SIGCONT);
    assert_int_equal(wait_exit(client), 0);
    assert_contains(read_text(replies), ADDRESS);
    assert_lacks(read_text(replies), "error");
    assert_in_range(name_count(n[0], "lookup_requests"), 1, 3);
}

TEST(a_query_that_joins_a_round_finds_what_was_registered_before_it)
{
    struct gateway *n[3];
    start_all(n, 3, "0");
    kill(n[2]->pid, SIGSTOP);
    get_later(n[0], "/v1/resolve?name=db");
    WAIT_FOR(name_count(n[0], "lookups") == 1);
    put_name(n[1], "db", ADDRESS, "");
    const char *reply = get_later(n[0], "/v1/resolve?name=db");
    WAIT_FOR(name_count(n[0], "resolves") == 2);
    kill(n[2]->pid, SIGCONT);
    WAIT_FOR(*read_text(reply));
    assert_contains(read_text(reply), ADDRESS);
}

TEST(not_found_and_could_not_ask_are_different_answers)
{
    struct gateway *n[2];
    start_all(n, 2, "0");
    put_name(n[1], "db", ADDRESS, ", 'service': 7");
    assert_string_equal(text_of(expect(get(n[0], "/v1/names?node=n1"), 200), "names.0.name"), "db");
    expect_problem(get(n[0], "/v1/resolve?node=n1&service=8"), 404, "not_found", "n1");
    expect_problem(get(n[0], "/v1/resolve?name=other"), 404, "not_found", "any node");
    gateway_kill(n[1]);
    expect_problem(get(n[0], "/v1/resolve?node=n1&service=7"), 502, "peer_unreachable", "n1");
    expect_problem(get(n[0], "/v1/resolve?name=db"), 502, "peer_unreachable", "n1");

    /* A wait lasts through the outage, and until a name is registered elsewhere. */
    int64_t asked = name_count(n[0], "resolves");
    const char *old = get_later(n[0], "/v1/resolve?name=db&wait=600");
    const char *new = get_later(n[0], "/v1/resolve?node=n1&service=9&wait=600");
    WAIT_FOR(name_count(n[0], "resolves") == asked + 2);
    gateway_start(n[1]);
    put_name(n[1], "late", OTHER_ADDRESS, ", 'service': 9");
    WAIT_FOR(strstr(read_text(old), ADDRESS) && strstr(read_text(new), OTHER_ADDRESS));
}

TEST(a_source_address_is_checked_against_the_units)
{
    struct gateway *n[2];
    names_cluster(n, 2);
    const char *sysfs = format("%s/sysfs", test_dir());
    must(SOURCE_DIR "/scripts/sample-sysfs make %s 1 2", sysfs);
    must(SOURCE_DIR "/scripts/sample-sysfs down %s hfi1_0", sysfs);
    gateway_set(n[1], "sysfs_root", "%s", sysfs);
    gateway_set(n[0], "sysfs_root", "%s", n[0]->data);
    gateway_start(n[0]);
    gateway_start(n[1]);

    json_t *source = expect(get(n[0], "/v1/resolve?source=n1:1:1&service=7"), 200);
    assert_string_equal(text_of(source, "address"), "fi_addr_psmx2://ffff:700010102");
    assert_string_equal(format("%s\n", text_of(source, "pci_address")),
                        must("basename $(readlink -f %s/class/infiniband/hfi1_1/device)", sysfs));
    assert_true(json_is_true(at(source, "simulated")));
    assert_string_equal(resolved(n[1], "node=localhost:1"), "fi_addr_psmx2://ffff:102");
    assert_string_equal(resolved(n[1], "source=n1"), "fi_addr_psmx2://ffff:ff02");
    expect_problem(get(n[1], "/v1/resolve?source=n1:0:1"), 503, "unavailable", "not active");
    expect_problem(get(n[1], "/v1/resolve?source=n1:2:1"), 404, "not_found", "hfi1_2");
    expect_problem(get(n[1], "/v1/resolve?source=n1:1:2"), 404, "not_found", "no port 2");
    expect_problem(get(n[1], "/v1/resolve?source=n0"), 404, "not_found", "no hfi1 unit");
    expect_problem(get(n[1], "/v1/resolve?source=n1:x:1"), 400, "invalid_request",
                   "host:unit:port");
    expect_problem(get(n[1], "/v1/resolve?source=n9:0:1"), 404, "unknown_peer", "n9");
}

TEST(the_endpoints_of_open_lanes_are_listed_and_match_no_service)
{
    struct gateway *a = gateway_new("a"), *b = gateway_new("b");
    gateway_link(a, b);
    gateway_start(a);
    gateway_start(b);
    expect(send_json(a, "POST", "/v1/probes", "{'peer': 'b', 'kind': 'latency'}"), 200);
    json_t *endpoint = at(expect(get(a, "/v1/endpoints"), 200), "endpoints.0");
    const char *name = format("psmgate/a/%d", (int)int_of(endpoint, "pid"));
    json_t *entry = at(expect(get(a, "/v1/names"), 200), "names.0");
    assert_string_equal(text_of(entry, "name"), name);
    assert_string_equal(text_of(entry, "decoded.epid"), text_of(endpoint, "address"));
    assert_string_equal(text_of(entry, "metadata.peer"), "b");
    assert_string_equal(resolved(b, format("name=%s", name)), text_of(entry, "address"));
    assert_string_equal(resolved(a, "node=a"), "not_found");
    expect_problem(delete_name(a, name), 400, "invalid_request", "itself");

    gateways_allow(WARN_LANE_FAILED);
    kill((pid_t)int_of(endpoint, "pid"), SIGKILL);
    WAIT_FOR(get(a, "/v1/names/%s", name).status == 404);
}

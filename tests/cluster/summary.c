/* The cluster summary, and reading a peer's routes through a gateway. */
#include "tests/harness/harness.h"

static json_t *summary_of(const struct gateway *gateway, const char *node, const char *query)
{
    json_t *reply = expect(get(gateway, "/v1/cluster/summary%s", query), 200);
    return find_by(at(reply, "nodes"), "name", node);
}

static bool is_in_state(const struct gateway *gateway, const char *node, const char *state)
{
    return !strcmp(text_of(summary_of(gateway, node, ""), "state"), state);
}

static struct gateway *quiet_gateway(const char *name)
{
    struct gateway *gateway = gateway_new(name);
    gateway_set(gateway, "transports", "none");
    return gateway;
}

/* Starts a and b as each other's peers. */
static void start_pair(struct gateway *a, struct gateway *b)
{
    gateway_link(a, b);
    gateway_start(a);
    gateway_start(b);
}

TEST(gives_each_nodes_version_health_and_load)
{
    struct gateway *a = quiet_gateway("z"), *b = quiet_gateway("b");
    gateway_set(b, "max_endpoints", "7");
    must(SOURCE_DIR "/scripts/sample-sysfs make '%s' && " SOURCE_DIR
                    "/scripts/sample-sysfs down '%s'",
         b->data, b->data);
    gateway_set(b, "sysfs_root", "%s", b->data);
    start_pair(a, b);
    json_t *reply = expect(get(a, "/v1/cluster/summary?wait=30"), 200);
    assert_int_equal(count_of(reply, "nodes"), 2);
    assert_string_equal(text_of(reply, "nodes.0.name"), "z");
    assert_true(json_is_true(at(reply, "nodes.0.self")));

    json_t *peer = at(reply, "nodes.1");
    assert_string_equal(text_of(peer, "state"), "reachable");
    assert_string_equal(text_of(peer, "version"), PSMGATE_VERSION);
    assert_true(json_is_false(at(peer, "stale")) && json_is_true(at(peer, "simulated")));
    assert_string_equal(text_of(peer, "health.status"), "critical");
    assert_string_equal(text_of(peer, "health.findings.0.code"), "link_down");
    assert_int_equal(int_of(peer, "load.max_endpoints"), 7);
    assert_true(json_is_null(at(peer, "load.sent_per_second")));
}

TEST(answers_are_kept_between_requests)
{
    struct gateway *a = quiet_gateway("a"), *b = quiet_gateway("b");
    gateway_set(a, "summary_max_age", "1h");
    start_pair(a, b);
    const char *seen = text_of(summary_of(a, "b", "?wait=30"), "last_seen");
    gateway_stop(b);
    json_t *kept = summary_of(a, "b", "?wait=30");
    assert_string_equal(text_of(kept, "last_seen"), seen);
    assert_string_equal(text_of(kept, "state"), "reachable");
}

TEST(a_dead_peer_is_stale_until_it_returns)
{
    struct gateway *a = quiet_gateway("a"), *b = quiet_gateway("b");
    gateway_set(a, "summary_max_age", "50ms");
    start_pair(a, b);
    WAIT_FOR(json_is_number(at(summary_of(a, "b", ""), "load.sent_per_second")));
    gateway_stop(b);
    WAIT_FOR(is_in_state(a, "b", "unreachable"));
    json_t *dead = summary_of(a, "b", "");
    assert_true(json_is_true(at(dead, "stale")));
    assert_string_equal(text_of(dead, "error.code"), "peer_unreachable");
    assert_string_equal(text_of(dead, "version"), PSMGATE_VERSION);
    assert_true(json_is_null(at(dead, "load.sent_per_second")));
    gateway_start(b);
    WAIT_FOR(is_in_state(a, "b", "reachable"));
}

TEST(a_hung_peer_holds_up_neither_the_reply_nor_the_others)
{
    struct gateway *a = quiet_gateway("a"), *b = quiet_gateway("b"), *c = quiet_gateway("c");
    gateway_link(a, c);
    start_pair(a, b);
    gateway_start(c);
    kill(b->pid, SIGSTOP);
    /* Had the reply waited for the call to fail, it would say "unreachable". */
    json_t *hung = summary_of(a, "b", "");
    assert_string_equal(text_of(hung, "state"), "unknown");
    assert_true(json_is_true(at(hung, "stale")) && json_is_null(at(hung, "load")));
    WAIT_FOR(is_in_state(a, "c", "reachable"));
    kill(b->pid, SIGCONT);
}

TEST(pages_through_a_thousand_nodes)
{
    struct gateway *a = quiet_gateway("a");
    gateway_set(a, "peer", "n[0001-1000]=http://%s:%d/{node}", test_host(), test_port());
    gateway_start(a);
    json_t *first = expect(get(a, "/v1/cluster/summary?wait=30"), 200);
    assert_int_equal(count_of(first, "nodes"), 1000);
    assert_string_equal(text_of(first, "nodes.999.state"), "unreachable");
    json_t *rest =
        expect(get(a, "/v1/cluster/summary?cursor=%s", text_of(first, "next_cursor")), 200);
    assert_string_equal(text_of(rest, "nodes.0.name"), "n1000");
}

static struct response relay(const struct gateway *gateway, const char *route, const char *token)
{
    return http(gateway, (struct call){.path = format("/v1/cluster/nodes/b?route=%s", route),
                                       .token = token});
}

TEST(relays_a_drain_and_its_undoing)
{
    struct gateway *a = quiet_gateway("a"), *b = quiet_gateway("b");
    start_pair(a, b);
    static const char *const methods[] = {"POST", "DELETE"};
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        expect(send_json(a, methods[i], "/v1/cluster/nodes/b?route=/v1/drain", " "), 200);
        const json_t *drained = at(expect(get(b, "/v1/drain"), 200), "drained");
        assert_int_equal(json_is_true(drained), i == 0);
    }
}

TEST(relays_a_peers_routes_with_their_queries_and_errors)
{
    struct gateway *a = quiet_gateway("a"), *b = quiet_gateway("b");
    start_pair(a, b);
    assert_int_equal(int_of(expect(relay(a, "/v1/node", ""), 200), "pid"), b->pid);
    assert_int_equal(int_of(expect(relay(b, "/v1/node", ""), 200), "pid"), b->pid);
    assert_int_equal(count_of(expect(relay(a, "/v1/config%3Flimit%3D2", ""), 200), "settings"), 2);
    expect_problem(relay(a, "/v1/config%3Flimt%3D2", ""), 400, "invalid_request", "did you mean");
    expect_problem(relay(a, "/v1/nothing", ""), 404, "not_found", "/v1/nothing");
    expect_problem(get(a, "/v1/cluster/nodes/x?route=/v1/node"), 404, "unknown_peer", "'x'");
    expect_problem(get(a, "/v1/cluster/nodes/b"), 400, "invalid_request", "'route'");
    gateway_stop(b);
    expect_problem(relay(a, "/v1/node", ""), 502, "peer_unreachable", "cannot reach b");
}

TEST(relays_no_stream_and_no_relay)
{
    struct gateway *a = quiet_gateway("a"), *b = quiet_gateway("b");
    start_pair(a, b);
    expect_problem(relay(a, "/v1/events", NULL), 400, "invalid_request", "not relayed");
    expect_problem(relay(a, "/v1/cluster/summary", NULL), 400, "invalid_request", "not relayed");
    expect_problem(relay(a, "/v1/cluster/nodes/a%3Froute%3D/v1/node", NULL), 400, "invalid_request",
                   "not relayed");
    expect_problem(relay(a, "/openapi.yaml", NULL), 400, "invalid_request", "'route'");
}

TEST(a_relayed_route_needs_the_token_that_it_needs_at_home)
{
    struct gateway *a = quiet_gateway("a"), *b = quiet_gateway("b");
    const char *read_token = "the-read-token-of-the-gateway-a";
    write_text(format("%s/read-token", a->dir), read_token);
    must("chmod 600 '%s/read-token'", a->dir);
    gateway_set(a, "read_token_file", "%s/read-token", a->dir);
    write_text(format("%s/notes.json", b->data), "{\"secret\": 1}");
    start_pair(a, b);

    expect_problem(relay(a, "/v1/files/data", ""), 401, "unauthorized", "needs a token");
    expect_problem(relay(a, "/v1/files/data", b->token), 401, "unauthorized", "wrong");
    json_t *listing = expect(relay(a, "/v1/files/data", read_token), 200);
    assert_string_equal(text_of(listing, "entries.0.name"), "notes.json");
    assert_lacks(relay(a, "/v1/files/data/notes.json", NULL).body, "secret");
    expect_problem(relay(a, "/v1/cluster/calls/ping", NULL), 405, "method_not_allowed", "POST");
    expect_problem(send_json(a, "PUT", "/v1/cluster/nodes/b?route=/v1/drain", "{}"), 405,
                   "method_not_allowed", "GET");
}

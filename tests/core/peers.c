/* Signed calls between gateways. */
#include "tests/core/support.h"

static struct response ping(const struct gateway *gateway, struct peer_call call)
{
    return http(gateway, signed_call(gateway, call));
}

TEST(a_signed_call_gets_a_reply_signed_for_it)
{
    struct gateway *a = bare_gateway("a");
    gateway_start(a);
    const char *run = instance_of(a);
    struct call call = signed_call(a, (struct peer_call){.instance = run, .sequence = 1});
    struct response reply = http(a, call);
    assert_string_equal(text_of(expect(reply, 200), "node"), "a");
    const char *head = format("reply\n%s\n200\n%s", strchr(call.headers[1], ' ') + 1, run);
    assert_string_equal(header_of(reply, "Psmgate-Signature"),
                        hmac_hex("the-cluster-key-of-this-test", head, reply.body));

    reply = ping(a, (struct peer_call){.key = "another", .instance = run, .sequence = 2});
    expect_problem(reply, 401, "bad_signature", "cluster key");
    assert_string_equal(header_of(reply, "Psmgate-Signature"), "");
    expect_problem(ping(a, (struct peer_call){.protocol = 2, .instance = run}), 502,
                   "peer_mismatch", "protocol version");
    expect_problem(ping(a, (struct peer_call){.to = "b", .instance = run}), 502, "peer_mismatch",
                   "is named a");
}

TEST(calls_may_overtake_each_other_but_none_is_taken_twice)
{
    static const struct {
        uint64_t sequence;
        long status;
    } rows[] = {{5, 200}, {3, 200}, {5, 401},    {3, 401},          {4099, 200}, {4, 200},
                {2, 401}, {5, 401}, {4101, 200}, {1ULL << 62, 200}, {4100, 401}};
    struct gateway *a = bare_gateway("a");
    gateway_start(a);
    const char *run = instance_of(a);
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        expect(ping(a, (struct peer_call){.instance = run, .sequence = rows[i].sequence}),
               rows[i].status);
    gateway_stop(a);
    gateway_start(a);
    expect_problem(ping(a, (struct peer_call){.instance = run, .sequence = 5}), 409,
                   "stale_instance", "another run");
}

static const char *state_of_peer(const struct gateway *gateway)
{
    return text_of(expect(get(gateway, "/v1/peers"), 200), "peers.0.state");
}

TEST(a_peer_is_found_again_after_a_restart_and_no_proxy_is_used)
{
    struct gateway *a = bare_gateway("a"), *b = bare_gateway("b");
    gateway_link(a, b);
    gateway_env(a, "http_proxy", "http://%s:%d", test_host(), test_port());
    gateway_start(a);
    gateway_start(b);
    assert_string_equal(text_of(expect(ask_peer(a, "b"), 200), "name"), "b");
    assert_string_equal(state_of_peer(a), "reachable");
    gateway_kill(b);
    expect_problem(ask_peer(a, "b"), 502, "peer_unreachable", b->url);
    assert_string_equal(state_of_peer(a), "unreachable");
    gateway_start(b);
    assert_int_equal(int_of(expect(ask_peer(a, "b"), 200), "pid"), b->pid);
    expect_problem(ask_peer(a, "c"), 404, "unknown_peer", "--peer");
}

TEST(the_cluster_key_changes_node_by_node_without_a_failed_call)
{
    struct gateway *both[] = {bare_gateway("a"), bare_gateway("b")};
    const char *old = secret_file("old.key", "old"), *new = secret_file("new.key", "new\r\n");
    gateway_link(both[0], both[1]);
    for (int i = 0; i < 2; i++) {
        gateway_unset(both[i], "cluster_key_file");
        gateway_allow(both[i], "different cluster keys");
        configure(both[i], "cluster_key_file = %s", old);
        gateway_start(both[i]);
    }
    for (int step = 0; step < 4; step++) {
        configure(both[step % 2], "cluster_key_file = %s\nsecond_cluster_key_file = %s", new,
                  step < 2 ? old : "");
        expect(reload(both[step % 2]), 200);
        expect(ask_peer(both[0], "b"), 200);
        expect(ask_peer(both[1], "a"), 200);
    }
    configure(both[1], "cluster_key_file = %s", old);
    expect(reload(both[1]), 200);
    expect_problem(ask_peer(both[1], "a"), 502, "cluster_key_mismatch", "cluster_key_file");
}

TEST(time_in_which_the_caller_did_not_run_is_not_held_against_its_peer)
{
    struct gateway *a = bare_gateway("a"), *b = bare_gateway("b");
    gateway_link(a, b);
    gateway_start(a);
    gateway_start(b);
    expect(ask_peer(a, "b"), 200);
    kill(b->pid, SIGSTOP);
    expect(get(a, "/v1/cluster/summary?wait=0"), 200);
    WAIT_FOR(!shell("ss -Htn state established src %s:%d | grep -q '^[1-9]'", test_host(), b->port)
                  .status);
    kill(a->pid, SIGSTOP);
    clock_sleep(3.1); /* the time that a peer has for its summary */
    kill(a->pid, SIGCONT);
    expect(get(a, "/v1/peers"), 200);
    kill(b->pid, SIGCONT);
    json_t *nodes = at(expect(get(a, "/v1/cluster/summary?wait=30"), 200), "nodes");
    assert_string_equal(text_of(find_by(nodes, "name", "b"), "state"), "reachable");
    assert_lacks(gateway_log(a), "timed out");
}

/* Personal tokens. */
#include "tests/users/support.h"

static struct response list_with(const struct gateway *gateway, const char *token)
{
    return http(gateway, (struct call){.path = "/v1/files/data/alice", .token = token});
}

TEST(a_token_is_good_on_every_node_until_it_expires_or_is_altered)
{
    struct cluster g = cluster_for_users("a,b");
    cluster_start(g);
    const char *token = text_trim(run_as(0, "alice", g.a, "token"));
    expect(list_with(g.b, token), 200);
    for (size_t i = 0; token[i]; i++) {
        char *altered = format("%s", token);
        altered[i] = altered[i] == '1' ? '2' : '1';
        expect(list_with(g.b, altered), 401);
    }
    expect(list_with(g.b, "psm1."), 401);
    expect_problem(http(g.a, (struct call){"POST", "/v1/tokens", "{}", .token = token}), 403,
                   "forbidden", "another");
    expect_problem(send_json(g.a, "POST", "/v1/tokens", "{'user':'bob','ttl':'31d'}"), 400,
                   "invalid_request", "30 days");
    expect_problem(send_json(g.a, "POST", "/v1/tokens", "{}"), 400, "invalid_request", "user");
    assert_contains(run_as(4, "root", g.a, "token"), "root_squash");
    assert_contains(run_as(4, "alice", g.a, "token --user bob"), "administrator");
    assert_contains(
        shell("setpriv --reuid 41999 --regid 41999 --clear-groups curl -s --unix-socket "
              "%s/socket -d {} http://localhost/v1/tokens",
              g.a->dir)
            .text,
        "knows no user with the uid 41999");

    token = text_trim(run_as(0, "alice", g.a, "token --ttl 200ms"));
    WAIT_FOR(list_with(g.b, token).status == 401);
    expect_problem(list_with(g.a, token), 401, "unauthorized", "expired");
}

TEST(a_revocation_reaches_every_node_and_outlives_restarts)
{
    struct cluster g = cluster_for_users("a,b,c");
    cluster_start(g);
    struct gateway *alice = seen_by("alice", g.b), *bob = seen_by("bob", g.b);
    pid_t stream =
        background(format("%s/stream", test_dir()),
                   "curl -sN -H 'Authorization: Bearer %s' %s/v1/events", alice->token, g.b->url);
    WAIT_FOR(*read_text(format("%s/stream", test_dir())));
    expect(send_json(bob, "DELETE", "/v1/tokens?user=alice", " "), 403);
    gateway_stop(g.c);
    json_t *reply = expect(send_json(g.a, "DELETE", "/v1/tokens?user=alice", " "), 200);
    assert_string_equal(dump(at(reply, "unreached")), "[\"c\"]");
    expect_problem(list_with(g.b, alice->token), 401, "unauthorized", "revoked");
    expect(get(bob, "/v1/transfers"), 200);
    const char *fresh = text_trim(run_as(0, "alice", g.a, "token"));

    gateway_stop(g.a);
    gateway_start(g.a);
    gateway_start(g.c);
    expect(list_with(g.a, alice->token), 401);
    WAIT_FOR(list_with(g.c, alice->token).status == 401);
    expect(list_with(g.c, fresh), 200);
    assert_int_equal(wait_exit(stream), 0);
    assert_contains(run_as(0, "alice", g.c, "token --revoke --user alice"), "revoked");
    expect(list_with(g.b, fresh), 401);
    gateway_stop(g.b);
    gateway_start(g.b);
    expect(list_with(g.b, fresh), 401);
}

/* Who may do what: tokens, signatures, the Unix socket, Host and Origin, and the audit file. */
#include "tests/core/support.h"

#include <curl/curl.h>
#include <sys/stat.h>

#define READ_TOKEN "the-token-that-only-reads"

static struct gateway *with_read_token(void)
{
    struct gateway *a = bare_gateway("a");
    gateway_set(a, "read_token_file", "%s", secret_file("read-token", READ_TOKEN "\r\n"));
    return a;
}

/* Each operation of openapi.yaml as "METHOD PATH ACCESS", with "x" for each parameter. */
static char *operations(void)
{
    return must("awk '/^components:/ { exit } /^  \\// { path = $1; sub(/:$/, \"\", path) } "
                "/^    [a-z]+:$/ { method = toupper($1); sub(/:/, \"\", method) } "
                "$1 == \"x-access:\" { print method, path, $2 }' " SOURCE_DIR "/openapi.yaml | "
                "sed 's/{[a-z_]*}/x/g'");
}

/* "allowed" if the request got past the check of access, whatever the handler made of it. */
static const char *outcome(const struct gateway *gateway, struct call call)
{
    bool stream = !strcmp(call.path, "/v1/events");
    call.method = stream ? "HEAD" : call.method;
    struct response reply = http(gateway, call);
    assert_int_not_equal(reply.status, 0);
    assert_int_not_equal(reply.status, 405);
    assert_lacks(reply.body, "there is no route");
    if (reply.status == 401)
        assert_string_equal(header_of(reply, "WWW-Authenticate"), "Bearer");
    return reply.status == 401 ? "401" : reply.status == 403 ? "403" : "allowed";
}

static void walk_route(const struct gateway *gateway, const char *method, const char *path,
                       const char *wanted)
{
    static uint64_t sequence;
    const char *tokens[] = {"", "wrong", READ_TOKEN, gateway->token}, *got = "";
    for (size_t i = 0; i < COUNT_OF(tokens); i++)
        got =
            format("%s%s ", got, outcome(gateway, (struct call){method, path, .token = tokens[i]}));

    /* A peer's signature, used or fresh, is no token. */
    struct call call = signed_call(
        gateway, (struct peer_call){.instance = instance_of(gateway), .sequence = ++sequence});
    expect(http(gateway, call), 200);
    call.method = method;
    call.path = path;
    got = format("%s%s", got, outcome(gateway, call));
    if (strcmp(got, wanted))
        FAIL("%s %s gave %s, not %s", method, path, got, wanted);
}

static void walk_routes(const struct gateway *gateway, bool status_is_public)
{
    /* With no token, a wrong one, the read token, the write token, and a peer's signature. */
    const char *const wanted[] = {
        "allowed allowed allowed allowed allowed",
        status_is_public ? "allowed 401 allowed allowed allowed" : "401 401 allowed allowed 401",
        "401 401 allowed allowed 401", "401 401 403 allowed 401", "401 401 401 401 401"};
    size_t count = 0;
    for (char *rest = operations(), *line; (line = strsep(&rest, "\n")) && *line; count++) {
        const char *method = strsep(&line, " "), *path = strsep(&line, " ");
        int access = choice_index("open|status|read|write|peer", line);
        bool reads = !strcmp(method, "GET") || !strcmp(path, "/v1/resolve");
        assert_in_range(access, reads ? 0 : 3, 4);
        walk_route(gateway, method, path, wanted[access]);
    }
    assert_int_equal(count, occurrences(must(PSMGATE " reference routes"), "\n"));
}

TEST(every_route_checks_every_kind_of_caller)
{
    struct gateway *a = with_read_token();
    gateway_start(a);
    walk_routes(a, true);
}

/* Whatever listens on every address does so in a network namespace with nothing but loopback. */
TEST(off_loopback_a_listener_needs_tls_or_consent_and_status_needs_a_token)
{
    struct gateway *a = with_read_token();
    gateway_set(a, "listen", "0.0.0.0:%d", a->port);
    gateway_unset(a, "allow_plain_http");
    assert_contains(gateway_refuses(a), "allow_plain_http");

    enter_own_network();
    gateway_set(a, "allow_plain_http", "yes");
    gateway_start(a);
    walk_routes(a, false);
    expect(http(a, (struct call){.path = "/v1/node", .headers = {"Host: a.example.org"}}), 200);
    gateway_stop(a);
    gateway_set(a, "public_read", "yes");
    gateway_set(a, "listen", "[::]:%d", a->port);
    gateway_start(a);
    expect(http(a, (struct call){.path = "/v1/node", .token = ""}), 200);
    expect(http(a, (struct call){.path = "/v1/transfers", .token = ""}), 401);
}

TEST(a_peer_call_that_is_unsigned_altered_or_replayed_is_refused)
{
    struct gateway *a = bare_gateway("a");
    gateway_start(a);
    const char *run = instance_of(a);
    struct call good = signed_call(a, (struct peer_call){.instance = run, .sequence = 1});
    struct call altered[] = {good, good, good, good, good};
    altered[0].headers[1] = NULL;
    altered[1].headers[1] = format("%.40s", good.headers[1]);
    altered[2].headers[0] = format("%s0", good.headers[0]);
    altered[3].body = "{ }";
    altered[4].path = "/v1/cluster/calls/summary";
    for (size_t i = 0; i < COUNT_OF(altered); i++)
        expect_problem(http(a, altered[i]), 401, "bad_signature", "cluster key");
    expect(http(a, good), 200);
    expect_problem(http(a, good), 401, "replayed", "only once");
}

TEST(a_secret_that_others_can_read_is_refused)
{
    const char *const keys[] = {"token_file", "read_token_file", "cluster_key_file",
                                "second_cluster_key_file"};
    const mode_t modes[] = {0644, 0640, 0604, 0620};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        struct gateway *gateway = bare_gateway(keys[i]);
        const char *path = secret_file("shared", "secret");
        chmod(path, modes[i]);
        gateway_set(gateway, keys[i], "%s", path);
        assert_contains(gateway_refuses(gateway),
                        format("%s: %s has mode 0%o, so other users", keys[i], path, modes[i]));
    }
    struct gateway *a = bare_gateway("a");
    gateway_set(a, "token_file", "%s", secret_file("empty", "\n"));
    assert_contains(gateway_refuses(a), "is empty");
}

static struct response from_site(const struct gateway *gateway, const char *host,
                                 const char *origin)
{
    return http(gateway, (struct call){.path = "/v1/node",
                                       .headers = {format("Host: %s", host),
                                                   origin ? format("Origin: %s", origin) : NULL}});
}

TEST(other_sites_pages_are_kept_out)
{
    struct gateway *a = bare_gateway("a");
    gateway_set(a, "allowed_hosts", "proxy.test, *.cluster.test");
    gateway_start(a);
    const char *ours[] = {"localhost:9", "A",           "[::1]:9",
                          "10.0.0.1",    "Proxy.test.", "n.cluster.test:9"};
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        expect(from_site(a, ours[i], format("http://%s", ours[i])), 200);
    const char *others[] = {"other.test", "localhost.other.test", "a.other.test", "xcluster.test"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        expect_problem(from_site(a, others[i], NULL), 403, "host_not_allowed", "allowed_hosts");
    expect(from_site(a, "localhost:9", "https://proxy.test"), 200);
    const char *origins[] = {"http://other.test", "null", "http://localhost:8", "http://10.0.0.1"};
    for (size_t i = 0; i < COUNT_OF(origins); i++)
        expect_problem(from_site(a, "localhost:9", origins[i]), 403, "origin_not_allowed",
                       origins[i]);
}

static const char *socket_path(void)
{
    return format("%s/api.sock", test_dir());
}

static void through_socket(void *curl)
{
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, socket_path());
}

TEST(the_gateways_own_user_needs_no_token_on_the_socket)
{
    struct gateway *a = with_read_token(), *b = bare_gateway("b");
    gateway_set(a, "unix_socket", "%s", socket_path());
    gateway_set(b, "unix_socket", "%s", socket_path());
    gateway_start(a);
    assert_contains(gateway_refuses(b), "Address already in use");
    gateway_kill(a);
    gateway_start(a);
    struct call call = {"POST", "/v1/reload", .token = "", .prepare = through_socket};
    expect(http(a, call), 200);
    assert_contains(
        read_text(format("%s/audit.log", a->state)),
        format("\"who\":\"socket_user\",\"client\":\"uid %d pid %d\"", getuid(), getpid()));
    call.token = READ_TOKEN;
    expect(http(a, call), 403);
    gateway_stop(a);
    assert_false(exists(socket_path()));

    write_text(socket_path(), "somebody's file");
    assert_contains(gateway_refuses(a), "unix_socket");
    assert_string_equal(read_text(socket_path()), "somebody's file");
}

static const char *statuses_for(const char *groups)
{
    return must("for call in 'GET node' 'GET transfers' 'POST reload'; do set -- $call; "
                "setpriv --reuid 65534 %s curl -s --noproxy '*' -o /dev/null -w '%%{http_code} ' "
                "--unix-socket %s -X $1 http://localhost/v1/$2; done",
                groups, socket_path());
}

TEST(other_users_of_the_socket_have_the_rights_of_their_groups)
{
    if (geteuid() != 0)
        test_skip("acting as another user needs root");
    struct gateway *a = bare_gateway("a");
    gateway_set(a, "unix_socket", "%s", socket_path());
    gateway_set(a, "socket_read_group", "no-such-group");
    assert_contains(gateway_refuses(a), "no group named 'no-such-group'");
    gateway_set(a, "socket_read_group", "4001");
    gateway_set(a, "socket_write_group", "root");
    gateway_start(a);
    assert_string_equal(statuses_for("--regid 4000 --clear-groups"), "200 401 401 ");
    assert_string_equal(statuses_for("--regid 4001 --clear-groups"), "200 200 403 ");
    assert_string_equal(statuses_for("--regid 4000 --groups 4002,0"), "200 200 200 ");
}

static const char *audited(const struct gateway *gateway, const char *members)
{
    return must("jq -c '[%s]' %s/audit.log", members, gateway->state);
}

TEST(every_change_is_audited_whatever_the_log_filters)
{
    struct gateway *a = with_read_token();
    gateway_set(a, "transports", "psm2");
    gateway_set(a, "log_subsystems", "core");
    gateway_start(a);
    expect(http(a, (struct call){"PUT", "/v1/files/data/a%0Ab", .body = "private bytes"}), 201);
    expect(http(a, (struct call){"POST", "/v1/reload", .token = READ_TOKEN}), 403);
    expect(http(a, (struct call){"POST", "/v1/reload", .token = "wrong"}), 401);
    expect(get(a, "/v1/transfers"), 200);
    json_t *copy = expect(send_json(a, "POST", "/v1/transfers?wait=60",
                                    "{'source': 'a:data/a\\nb', 'destination': 'a:data/c'}"),
                          200);
    assert_string_equal(
        audited(a, ".who, .method, .target, .status, .body.destination"),
        format("[\"write_token\",\"PUT\",\"/v1/files/data/a%%0Ab\",null,null]\n"
               "[\"write_token\",\"PUT\",\"/v1/files/data/a%%0Ab\",201,null]\n"
               "[\"read_token\",\"POST\",\"/v1/reload\",403,null]\n"
               "[\"write_token\",\"POST\",\"/v1/transfers?wait=60\",null,\"a:data/c\"]\n"
               "[\"peer\",\"RECEIVE\",\"%s/c\",null,null]\n"
               "[\"write_token\",\"POST\",\"/v1/transfers?wait=60\",200,\"a:data/c\"]\n",
               a->data));
    assert_int_equal(occurrences(audited(a, ".location, .transfer"), text_of(copy, "id")), 2);
    assert_lacks(audited(a, "."), a->token);
    assert_lacks(audited(a, "."), "private bytes");
}

TEST(the_audit_file_is_rotated_and_never_rate_limited)
{
    struct gateway *a = bare_gateway("a");
    gateway_set(a, "audit_max_size", "8K");
    gateway_start(a);
    for (int i = 0; i < 80; i++)
        expect(http(a, (struct call){.method = "DELETE", .path = "/v1/transfers/none"}), 404);
    const char *older = read_text(format("%s/audit.log.1", a->state));
    assert_in_range(strlen(older), 8192, 8500);
    assert_int_equal(occurrences(older, "\n") + occurrences(audited(a, ".status"), "[404]"), 80);
}

/* The HTTP server: health, problem documents, paging, events, limits and stopping. */
#include "tests/core/support.h"

#include <sys/socket.h>
#include <sys/un.h>

TEST(describes_itself)
{
    struct gateway *a = bare_gateway("a");
    gateway_start(a);
    assert_string_equal(text_of(expect(get(a, "/healthz"), 200), "status"), "ok");
    json_t *node = expect(get(a, "/v1/node"), 200);
    assert_string_equal(text_of(node, "name"), "a");
    assert_int_equal(int_of(node, "pid"), a->pid);
    assert_string_equal(text_of(node, "exports.0.name"), "data");
    assert_string_equal(get(a, "/openapi.yaml").body, read_text(SOURCE_DIR "/openapi.yaml"));
}

TEST(unknown_routes_methods_and_parameters_are_named)
{
    struct gateway *a = bare_gateway("a");
    gateway_start(a);
    expect_problem(get(a, "/v1/nothing"), 404, "not_found", "/v1/nothing");
    struct response wrong = send_json(a, "POST", "/v1/node", "{}");
    expect_problem(wrong, 405, "method_not_allowed", "GET");
    assert_string_equal(header_of(wrong, "Allow"), "GET");
    expect_problem(get(a, "/v1/peers?limt=1"), 400, "invalid_request", "did you mean 'limit'");
    expect_problem(get(a, "/v1/peers?limit=0"), 400, "invalid_request", "limit");
    expect_problem(get(a, "/v1/peers?limit=1%%00"), 400, "invalid_request", "%00");
    expect_problem(get(a, "/v1/peers?limit=%%zz"), 400, "invalid_request", "two hex digits");
    expect_problem(get(a, "/v1/peers?limit=1&limit=2"), 400, "invalid_request", "twice");

    struct response odd = get(a, "/v1/\xff\"");
    assert_string_equal(header_of(odd, "Content-Type"), "application/problem+json");
    assert_string_equal(text_of(odd.json, "type"), "urn:psmgate:problem:not_found");
    assert_int_equal(int_of(odd.json, "status"), 404);
}

static struct response post(const struct gateway *gateway, const char *body, const char *header)
{
    return http(gateway,
                (struct call){
                    .method = "POST", .path = "/v1/transfers", .body = body, .headers = {header}});
}

TEST(malformed_and_oversized_requests_are_refused)
{
    struct gateway *a = bare_gateway("a");
    gateway_set(a, "max_body_size", "64K");
    gateway_start(a);
    expect_problem(post(a, "", NULL), 400, "malformed_json", "empty");
    expect_problem(post(a, "{\n\"source\": }", NULL), 400, "malformed_json", "line 2");
    expect_problem(post(a, "{\"a\": 1, \"a\": 2}", NULL), 400, "malformed_json", "duplicate");
    expect_problem(post(a, "\xef\xbb\xbf{\"sorce\": 1}", NULL), 400, "invalid_request", "'source'");
    expect_problem(post(a, format("{}%65534s", ""), NULL), 400, "invalid_request", "missing");
    const char *large = format("{}%65535s", "");
    expect_problem(post(a, large, NULL), 413, "too_large", "max_body_size");
    expect_problem(post(a, large, "Expect: 100-continue"), 413, "too_large", "65536");
    expect_problem(post(a, large, "Transfer-Encoding: chunked"), 413, "too_large", "65536");
    expect_problem(get(a, "/v1/%017000d", 0), 413, "too_large", "URL");
    assert_contains(read_until(connect_and_send(a, "GET / HTTP/9.9\r\n\r\n"), "\n"), " 505 ");
    expect(get(a, "/healthz"), 200);
}

TEST(a_list_is_walked_by_its_cursor)
{
    struct gateway *a = bare_gateway("a");
    gateway_set(a, "peer", "n[08-12],a=http://127.0.0.{number}:1/{node}/");
    gateway_start(a);
    const char *names = "";
    for (const char *cursor = "0"; cursor;) {
        json_t *page = expect(get(a, "/v1/peers?limit=2&cursor=%s", cursor), 200);
        for (size_t i = 0; i < count_of(page, "peers"); i++)
            names = format("%s %s", names, text_of(page, format("peers.%zu.name", i)));
        cursor = json_string_value(at(page, "next_cursor"));
    }
    assert_string_equal(names, " n08 n09 n10 n11 n12");
    assert_string_equal(text_of(get(a, "/v1/peers").json, "peers.0.url"), "http://127.0.0.8:1/n08");
}

TEST(one_gateway_holds_a_state_folder_and_makes_its_secrets_once)
{
    struct gateway *a = bare_gateway("a"), *b = bare_gateway("b");
    gateway_unset(a, "token_file");
    gateway_unset(a, "cluster_key_file");
    gateway_start(a);
    assert_string_equal(
        must("cd %s; stat -c %%a . token cluster.key journal.db audit.log", a->state),
        "700\n600\n600\n600\n600\n");
    a->token = text_trim(read_text(format("%s/token", a->state)));
    assert_int_equal(strlen(a->token), 64);
    gateway_set(b, "state_dir", "%s", a->state);
    assert_contains(gateway_refuses(b), "another psmgate is using the state folder");
    assert_string_equal(read_text(format("%s/url", a->state)), a->url);
    gateway_set(b, "state_dir", "%s", b->state);
    gateway_set(b, "listen", "%s:%d", test_host(), a->port);
    assert_contains(gateway_refuses(b), "Address already in use");

    gateway_kill(a);
    gateway_start(a);
    expect(get(a, "/v1/transfers"), 200);
}

static void set_drain(const struct gateway *gateway, bool drained)
{
    expect(http(gateway, (struct call){.method = drained ? "POST" : "DELETE", .path = "/v1/drain"}),
           200);
}

static const char *first_id(const char *events)
{
    const char *id = strstr(read_text(events), "id: ");
    assert_non_null(id);
    return format("%.*s", (int)strcspn(id + 4, "\n"), id + 4);
}

TEST(a_stream_goes_on_after_the_last_event_seen)
{
    struct gateway *a = bare_gateway("a");
    gateway_start(a);
    const char *live = follow_events(a, NULL);
    set_drain(a, true);
    set_drain(a, false);
    WAIT_FOR(occurrences(read_text(live), "event: drain") == 2);
    const char *id = first_id(live), *resumed = follow_events(a, id);
    WAIT_FOR(strstr(read_text(resumed), "event: drain"));
    assert_int_equal(strtoull(first_id(resumed), NULL, 10), strtoull(id, NULL, 10) + 1);
    expect_problem(http(a, (struct call){.path = "/v1/events", .headers = {"Last-Event-ID: x"}}),
                   400, "invalid_request", "Last-Event-ID");

    gateway_stop(a);
    gateway_start(a);
    resumed = follow_events(a, id);
    WAIT_FOR(strstr(read_text(resumed), "event: reset"));
}

TEST(a_stream_without_a_token_shows_no_transfer)
{
    struct gateway *a = bare_gateway("a");
    gateway_allow(a, WARN_TRANSFER_FAILED);
    write_text(format("%s/x", a->data), "x");
    gateway_start(a);
    const char *trusted = follow_events(a, NULL);
    int stranger = connect_and_send(a, "GET /v1/events HTTP/1.0\r\n\r\n");
    read_until(stranger, ": alive");
    send_json(a, "POST", "/v1/transfers", "{'source': 'a:data/x', 'destination': 'a:data/secret'}");
    WAIT_FOR(strstr(read_text(trusted), "data/secret"));
    set_drain(a, true);
    const char *seen = read_until(stranger, "event: drain");
    assert_contains(seen, "event: drain");
    assert_lacks(seen, "secret");
}

TEST(sigterm_ends_streams_and_half_sent_requests_cleanly)
{
    struct gateway *a = bare_gateway("a");
    gateway_start(a);
    int stream = connect_and_send(a, "GET /v1/events HTTP/1.1\r\nHost: a\r\n\r\n");
    read_until(stream, ": alive");
    connect_and_send(a, "GET /v1/node HTTP/1.1\r\nHo");
    connect_and_send(a, "POST /v1/cluster/calls/ping HTTP/1.1\r\nContent-Length: 9\r\n\r\n{");
    gateway_stop(a);
    assert_contains(read_until(stream, "0\r\n\r\n"), "0\r\n\r\n");
    assert_contains(gateway_log(a), "stopping: Terminated");
}

static bool has_heard(int systemd, const char *state)
{
    char text[64] = "";
    return recv(systemd, text, sizeof text - 1, MSG_DONTWAIT) > 0 && !strcmp(text, state);
}

TEST(systemd_hears_of_the_start_the_pulse_and_the_stop)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/notify", test_dir());
    int systemd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(systemd, (void *)&address, sizeof address), 0);
    struct gateway *a = bare_gateway("a");
    gateway_env(a, "NOTIFY_SOCKET", "%s", address.sun_path);
    gateway_env(a, "WATCHDOG_USEC", "400000");
    gateway_allow(a, "has not answered");
    gateway_start(a);
    WAIT_FOR(has_heard(systemd, "READY=1"));
    WAIT_FOR(has_heard(systemd, "WATCHDOG=1"));
    kill(a->pid, SIGTERM);
    WAIT_FOR(has_heard(systemd, "STOPPING=1"));
    close(systemd);
}

/* SIGHUP and POST /v1/reload. */
#include "tests/core/support.h"

static struct gateway *from_file(const char *name)
{
    struct gateway *gateway = bare_gateway(name);
    gateway_unset(gateway, "export");
    configure(gateway, "export = data=%s", gateway->data);
    return gateway;
}

static json_t *setting(const struct gateway *gateway, const char *name)
{
    return find_by(at(expect(get(gateway, "/v1/config"), 200), "settings"), "name", name);
}

TEST(sighup_puts_new_peers_exports_tokens_and_log_filters_in_force)
{
    struct gateway *a = from_file("a"), *b = bare_gateway("b");
    gateway_start(a);
    gateway_start(b);
    const char *audit = format("%s/audit.log", a->state);
    int stream = connect_and_send(
        a, format("GET /v1/events HTTP/1.0\r\nAuthorization: Bearer %s\r\n\r\n", a->token));
    read_until(stream, ": alive");

    configure(a, "export = other=%s:ro\npeer = b=%s\nlog_level = debug", a->data, b->url);
    secret_file("a/token", "a-new-token");
    must("mv %s %s.old", audit, audit);
    kill(a->pid, SIGHUP);
    WAIT_FOR(strstr(read_text(audit), "SIGHUP"));
    expect(get(a, "/v1/transfers"), 401);
    a->token = "a-new-token";
    expect(get(a, "/v1/files/other"), 200);
    expect_problem(get(a, "/v1/files/data"), 404, "unknown_export", "data");
    expect(ask_peer(a, "b"), 200);
    assert_lacks(read_until(stream, "event: peer"), "event: peer"); /* its token is withdrawn */
    assert_string_equal(text_of(setting(a, "log_level"), "value"), "debug");
    WAIT_FOR(strstr(gateway_log(a), "debug api: GET /v1/config: 200"));

    configure(a, "%s", "");
    expect(reload(a), 200);
    expect_problem(ask_peer(a, "b"), 404, "unknown_peer", "b");
    configure(a, "peer = b=%s", b->url);
    expect(reload(a), 200);
    expect(ask_peer(a, "b"), 200);
}

TEST(a_bad_file_changes_nothing_and_fixed_settings_wait_for_a_restart)
{
    struct gateway *a = from_file("a");
    gateway_allow(a, "the old settings stay in force");
    gateway_allow(a, "max_endpoints needs a restart");
    gateway_start(a);
    const char *const rows[][2] = {{"pears = x", "line 3: unknown setting 'pears'"},
                                   {"export = gone=/nowhere", "/nowhere"},
                                   {"peer = c=c:7470", "not a URL"},
                                   {"read_token_file = /nowhere", "read_token_file"},
                                   {"second_cluster_key_file = /nowhere", "second_cluster_key"},
                                   {"audit_file = /nowhere/audit", "audit_file"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        configure(a, "export = other=/\npeer = b=http://127.0.0.1:1\n%s", rows[i][0]);
        expect_problem(reload(a), 422, "bad_settings", rows[i][1]);
        assert_string_equal(text_of(get(a, "/v1/node").json, "exports.0.name"), "data");
        assert_int_equal(count_of(get(a, "/v1/peers").json, "peers"), 0);
        assert_int_equal(count_of(setting(a, "peers"), "value"), 0);
    }
    configure(a, "export = other=%s\nmax_endpoints = 9", a->data);
    assert_string_equal(dump(expect(reload(a), 200)),
                        "{\"changed\":[\"exports\"],\"needs_restart\":[\"max_endpoints\"]}");
    assert_int_equal(int_of(setting(a, "max_endpoints"), "value"), 4);
    assert_string_equal(text_of(setting(a, "max_endpoints"), "origin"), "default");
}

TEST(a_transfer_goes_on_through_reloads)
{
    struct gateway *a = gateway_new("a"), *b = gateway_new("b");
    gateway_link(a, b);
    gateway_start(a);
    gateway_start(b);
    write_random(format("%s/file", a->data), 4 << 20, 1);
    const char *id =
        text_of(expect(send_json(a, "POST", "/v1/transfers",
                                 "{'source': 'a:data/file', 'destination': 'b:data/file', "
                                 "'rate_limit': 4000000}"),
                       202),
                "id");
    json_t *transfer;
    do {
        kill(b->pid, SIGHUP);
        expect(reload(a), 200);
        transfer = expect(get(a, "/v1/transfers/%s?wait=0.05", id), 200);
    } while (choice_index("queued|running", text_of(transfer, "state")) >= 0);
    assert_string_equal(text_of(transfer, "state"), "succeeded");
    assert_int_equal(int_of(transfer, "bytes_sent"), 4 << 20);
    assert_true(same_content(format("%s/file", a->data), format("%s/file", b->data)));
}

/* psmgate init, TLS for clients and between gateways, and IPv6. */
#include "base/settings.h"
#include "tests/core/support.h"

#include <curl/curl.h>

static const char *trusted; /* the file of authorities for the next request */

static void trust(void *curl)
{
    curl_easy_setopt(curl, CURLOPT_CAINFO, trusted);
}

static struct response secure(const struct gateway *gateway, const char *dir, struct call call)
{
    trusted = format("%s/ca.crt", dir);
    call.prepare = trust;
    return http(gateway, call);
}

static const char *initialise(const char *name, const char *host)
{
    const char *dir = format("%s/%s", test_dir(), name);
    must(PSMGATE " init a --dir %s --host %s --owner %d", dir, host, getuid());
    return dir;
}

static void use_certificate(struct gateway *gateway, const char *dir)
{
    gateway->url = format("https://%s:%d", test_host(), gateway->port);
    configure(gateway, "tls_cert_file = %s/tls.crt\ntls_key_file = %s/tls.key", dir, dir);
}

TEST(what_init_writes_runs_a_cluster_that_copies_with_tls)
{
    const char *dir = format("%s/etc", test_dir()), *network = test_host();
    network = format("%.*s", (int)(strrchr(network, '.') - network), network);
    int port = 20000 + getpid() % 256;
    assert_contains(must(PSMGATE " init 'n[01-02]' --dir %s --host '%s.{number}' --port %d "
                                 "--export etc=%s:ro --owner %d",
                         dir, network, port, dir, getuid()),
                    "psmgate serve --config");
    assert_string_equal(must("cd %s; stat -c '%%a %%n' *", dir),
                        "644 ca.crt\n600 cluster.key\n644 psmgate.ini\n600 read-token\n"
                        "644 tls.crt\n600 tls.key\n600 token\n");
    struct gateway *nodes[] = {gateway_new("n01"), gateway_new("n02")};
    gateway_unset(nodes[0], "export");
    for (int i = 0; i < 2; i++) {
        gateway_unset(nodes[i], "token_file");
        gateway_unset(nodes[i], "cluster_key_file");
        gateway_set(nodes[i], "config", "%s/psmgate.ini", dir);
        gateway_set(nodes[i], "listen", "%s.%d:%d", network, i + 1, port);
        nodes[i]->url = format("https://%s.%d:%d", network, i + 1, port);
        nodes[i]->token = text_trim(read_text(format("%s/token", dir)));
        gateway_start(nodes[i]);
    }
    struct call copy = {"POST", "/v1/transfers?wait=60",
                        .body =
                            "{\"source\": \"n01:etc/ca.crt\", \"destination\": \"n02:data/x\"}"};
    assert_string_equal(text_of(expect(secure(nodes[0], dir, copy), 200), "state"), "succeeded");
    assert_true(same_content(format("%s/ca.crt", dir), format("%s/x", nodes[1]->data)));
    assert_contains(must("curl -s --noproxy '*' --cacert %s/ca.crt %s/healthz", dir, nodes[0]->url),
                    "ok");
    assert_string_equal(read_text(format("%s/url", nodes[0]->state)), nodes[0]->url);
}

TEST(with_tls_only_lanes_over_ip_are_encrypted_by_default)
{
    static const char *const transports[] = {"psm2", "ofi"};
    const char *dir = initialise("etc", test_host());
    struct gateway *a = gateway_new("a"), *b = gateway_new("b"), *c = gateway_new("c");
    struct gateway *all[] = {a, b, c};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        use_certificate(all[i], dir);
        gateway_set(all[i], "tls_ca_file", "%s/ca.crt", dir);
        gateway_set(all[i], "transports", "%s", i ? transports[i - 1] : "psm2,ofi");
    }
    gateway_link(a, b);
    gateway_link(a, c);
    gateway_allow(a, "falls back to ofi");
    gateway_allow(c, "falls back to ofi");
    for (size_t i = 0; i < COUNT_OF(all); i++)
        gateway_start(all[i]);
    write_text(format("%s/x", a->data), "x");
    for (size_t i = 1; i < COUNT_OF(all); i++) {
        struct call copy = {
            "POST", "/v1/transfers?wait=60",
            .body =
                format("{\"source\": \"a:data/x\", \"destination\": \"%s:data/x\"}", all[i]->name)};
        json_t *done = expect(secure(a, dir, copy), 200);
        assert_contains(text_of(done, "transport"), transports[i - 1]);
        assert_int_equal(json_is_true(at(done, "encrypted")), all[i] == c);
    }
}

static const char *init_refuses(const char *words)
{
    struct output output = shell(PSMGATE " init --dir %s/etc %s", test_dir(), words);
    assert_in_range(output.status, 1, 2);
    assert_lacks(output.text, "Sanitizer");
    return output.text;
}

TEST(init_names_what_is_wrong_and_overwrites_nothing)
{
    assert_contains(init_refuses(""), "name the nodes");
    assert_contains(init_refuses("'n[2-1]'"), "backwards");
    assert_contains(init_refuses("a --prot 1"), "did you mean 'port'");
    assert_contains(init_refuses("a --export data=here"), "absolute");
    assert_contains(init_refuses("a,b --host '10.0.0.{number}'"), "not a name");
    assert_contains(init_refuses("'r[1-2]n1' --host '10.0.0.{number}'"), "both r1n1 and r2n1");
    assert_contains(init_refuses("a --export d=/x --export d=/y"), "two exports are named d");
    assert_contains(init_refuses("a --owner no-such-user"), "no user");
    assert_false(exists(format("%s/etc", test_dir())));
    write_text(format("%s/etc/token", test_dir()), "in use");
    assert_contains(init_refuses("a"), "token exists");
    assert_string_equal(must("cat %s/etc/*", test_dir()), "in use");

    must(PSMGATE " init a --plain-http --dir %s/plain --install-dir /etc/x", test_dir());
    const char *text = read_text(format("%s/plain/psmgate.ini", test_dir()));
    assert_contains(text, "token_file = /etc/x/token\n");
    assert_contains(text, "allow_plain_http = yes\n\npeer = a=http://{node}:7470\n");
    assert_lacks(must("ls %s/plain", test_dir()), "tls");
}

TEST(the_folder_of_init_can_be_entered_whatever_the_umask)
{
    must("umask 077; " PSMGATE " init a --dir %s/etc/psmgate", test_dir());
    assert_string_equal(must("cd %s; stat -c %%a etc etc/psmgate etc/psmgate/token", test_dir()),
                        "755\n755\n600\n");
}

TEST(a_setting_can_be_added_at_the_end_of_the_file_of_init)
{
    char *path = format("%s/etc/psmgate.ini", test_dir());
    must(PSMGATE " init a --dir %s/etc --export export=/x && echo 'state_dir = /y' >>%s",
         test_dir(), path);
    struct error err;
    struct settings *settings = settings_load(2, (char *[]){"--config", path}, &err);
    if (!settings)
        FAIL("%s", err.detail);
    assert_string_equal(settings->state_dir, "/y");
    assert_int_equal(settings->exports.count, 1);
    assert_string_equal(settings->exports.items[0], "export=/x");
    settings_free(settings);
}

TEST(a_peer_must_show_a_trusted_certificate_for_its_address)
{
    const char *right = initialise("right", test_host()), *misnamed = initialise("misnamed", "x");
    struct gateway *a = bare_gateway("a"), *b = bare_gateway("b");
    use_certificate(b, misnamed);
    gateway_link(a, b);
    gateway_allow(a, "does not trust the certificate");
    gateway_allow(a, "not certificates in PEM");
    configure(a, "tls_ca_file = %s/ca.crt", misnamed);
    gateway_start(a);
    gateway_start(b);
    expect_problem(ask_peer(a, "b"), 502, "peer_mismatch", "does not trust the certificate");

    use_certificate(b, right);
    kill(b->pid, SIGHUP);
    WAIT_FOR(secure(b, right, (struct call){.path = "/healthz"}).status == 200);
    expect_problem(ask_peer(a, "b"), 502, "peer_mismatch", "tls_ca_file");
    must("cat %s/ca.crt >>%s/ca.crt", right, misnamed);
    expect(reload(a), 200);
    write_text(format("%s/ca.crt", misnamed), "spoiled");
    expect_problem(reload(a), 422, "bad_settings", "not certificates in PEM");
    expect(ask_peer(a, "b"), 200);
}

TEST(a_bad_certificate_or_key_leaves_the_old_one_in_force)
{
    const char *dir = initialise("one", test_host()), *other = initialise("other", test_host());
    struct gateway *a = bare_gateway("a");
    use_certificate(a, dir);
    gateway_allow(a, "not reloaded");
    gateway_start(a);
    const char *const rows[][2] = {{"echo x >$d/tls.crt", "not a certificate in PEM"},
                                   {"cp $o/tls.crt $d", "not the key of the certificate"},
                                   {"echo x >$d/tls.key", "not a private key"},
                                   {"cp $o/tls.key $d; chmod 644 $d/tls.key", "other users"},
                                   {"chmod 600 $d/tls.key; : >$i", "needs a restart"}};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        must("d=%s o=%s i=%s/psmgate.ini; %s", dir, other, a->dir, rows[i][0]);
        expect_problem(secure(a, dir, (struct call){.method = "POST", .path = "/v1/reload"}), 422,
                       "bad_settings", rows[i][1]);
    }
}

static long cpu_ticks(pid_t pid)
{
    return strtol(must("awk '{ print $14 + $15 }' /proc/%d/stat", pid), NULL, 10);
}

TEST(a_stalled_handshake_costs_no_time_and_is_closed)
{
    const char *dir = initialise("one", test_host());
    struct gateway *a = bare_gateway("a");
    use_certificate(a, dir);
    gateway_set(a, "http_idle_timeout", "1");
    gateway_start(a);
    long before = cpu_ticks(a->pid);
    int stalled = connect_and_send(a, "\x16\x03");
    WAIT_FOR(is_closed(stalled));
    assert_in_range(cpu_ticks(a->pid) - before, 0, sysconf(_SC_CLK_TCK) / 3);

    assert_lacks(read_until(connect_and_send(a, "GET /healthz HTTP/1.0\r\n\r\n"), "ok"), "ok");
    connect_and_send(a, "\x16\x03");
    WAIT_FOR(secure(a, dir, (struct call){.path = "/healthz"}).status == 200);
    gateway_stop(a);
}

TEST(gateways_listen_and_call_over_ipv6)
{
    if (!strstr(read_text("/proc/net/if_inet6"), "00000000000000000000000000000001"))
        test_skip("this host has no ::1");
    struct gateway *a = bare_gateway("a"), *b = bare_gateway("b");
    gateway_unset(b, "allow_plain_http");
    gateway_set(b, "listen", "[::1]:0");
    gateway_start(b);
    b->url = read_text(format("%s/url", b->state));
    assert_contains(b->url, "http://[::1]:");
    expect(http(b, (struct call){.path = "/v1/node", .token = ""}), 200);
    gateway_link(a, b);
    gateway_start(a);
    expect(ask_peer(a, "b"), 200);
}

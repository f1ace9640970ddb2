/* libfabric's name-server protocol: on raw sockets, and with the real library at the other end. */
#include "tests/names/support.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>

#define ADD "0000000000000000"
#define DELETE "0001000000000000"
#define QUERY "0002000000000000"
#define HIT "0003000000000000"
#define MISS "00030000fffffffe"
#define SEVEN "07000000"
#define NAME "020b0500000000000000000000000000"
#define OTHER_NAME "020c0600000000000000000000000000"
#define PROGRAM BUILD_DIR "/test-bin/fabric_program"

static struct gateway *a;
static struct wire_port port;

static void start(void)
{
    a = names_gateway("a");
    port = serve_wire(a);
    gateway_start(a);
}

static const char *ask(const char *hex)
{
    return wire(port.number, hex);
}

static const char *server_state(const struct gateway *gateway)
{
    return text_of(expect(get(gateway, "/v1/node"), 200), "name_server.state");
}

static size_t listed(void)
{
    return count_of(expect(get(a, "/v1/names?prefix=libfabric/"), 200), "names");
}

/* ---- Raw sockets ---- */

TEST(adds_queries_and_deletes_share_the_registry_with_rest)
{
    start();
    assert_string_equal(ask(QUERY SEVEN), MISS);
    assert_string_equal(ask(ADD SEVEN "020b050000000000 00 deadbeefcafe77"), "");
    assert_string_equal(ask(QUERY SEVEN), HIT SEVEN NAME);
    assert_string_equal(ask(QUERY "00000000"), HIT SEVEN NAME);
    json_t *entry = expect(get(a, "/v1/names/libfabric/a/7"), 200);
    assert_string_equal(text_of(entry, "address"), ADDRESS);
    assert_string_equal(text_of(entry, "origin"), "libfabric");

    ask(ADD SEVEN OTHER_NAME); /* the program crashed, and this is its successor */
    ask(DELETE SEVEN NAME);
    assert_string_equal(ask(QUERY SEVEN), HIT SEVEN OTHER_NAME);
    gateway_stop(a);
    gateway_start(a);
    assert_string_equal(server_state(a), "listening");
    assert_string_equal(ask(QUERY SEVEN), HIT SEVEN OTHER_NAME);
    ask(DELETE SEVEN OTHER_NAME);
    assert_int_equal(listed(), 0);
    assert_string_equal(
        must(
            "jq -j 'select(.who == \"name_server\") | \"\\(.method) \\(.service), \"' %s/audit.log",
            a->state),
        "ADD 7, ADD 7, DELETE 7, ");
    expect_problem(get(a, "/v1/names?limit=2001"), 400, "invalid_request", "2000");

    put_name(a, "db", ADDRESS, ", 'service': 7");
    put_name(a, "tcp", "fi_sockaddr_in://10.0.0.1:4000", ", 'service': 7");
    ask(DELETE SEVEN NAME); /* without a token, it cannot remove what needed one */
    assert_string_equal(ask(QUERY SEVEN), HIT SEVEN NAME);

    ask(ADD "08000000 020b050000000000 0103 beefcafe7777");
    assert_string_equal(resolved(a, "service=8"), "fi_addr_psmx2://50b02:301");
    expect(delete_name(a, "libfabric/a/8"), 204);
    assert_string_equal(ask(QUERY "08000000"), MISS);
}

TEST(an_entry_that_its_program_never_deletes_ends_with_its_lease)
{
    a = names_gateway("a");
    port = serve_wire(a);
    gateway_set(a, "name_server_ttl", "0.2");
    gateway_start(a);
    ask(ADD SEVEN NAME);
    WAIT_FOR(name_count(a, "expired") == 1);
    assert_string_equal(ask(QUERY SEVEN), MISS);
}

TEST(short_silent_slow_and_wrong_clients_hold_up_nobody)
{
    start();
    put_name(a, "db", ADDRESS, ", 'service': 7");
    static const char *const wrong[] = {"0102000000000000" SEVEN,
                                        "0009000000000000" SEVEN,
                                        "0002",
                                        ADD SEVEN "020b",
                                        HIT SEVEN NAME,
                                        ADD "00000000" NAME,
                                        ADD SEVEN "ffff000000000000 0200000000000000"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_string_equal(ask(wrong[i]), "");
    assert_int_equal(name_count(a, "wire_refused"), COUNT_OF(wrong));
    assert_int_equal(listed(), 0);

    int idle[400]; /* more than the server keeps */
    for (size_t i = 0; i < COUNT_OF(idle); i++) {
        idle[i] = wire_connect(port.number);
        wire_send(idle[i], i % 4 ? "00" : "");
    }
    int slow = wire_connect(port.number);
    wire_send(slow, "000200");
    assert_string_equal(ask(QUERY SEVEN), HIT SEVEN NAME);
    wire_send(slow, "0000000000" SEVEN);
    assert_string_equal(wire_read(slow), HIT SEVEN NAME);
    assert_true(name_count(a, "wire_refused") > (int64_t)COUNT_OF(wrong));
    gateway_stop(a);
    for (size_t i = 0; i < COUNT_OF(idle); i++)
        close(idle[i]);
}

TEST(a_port_that_is_taken_is_warned_of_and_taken_later)
{
    a = names_gateway("a");
    port = serve_wire(a);
    gateway_allow(a, "name server is not served here");
    int holder = wire_listen(port.number);
    gateway_start(a);
    json_t *node = expect(get(a, "/v1/node"), 200);
    assert_string_equal(text_of(node, "name_server.state"), "port_taken");
    assert_int_equal(int_of(node, "name_server.port"), port.number);
    assert_contains(gateway_log(a), format("port %d", port.number));
    put_name(a, "db", ADDRESS, ", 'service': 7");
    close(holder);
    WAIT_FOR(!strcmp(server_state(a), "listening"));
    assert_string_equal(ask(QUERY SEVEN), HIT SEVEN NAME);
}

static void need_namespaces(void)
{
    if (shell("unshare -rmn true").status)
        test_skip("this user cannot make namespaces");
}

/* Adds a service from an address of the gateway's network namespace, and waits for the close. */
static void add_from(const char *from, const char *to, uint8_t service)
{
    pid_t child = fork();
    if (child) {
        assert_int_equal(wait_exit(child), 0);
        return;
    }
    struct sockaddr_in here = {AF_INET, .sin_addr = {inet_addr(from)}};
    struct sockaddr_in there = {AF_INET, htons((uint16_t)port.number), .sin_addr = {inet_addr(to)}};
    uint8_t add[28] = {[8] = service, [12] = 2};
    bool ok = !setns(open(format("/proc/%d/ns/user", a->pid), O_RDONLY), 0) &&
              !setns(open(format("/proc/%d/ns/net", a->pid), O_RDONLY), 0);
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    _exit(!(ok && !bind(fd, (struct sockaddr *)&here, sizeof here) &&
            !connect(fd, (struct sockaddr *)&there, sizeof there) &&
            write(fd, add, sizeof add) == sizeof add && !read(fd, add, 1)));
}

TEST(only_this_host_may_add_and_it_may_use_localhost)
{
    need_namespaces();
    a = names_gateway("a");
    port = serve_wire(a);
    gateway_set(a, "listen", "10.9.0.1:7470");
    gateway_allow(a, "10.9.0.2 tried to change an entry");
    gateway_allow(a, "plain HTTP");
    a->prefix = "unshare -rn sh -c 'PATH=$PATH:/usr/sbin; ip link set lo up; "
                "ip address add 10.9.0.1/24 dev lo; exec \"$@\"' sh";
    gateway_start(a);
    add_from("10.9.0.1", "10.9.0.1", 1);
    add_from("10.9.0.2", "10.9.0.1", 2);
    add_from("127.0.0.1", "127.0.0.1", 3);
    const char *names = must("nsenter -t %d -U -n --preserve-credentials curl -s --noproxy '*' -H "
                             "'Authorization: Bearer %s' http://10.9.0.1:7470/v1/names",
                             a->pid, a->token);
    assert_contains(names, "libfabric/a/1");
    assert_lacks(names, "libfabric/a/2");
    assert_contains(names, "libfabric/a/3");
}

TEST(a_name_host_that_is_absent_or_is_something_else_is_not_a_miss)
{
    int other_port = test_port(), other = wire_listen(other_port);
    a = names_gateway("a");
    gateway_set(a, "name_host", "absent=%s:%d", test_host(), test_port());
    gateway_set(a, "name_host", "other=%s:%d", test_host(), other_port);
    gateway_start(a);
    assert_string_equal(server_state(a), "off");
    expect_problem(get(a, "/v1/resolve?node=absent"), 502, "peer_unreachable", "refused");
    expect_problem(get(a, "/v1/resolve?node=other&name=db"), 400, "invalid_request", "'service'");
    const char *reply = get_later(a, "/v1/resolve?node=other");
    int fd = accept(other, NULL, NULL);
    wire_send(fd, "485454502f312e31");
    WAIT_FOR(strstr(read_text(reply), "bad_reply"));
    expect_problem(get(a, "/v1/resolve?node=other"), 502, "peer_unreachable", "timed out");
    close(fd);
    close(other);

    struct gateway *b = names_gateway("b");
    gateway_set(b, "name_host", "x=host:port");
    assert_contains(gateway_refuses(b), "NAME=HOST:PORT");
}

/* ---- The real library ---- */

static const char *on_psm2(const char *command)
{
    return format("env FI_PSM2_UUID=%s " SOURCE_DIR "/tests/names/with-fake-hfi %s/hfi %s %s",
                  port.uuid, test_dir(), test_host(), command);
}

static pid_t start_service(const char *log)
{
    pid_t pid = background(log, "%s", on_psm2(PROGRAM " serve 7"));
    WAIT_FOR(strstr(read_text(log), "ready") || !process_alive(pid));
    assert_contains(read_text(log), "ready");
    return pid;
}

TEST(fi_info_resolves_a_name_registered_with_curl)
{
    need_namespaces();
    start();
    must("curl -sf --noproxy '*' -X PUT -H 'Authorization: Bearer %s' %s/v1/names/db "
         "-d '{\"address\": \"" ADDRESS "\", \"service\": 7}'",
         a->token, a->url);
    assert_contains(must("%s", on_psm2("fi_info -p psm2 -n localhost -P 7 -v")),
                    "dest_addr: " ADDRESS);
    assert_int_not_equal(shell("%s", on_psm2("fi_info -p psm2 -n localhost -P 8")).status, 0);
}

TEST(two_programs_meet_through_the_gateway_and_their_entries_go_when_they_exit)
{
    need_namespaces();
    start();
    const char *events = follow_events(a, NULL), *log = format("%s/server.log", test_dir());
    pid_t server = start_service(log);
    json_t *entry = expect(get(a, "/v1/resolve?service=7&wait=50"), 200);
    assert_int_equal(int_of(entry, "decoded.pid"), server);
    assert_true(json_is_true(at(entry, "decoded.shm_only")));

    assert_contains(must("%s", on_psm2(PROGRAM " send localhost 7 hello")), "got: thank you");
    assert_int_equal(wait_exit(server), 0);
    assert_contains(read_text(log), "got: hello");
    WAIT_FOR(name_count(a, "wire_deletes") == 2);
    assert_int_equal(name_count(a, "wire_adds"), 2);
    assert_int_equal(listed(), 0);

    server = start_service(format("%s/killed.log", test_dir()));
    WAIT_FOR(listed() == 1);
    kill(server, SIGKILL);
    wait_exit(server);
    WAIT_FOR(strstr(read_text(events), "\"change\":\"exited\""));
    assert_int_equal(listed(), 0);
}

TEST(the_gateway_resolves_against_the_server_in_a_libfabric_program)
{
    need_namespaces();
    port = wire_port_new();
    a = names_gateway("a");
    gateway_set(a, "uuid", "%s", port.uuid);
    gateway_set(a, "name_host", "plain=%s", test_host());
    gateway_start(a);
    pid_t server = start_service(format("%s/server.log", test_dir()));
    json_t *found = expect(get(a, "/v1/resolve?node=plain&wait=50"), 200);
    assert_string_equal(text_of(found, "address"), format("fi_addr_psmx2://%x0000000a:0", server));
    assert_int_equal(int_of(found, "service"), 7);
    assert_string_equal(text_of(found, "via"), "name_server");
    assert_string_equal(resolved(a, "node=plain&service=7"), text_of(found, "address"));
    assert_string_equal(resolved(a, "node=plain&service=8"), "not_found");
}

/* Too many connections, clients that do not read or send, and no descriptors left. */
#include "tests/core/support.h"

#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#define STREAM "GET /v1/events HTTP/1.0\r\n\r\n"

enum {
    CROWD = 1000
};

static void need_descriptors(void)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &files) != 0 || files.rlim_cur < 4 * CROWD)
        test_skip("the limit on open files is below 4,000");
}

/* Silent, slow in the headers, slow in the body, and idle after a request. */
static void gather_crowd(const struct gateway *gateway, int crowd[CROWD])
{
    static const char *const sent[] = {
        "", "GET /v1/node HTTP/1.1\r\nHost: a\r\nX-Slow: ",
        "POST /v1/cluster/calls/ping HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n{",
        "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n"};
    for (size_t i = 0; i < CROWD; i++)
        crowd[i] = connect_and_send(gateway, sent[i % COUNT_OF(sent)]);
}

static size_t count_open(const int *clients, size_t total)
{
    size_t count = 0;
    for (size_t i = 0; i < total; i++)
        count += !is_closed(clients[i]);
    return count;
}

static void expect_service(const struct gateway *gateway)
{
    expect(get(gateway, "/healthz"), 200);
    const char *path = format("/v1/files/data/%d", test_port());
    expect(http(gateway, (struct call){"PUT", path, .body = "bytes"}), 201);
    assert_string_equal(get(gateway, "%s", path).body, "bytes");
}

TEST(a_thousand_idle_or_slow_clients_hinder_nobody_and_time_out)
{
    int crowd[CROWD];
    need_descriptors();
    struct gateway *a = bare_gateway("a");
    gateway_set(a, "http_idle_timeout", "2");
    gateway_start(a);
    size_t before = descriptor_count(a->pid);
    gather_crowd(a, crowd);
    expect_service(a);
    WAIT_FOR(count_open(crowd, CROWD) == 0);
    WAIT_FOR(descriptor_count(a->pid) <= before);
}

TEST(at_the_limit_the_longest_idle_make_way)
{
    int crowd[CROWD];
    need_descriptors();
    struct gateway *a = bare_gateway("a");
    gateway_set(a, "max_connections", "200");
    gateway_set(a, "http_idle_timeout", "1h");
    gateway_start(a);
    int stream = connect_and_send(a, STREAM);
    read_until(stream, ": alive");
    gather_crowd(a, crowd);
    expect_service(a);
    assert_in_range(count_open(crowd, CROWD), 1, 200 + 64);
    assert_true(is_closed(crowd[0]));
    assert_false(is_closed(stream));
}

TEST(requests_that_become_ready_together_are_all_served)
{
    int clients[128];
    struct gateway *a = bare_gateway("a");
    gateway_set(a, "http_threads", "1");
    gateway_set(a, "http_idle_timeout", "1h");
    gateway_start(a);
    const char request[] = "GET /healthz HTTP/1.1\r\nHost: a\r\n\r\n";
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        read_until(clients[i] = connect_and_send(a, request), "ok");
    kill(a->pid, SIGSTOP);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        send(clients[i], request, strlen(request), 0);
    kill(a->pid, SIGCONT);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        assert_contains(read_until(clients[i], "ok"), "200 OK");
}

static bool stream_opens(const struct gateway *gateway)
{
    return http(gateway, (struct call){.method = "HEAD", .path = "/v1/events"}).status == 200;
}

TEST(when_every_place_is_busy_requests_are_refused_and_health_answers)
{
    int busy[8];
    struct gateway *a = bare_gateway("a");
    gateway_set(a, "max_connections", "8");
    gateway_start(a);
    for (int i = 0; i < 4; i++)
        read_until(busy[i] = connect_and_send(a, STREAM), ": alive");
    expect_problem(get(a, "/v1/events"), 503, "busy", "4 waits and event streams");
    for (int i = 4; i < 8; i++) {
        const char *upload =
            format("PUT /v1/files/data/%d HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n"
                   "Expect: 100-continue\r\nAuthorization: Bearer %s\r\n\r\n",
                   i, a->token);
        assert_contains(read_until(busy[i] = connect_and_send(a, upload), "\n"), "100 Continue");
    }
    struct response refusal = get(a, "/v1/node");
    expect_problem(refusal, 503, "busy", "max_connections");
    assert_string_equal(header_of(refusal, "Retry-After"), "1");
    expect(get(a, "/healthz"), 200);

    for (int i = 0; i < 8; i++)
        hang_up(busy[i]);
    WAIT_FOR(stream_opens(a));
    expect_service(a);
}

TEST(a_wait_whose_client_has_left_gives_up_its_place)
{
    int waits[5]; /* one more than there are places */
    struct gateway *a = bare_gateway("a");
    gateway_set(a, "max_connections", "8");
    gateway_start(a);
    expect(http(a, (struct call){.method = "POST", .path = "/v1/drain"}), 200);
    write_text(format("%s/x", a->data), "x");
    json_t *queued =
        send_json(a, "POST", "/v1/transfers", "{'source': 'a:data/x', 'destination': 'a:data/y'}")
            .json;
    const char *wait = format("GET /v1/transfers/%s?wait=3600 HTTP/1.0\r\n"
                              "Authorization: Bearer %s\r\n\r\n",
                              text_of(queued, "id"), a->token);
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        waits[i] = connect_and_send(a, wait);
    /* Asking before all have arrived could take the place of one. */
    WAIT_FOR(count_open(waits, COUNT_OF(waits)) == 4);
    assert_contains(get(a, "/v1/transfers/none?wait=1").body, "waits and event streams");
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        hang_up(waits[i]);
    WAIT_FOR(stream_opens(a));
}

/* The bytes that the kernel holds, at both ends, of what the gateway has sent to this client. */
static size_t bytes_in_sockets(int client)
{
    struct sockaddr_in own = {0};
    int unread = 0;
    assert_int_equal(getsockname(client, &own, &(socklen_t){sizeof own}), 0);
    const char *unsent = must("ss -Htn state established src %s dport = :%d | awk '{print $2}'",
                              test_host(), ntohs(own.sin_port));
    assert_int_equal(ioctl(client, FIONREAD, &unread), 0);
    return strtoul(unsent, NULL, 10) + (size_t)unread;
}

/* Reads a stream until one of two texts of under 64 bytes comes. Returns whether it was `wanted`.
 */
static bool comes_first(int fd, const char *wanted, const char *other)
{
    char block[65536];
    for (size_t kept = 0;;) {
        ssize_t count = read(fd, block + kept, sizeof block - kept - 1);
        if (count <= 0)
            FAIL("the stream ended before '%s' or '%s'", wanted, other);
        size_t size = kept + (size_t)count;
        block[size] = '\0';
        if (strstr(block, wanted) || strstr(block, other))
            return strstr(block, wanted);
        kept = size < 64 ? size : 64;
        memmove(block, block + size - kept, kept);
    }
}

/* Publishes events that hold `path` twice, and returns the transfer's id. */
static const char *publish_transfer(const struct gateway *gateway, const char *path)
{
    const char *id = text_of(
        expect(send_json(gateway, "POST", "/v1/transfers",
                         "{'source': 'a:data/%s', 'destination': 'a:data/copy/%s'}", path, path),
               202),
        "id");
    /* One that waits goes on publishing, and hundreds of them would slow the gateway down. */
    expect(http(gateway, (struct call){.method = "DELETE", .path = format("/v1/transfers/%s", id)}),
           200);
    return id;
}

TEST(a_reader_that_stops_reading_holds_up_no_publisher)
{
    const size_t ring = 4 << 20, slack = 1 << 20;
    struct gateway *a = bare_gateway("a");
    gateway_set(a, "http_idle_timeout", "1h"); /* which would close the reader's connection */
    gateway_start(a);
    int slow = connect_and_send(
        a, format("GET /v1/events HTTP/1.0\r\nAuthorization: Bearer %s\r\n\r\n", a->token));
    read_until(slow, ": alive");
    char *name = format("%s", ""), *escaped = name;
    for (int i = 0; i < 3000; i++) {
        name = format("%s%s", name, i % 200 == 100 ? "/" : "\1");
        escaped = format("%s%s", escaped, i % 200 == 100 ? "/" : "\\u0001");
    }
    write_text(format("%s/%s", a->data, name), "x");
    expect(http(a, (struct call){.method = "POST", .path = "/v1/drain"}), 200);

    const char *last = NULL;
    size_t published = 0; /* at least: each transfer has an event for its start and its end */
    do {
        for (int i = 0; i < 16; i++, published += 4 * strlen(escaped))
            last = publish_transfer(a, escaped);
    } while (published < bytes_in_sockets(slow) + ring + slack);
    assert_true(comes_first(slow, "event: reset", last));
}

/* A descriptor's number must be below the limit, so this leaves the gateway none to open. */
static struct rlimit take_descriptors(pid_t pid)
{
    struct rlimit before, none;
    assert_int_equal(prlimit(pid, RLIMIT_NOFILE, NULL, &before), 0);
    none = (struct rlimit){0, before.rlim_max};
    while (exists(format("/proc/%d/fd/%d", pid, (int)none.rlim_cur)))
        none.rlim_cur++;
    assert_int_equal(prlimit(pid, RLIMIT_NOFILE, &none, NULL), 0);
    return before;
}

TEST(with_no_descriptors_left_health_answers_and_the_gateway_recovers)
{
    struct gateway *a = gateway_new("a");
    gateway_allow(a, "no descriptors are left");
    gateway_allow(a, "Too many open files"); /* a sample of the units may fall in the shortage */
    gateway_start(a);
    write_text(format("%s/file", a->data), "bytes");
    expect(get(a, "/v1/transports"), 200);
    struct rlimit before = take_descriptors(a->pid);

    for (int i = 0; i < 60; i++)
        connect_and_send(a, "");
    for (int i = 0; i < 40; i++)
        expect(get(a, "/healthz"), 200);
    expect(get(a, "/v1/node"), 200);
    expect_problem(get(a, "/v1/events"), 503, "busy", "no descriptors are left");
    assert_contains(gateway_log(a), "raise the limit on open files");
    json_t *accepted = expect(send_json(a, "POST", "/v1/transfers",
                                        "{'source': 'a:data/file', 'destination': 'a:data/copy'}"),
                              202);

    assert_int_equal(prlimit(a->pid, RLIMIT_NOFILE, &before, NULL), 0);
    WAIT_FOR(stream_opens(a));
    json_t *done = expect(get(a, "/v1/transfers/%s?wait=60", text_of(accepted, "id")), 200);
    assert_string_equal(text_of(done, "state"), "succeeded");
    expect_service(a);
}

/* Writers and readers at once, on every thread that the name service has. */
#include "tests/names/support.h"

/* Runs curl on a range of URLs, 16 at a time. The file gets each status on a line. */
static pid_t in_parallel(const struct gateway *gateway, const char *file, const char *options,
                         const char *path)
{
    return background(format("%s/%s", test_dir(), file),
                      "curl -s --no-progress-meter --noproxy '*' -Z --parallel-immediate "
                      "--parallel-max 16 -w '\\n=%%{http_code}\\n' -H 'Authorization: Bearer %s' "
                      "%s '%s%s'",
                      gateway->token, options, gateway->url, path);
}

static long count_status(const char *file, int status)
{
    return strtol(shell("grep -c '^=%d$' %s/%s", status, test_dir(), file).text, NULL, 10);
}

#define PUT "-X PUT -d '{\"address\": \"" ADDRESS "\", \"service\": 7, \"ttl\": %s}'"

TEST(of_many_who_race_for_a_name_one_gets_it)
{
    struct gateway *a = names_gateway("a");
    gateway_start(a);
    const char *options = format(PUT " -H 'If-None-Match: *'", "60");
    assert_int_equal(wait_exit(in_parallel(a, "race", options, "/v1/names/leader#[1-48]")), 0);
    assert_int_equal(count_status("race", 201), 1);
    assert_int_equal(count_status("race", 412), 47);
}

TEST(lookups_get_whole_answers_while_entries_come_and_go)
{
    struct gateway *n[2];
    names_cluster(n, 2);
    int port = serve_wire(n[0]).number;
    gateway_start(n[0]);
    gateway_start(n[1]);
    put_name(n[0], "steady", ADDRESS, ", 'service': 7");
    pid_t clients[] = {
        in_parallel(n[0], "puts", format(PUT, "0.1"), "/v1/names/x[1-150]"),
        in_parallel(n[0], "local", "", "/v1/resolve?service=7#[1-500]"),
        in_parallel(n[1], "remote", "", "/v1/resolve?name=steady&wait=50&fresh={0,0,1}#[1-100]"),
        in_parallel(n[1], "lists", "", "/v1/names?node=n0#[1-20]"),
    };
    for (int i = 0; i < 50; i++)
        assert_contains(wire(port, "0002000000000000 07000000"), "020b05");
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        assert_int_equal(wait_exit(clients[i]), 0);
    assert_int_equal(count_status("puts", 201), 150);
    assert_int_equal(count_status("local", 200), 500);
    assert_int_equal(count_status("remote", 200), 300);
    assert_int_equal(count_status("lists", 200), 20);
    WAIT_FOR(count_of(expect(get(n[0], "/v1/names"), 200), "names") == 1);
}

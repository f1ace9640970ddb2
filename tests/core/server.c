/* The HTTP server: health, access, problem documents, limits and stopping. */
#include "tests/harness/harness.h"

#include <sys/stat.h>

TEST(describes_itself)
{
    struct gateway *a = gateway_new("a");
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
    struct gateway *a = gateway_new("a");
    gateway_start(a);
    expect_problem(get(a, "/v1/nothing"), 404, "not_found", "/v1/nothing");
    struct response wrong = send_json(a, "POST", "/v1/node", "{}");
    expect_problem(wrong, 405, "method_not_allowed", "GET");
    assert_string_equal(header_of(wrong, "Allow"), "GET");
    expect_problem(get(a, "/v1/peers?limt=1"), 400, "invalid_request", "did you mean 'limit'");
    expect_problem(get(a, "/v1/peers?limit=0"), 400, "invalid_request", "limit");
    expect_problem(get(a, "/v1/peers?limit=1%%00"), 400, "invalid_request", "%00");
}

TEST(stops_cleanly_with_a_stream_open)
{
    struct gateway *a = gateway_new("a");
    gateway_start(a);
    follow_events(a, NULL);
    gateway_stop(a);
    assert_contains(gateway_log(a), "stopping");
}

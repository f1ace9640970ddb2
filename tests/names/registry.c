/* One gateway's names: registering, leases, conditions, listing and resolving. */
#include "tests/names/support.h"

static struct gateway *started(void)
{
    struct gateway *a = names_gateway("a");
    gateway_start(a);
    return a;
}

static struct response put_if(const struct gateway *a, const char *header, const char *address)
{
    return http(a, (struct call){"PUT", "/v1/names/db", format("{\"address\": \"%s\"}", address),
                                 .headers = {header}});
}

TEST(a_name_is_registered_read_resolved_and_deleted)
{
    struct gateway *a = started();
    const char *events = follow_events(a, NULL);
    struct response made =
        send_json(a, "PUT", "/v1/names/job/db",
                  "{'address': '0x50B02', 'service': 7, 'ttl': 600, 'metadata': {'by': '<\\'é'}}");
    assert_int_equal(int_of(expect(made, 201), "ttl"), 600);
    assert_string_equal(header_of(made, "ETag"), "\"1\"");

    json_t *entry = expect(get(a, "/v1/names/job%%2Fdb"), 200);
    assert_string_equal(text_of(entry, "address"), ADDRESS);
    assert_string_equal(text_of(entry, "node"), "a");
    assert_string_equal(text_of(entry, "metadata.by"), "<\"é");
    assert_int_equal(int_of(entry, "generation"), 1);
    assert_int_equal(int_of(expect(get(a, "/v1/node"), 200), "names"), 1);

    json_t *found = expect(get(a, "/v1/resolve?name=job/db"), 200);
    assert_int_equal(int_of(found, "service"), 7);
    assert_string_equal(text_of(found, "via"), "local");
    assert_string_equal(text_of(found, "decoded.epid"), "0x50b02");
    assert_int_equal(int_of(found, "decoded.lid"), 5);
    assert_int_equal(int_of(found, "decoded.context"), 11);
    assert_string_equal(text_of(expect(get(a, "/v1/resolve?address=0x50b02"), 200), "name"),
                        "job/db");
    struct call plain = {.path = "/v1/resolve?name=job/db", .headers = {"Accept: text/plain"}};
    assert_string_equal(http(a, plain).body, ADDRESS "\n");
    plain.headers[0] = "Accept: application/json, text/plain, */*";
    assert_non_null(http(a, plain).json);

    expect(delete_name(a, "job/db"), 204);
    expect_problem(delete_name(a, "job/db"), 404, "not_found", "job/db");
    expect_problem(get(a, "/v1/names/job/db"), 404, "not_found", "job/db");
    expect_problem(get(a, "/v1/resolve?name=job/db"), 404, "not_found", "job/db");
    assert_string_equal(resolved(a, "address=" ADDRESS), "not_found");
    WAIT_FOR(strstr(read_text(events), "\"change\":\"deleted\""));
    assert_contains(read_text(events), "event: name\ndata: {\"name\":\"job/db\"");
    assert_contains(read_text(events), "\"change\":\"registered\"");
}

TEST(changes_need_the_write_token)
{
    struct gateway *a = started();
    put_name(a, "db", ADDRESS, "");
    static const char *const methods[] = {"PUT", "PATCH", "DELETE"};
    for (size_t i = 0; i < COUNT_OF(methods); i++)
        expect(http(a, (struct call){methods[i], "/v1/names/db", "{}", .token = ""}), 401);
    expect(http(a, (struct call){.path = "/v1/resolve?name=db", .token = ""}), 200);
}

TEST(of_two_entries_with_one_service_the_newer_is_found)
{
    struct gateway *a = started();
    assert_string_equal(resolved(a, "node=a"), "not_found");
    put_name(a, "crashed", ADDRESS, ", 'service': 7");
    put_name(a, "successor", OTHER_ADDRESS, ", 'service': 7");
    put_name(a, "crashed", ADDRESS, ", 'service': 7"); /* a renewal does not make it newer */
    static const char *const queries[] = {"node=a&service=7", "node=a&service=0", "node=a",
                                          "service=7"};
    for (size_t i = 0; i < COUNT_OF(queries); i++)
        assert_string_equal(resolved(a, queries[i]), OTHER_ADDRESS);
    json_t *found = expect(get(a, "/v1/resolve?node=a"), 200);
    assert_int_equal(int_of(found, "service"), 7);
    assert_non_null(at(found, "gid"));
    expect_problem(get(a, "/v1/resolve?node=a&service=8"), 404, "not_found", "service 8");
    expect(delete_name(a, "successor"), 204);
    assert_string_equal(resolved(a, "node=a&service=7"), ADDRESS);
}

TEST(conditional_writes_follow_the_generation)
{
    struct gateway *a = started();
    expect_problem(put_if(a, "If-Match: *", ADDRESS), 412, "precondition_failed", "no entry");
    expect(put_if(a, "If-None-Match: *", ADDRESS), 201);
    expect_problem(put_if(a, "If-None-Match: *", OTHER_ADDRESS), 412, "precondition_failed",
                   "generation 1");
    assert_int_equal(int_of(expect(put_if(a, "If-Match: \"1\"", ADDRESS), 200), "generation"), 1);
    expect(put_if(a, "If-Match: \"11\"", OTHER_ADDRESS), 412);
    assert_string_equal(header_of(put_if(a, "If-Match: \"9\", 1", OTHER_ADDRESS), "ETag"), "\"2\"");
    struct call delete = {"DELETE", "/v1/names/db", .headers = {"If-Match: \"1\""}};
    expect(http(a, delete), 412);
    assert_string_equal(resolved(a, "name=db"), OTHER_ADDRESS);
    assert_string_equal(resolved(a, "address=" ADDRESS), "not_found");
    delete.headers[0] = "If-Match: \"2\"";
    expect(http(a, delete), 204);

    /* An old tag never matches a later entry, even after a restart. */
    gateway_kill(a);
    gateway_start(a);
    assert_int_equal(int_of(put_name(a, "db", ADDRESS, ""), "generation"), 3);
}

TEST(a_lease_ends_unless_it_is_renewed)
{
    struct gateway *a = started();
    const char *events = follow_events(a, NULL);
    assert_int_equal(int_of(put_name(a, "kept", ADDRESS, ""), "lease"), 300);
    json_t *renewed = expect(send_json(a, "PATCH", "/v1/names/kept", "{'ttl': 900}"), 200);
    assert_int_equal(int_of(renewed, "ttl"), 900);
    renewed = expect(http(a, (struct call){"PATCH", "/v1/names/kept", .body = ""}), 200);
    assert_int_equal(int_of(renewed, "lease"), 900);
    assert_int_equal(int_of(renewed, "generation"), 1);

    put_name(a, "cut", ADDRESS, "");
    expect(send_json(a, "PATCH", "/v1/names/cut", "{'ttl': 0.1}"), 200);
    WAIT_FOR(strstr(read_text(events), "\"change\":\"expired\""));
    assert_string_equal(resolved(a, "name=cut"), "not_found");
    expect_problem(send_json(a, "PATCH", "/v1/names/cut", "{}"), 404, "not_found", "lease");
    assert_string_equal(resolved(a, "name=kept"), ADDRESS);
}

TEST(entries_outlive_a_crash_with_the_lease_that_they_had_left)
{
    struct gateway *a = started();
    put_name(a, "long", ADDRESS, ", 'service': 7, 'ttl': 5, 'metadata': {'k': [1]}");
    put_name(a, "long", ADDRESS, ", 'service': 7, 'ttl': 1000, 'metadata': {'k': [1]}");
    put_name(a, "deleted", ADDRESS, "");
    expect(delete_name(a, "deleted"), 204);
    put_name(a, "short", ADDRESS, ", 'ttl': 1");
    double registered = clock_now();
    gateway_kill(a);
    WAIT_FOR(clock_now() > registered + 1.1);
    gateway_start(a);
    json_t *list = expect(get(a, "/v1/names"), 200);
    assert_int_equal(count_of(list, "names"), 1);
    assert_in_range(int_of(list, "names.0.ttl"), 800, 999);
    assert_int_equal(int_of(list, "names.0.metadata.k.0"), 1);
    assert_string_equal(resolved(a, "service=7"), ADDRESS);
}

TEST(pages_follow_the_order_of_names_whatever_comes_and_goes)
{
    enum {
        COUNT = 60
    };
    struct gateway *a = started();
    const char *events = follow_events(a, NULL);
    put_name(a, "jo", ADDRESS, "");
    put_name(a, "other", ADDRESS, "");
    for (int i = 0; i < COUNT; i++) {
        int number = i * 37 % COUNT;
        put_name(a, format("job/%02d", number), ADDRESS,
                 format(", 'ttl': %g", number % 3 ? 500.0 + i * 13 % 7 : 0.1 + i % 4 * 0.05));
    }
    WAIT_FOR(int_of(expect(get(a, "/v1/node"), 200), "names") == 2 + COUNT * 2 / 3);
    assert_contains(read_text(events), "expired");
    int next = 1;
    for (const char *cursor = ""; cursor;) {
        json_t *page = expect(get(a, "/v1/names?prefix=job/&limit=7&cursor=%s", cursor), 200);
        for (size_t i = 0; i < count_of(page, "names"); i++, next += next % 3)
            assert_string_equal(text_of(page, format("names.%zu.name", i)),
                                format("job/%02d", next));
        expect(delete_name(a, text_of(page, "names.0.name")), 204);
        cursor = json_string_value(at(page, "next_cursor"));
    }
    assert_int_equal(next, COUNT + 1);
}

TEST(bad_input_is_refused_with_the_reason_and_changes_nothing)
{
    static const char *const bodies[][2] = {
        {"{}", "'address' is missing"},
        {"[]", "JSON object"},
        {"{'address': 5}", "'address' must be a string"},
        {"{'address': 'n1:0:1'}", "is not an address"},
        {"{'address': '0x12', 'service': -1}", "'service'"},
        {"{'address': '0x12', 'service': 4294967303}", "'service'"},
        {"{'address': '0x12', 'service': 1.5}", "'service'"},
        {"{'address': '0x12', 'ttl': 0}", "'ttl'"},
        {"{'address': '0x12', 'ttl': 1e12}", "'ttl'"},
        {"{'address': '0x12', 'ttl': 'long'}", "'ttl'"},
        {"{'address': '0x12', 'tll': 5}", "did you mean 'ttl'"},
        {"{'address': '0x12', 'metadata': 'text'}", "'metadata'"},
    };
    static const char *const queries[][2] = {
        {"", "ask for one of"},          {"name=db&service=7", "ask for one of"},
        {"name=", "is not a name"},      {"name=%ff", "is not a name"},
        {"address=7", "not an address"}, {"node=a&service=x", "'service'"},
        {"service=-1", "'service'"},     {"node=a%20b", "node's name"},
        {"name=db&wait=-1", "'wait'"},   {"source=a:0:1&name=db", "only with 'service'"},
    };
    struct gateway *a = started();
    put_name(a, "db", ADDRESS, "");
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        expect_problem(send_json(a, "PUT", "/v1/names/db", "%s", bodies[i][0]), 400,
                       "invalid_request", bodies[i][1]);
    for (size_t i = 0; i < COUNT_OF(queries); i++)
        expect_problem(get(a, "/v1/resolve?%s", queries[i][0]), 400, "invalid_request",
                       queries[i][1]);
    expect_problem(send_json(a, "PATCH", "/v1/names/db", "{'ttl': -5}"), 400, "invalid_request",
                   "ttl");
    expect_problem(send_json(a, "PUT", "/v1/names/libfabric/a/7", "{'address': '0x12'}"), 400,
                   "invalid_request", "choose another");
    expect_problem(get(a, "/v1/resolve?node=z&wait=60"), 404, "unknown_peer", "--name-host");
    assert_string_equal(resolved(a, "name=db"), ADDRESS);
}

TEST(the_limits_are_stated_and_can_be_reached)
{
    struct gateway *a = names_gateway("a");
    gateway_set(a, "max_names", "2");
    gateway_start(a);
    const char *longest = format("%0255d", 1);
    put_name(a, longest, ADDRESS, format(", 'metadata': {'k': '%01016d'}", 0));
    assert_string_equal(resolved(a, format("node=a&name=%s", longest)), ADDRESS);
    expect_problem(send_json(a, "PUT", format("/v1/names/%s0", longest), "{'address': '0x12'}"),
                   400, "invalid_request", "255");
    expect_problem(
        send_json(a, "PUT", "/v1/names/b", "{'address': '0x12', 'metadata': {'k': '%01017d'}}", 0),
        400, "invalid_request", "1024");
    put_name(a, "b", ADDRESS, "");
    expect_problem(send_json(a, "PUT", "/v1/names/c", "{'address': '0x12'}"), 429, "limit_reached",
                   "max_names");
    put_name(a, "b", OTHER_ADDRESS, "");
}

TEST(a_registration_that_cannot_be_stored_is_refused_and_the_old_one_stays)
{
    struct gateway *a = names_gateway("a");
    gateway_allow(a, "journal");
    gateway_start(a);
    put_name(a, "db", ADDRESS, "");
    must("prlimit --pid %d --fsize=4096:", a->pid);
    assert_true(put_if(a, NULL, OTHER_ADDRESS).status >= 500);
    assert_string_equal(resolved(a, "name=db"), ADDRESS);
    must("prlimit --pid %d --fsize=unlimited:", a->pid);
    expect(put_if(a, NULL, OTHER_ADDRESS), 200);
}

TEST(wait_holds_a_lookup_until_the_name_appears_or_the_gateway_stops)
{
    struct gateway *a = started();
    const char *by_name = get_later(a, "/v1/resolve?name=db&wait=600");
    const char *by_service = get_later(a, "/v1/resolve?node=a&service=7&wait=600");
    const char *never = get_later(a, "/v1/resolve?name=never&wait=600");
    WAIT_FOR(name_count(a, "resolves") == 3);
    double start = clock_now();
    assert_string_equal(resolved(a, "name=db&wait=0.2"), "not_found");
    assert_true(clock_now() - start >= 0.2);
    put_name(a, "db", ADDRESS, ", 'service': 7");
    WAIT_FOR(strstr(read_text(by_name), ADDRESS) && strstr(read_text(by_service), ADDRESS));
    gateway_stop(a);
    WAIT_FOR(strstr(read_text(never), "\"stopping\""));
}

TEST(a_post_resolves_many_each_with_its_own_outcome)
{
    struct gateway *a = started();
    put_name(a, "db", ADDRESS, ", 'service': 7");
    json_t *reply =
        expect(send_json(a, "POST", "/v1/resolve",
                         "{'queries': ['db', {'name': 'no'}, {'node': 'a', 'service': 7},"
                         " {'address': '0x50b02'}, {'nam': 'db'}]}"),
               200);
    assert_string_equal(text_of(reply, "results.0.address"), ADDRESS);
    assert_string_equal(text_of(reply, "results.1.error.code"), "not_found");
    assert_string_equal(text_of(reply, "results.2.name"), "db");
    assert_string_equal(text_of(reply, "results.3.name"), "db");
    assert_contains(text_of(reply, "results.4.error.detail"), "did you mean 'name'");
    assert_int_equal(
        count_of(expect(send_json(a, "POST", "/v1/resolve", "{'queries': []}"), 200), "results"),
        0);
    const char *many = "'db'";
    for (int i = 0; i < 10; i++)
        many = format("%s,%s", many, many);
    expect_problem(send_json(a, "POST", "/v1/resolve", "{'queries': [%s]}", many), 400,
                   "invalid_request", "1000");
}

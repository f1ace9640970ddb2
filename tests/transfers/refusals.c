/* Requests that are refused before anything starts. */
#include "tests/copying/copying.h"

static void assert_nothing_accepted(struct cluster g)
{
    for (size_t i = 0; i < g.count; i++)
        assert_int_equal(count_of(expect(get(g.nodes[i], "/v1/transfers"), 200), "transfers"), 0);
}

TEST(each_wrong_end_is_named_whichever_gateway_is_asked)
{
    static const struct {
        const char *source, *destination;
        long status;
        const char *code, *part;
    } cases[] = {
        {"nowhere:data/x", "b:data/x", 404, "unknown_peer", "nowhere"},
        {"a:data/x", "nowhere:data/x", 404, "unknown_peer", "nowhere"},
        {"a:scratch/x", "b:data/x", 404, "unknown_export", "scratch"},
        {"a:data/x", "b:scratch/x", 404, "unknown_export", "scratch"},
        {"a:data/absent", "b:data/x", 404, "not_found", "absent"},
        {"a:data/x", "b:archive/x", 403, "read_only_export", "archive"},
        {"a:data/../outside/x", "b:data/x", 403, "path_escapes", ".."},
        {"a:data/x", "b:data/y/../../outside/y", 403, "path_escapes", ".."},
        {"a:data/up/x", "b:data/x", 403, "path_escapes", "up"},
        {"a:data/absolute/x", "b:data/x", 403, "path_escapes", "absolute"},
        {"a:data/x", "b:data/up/y", 403, "path_escapes", "up"},
        {"a:data/x", "b:data/absolute/new/y", 403, "path_escapes", "absolute"},
    };
    struct cluster g = cluster_new("a,b,c");
    for (size_t i = 0; i < 2; i++) {
        write_text(format("%s/outside/x", g.nodes[i]->dir), "not exported");
        must("cd %s && ln -s ../outside up && ln -s %s/outside absolute", g.nodes[i]->data,
             g.nodes[i]->dir);
    }
    write_text(in(g.a, "x"), "x");
    write_text(format("%s/archive/old", g.b->dir), "old");
    gateway_set(g.b, "export", "archive=%s/archive:ro", g.b->dir);
    cluster_start(g);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        for (size_t k = 0; k < g.count; k++)
            expect_problem(post_transfer(g.nodes[k], cases[i].source, cases[i].destination, ""),
                           cases[i].status, cases[i].code, cases[i].part);
    assert_nothing_accepted(g);
    assert_string_equal(must("ls -A %s/outside", g.b->dir), "x\n");
    copy(g.c, "b:archive/old", "a:data/old", "");
}

TEST(each_wrong_field_is_named)
{
    static const char *const options[][2] = {
        {"'existing':'overwrite'", "existing"},
        {"'existing':1", "existing"},
        {"'rate_limit':-1", "rate_limit"},
        {"'rate_limit':true", "rate_limit"},
        {"'priority':101", "priority"},
        {"'priority':4294967297", "priority"},
        {"'dry_run':'perhaps'", "dry_run"},
        {"'exclude':[1]", "exclude"},
        {"'exclude':{}", "exclude"},
        {"'deadline':'soon'", "deadline"},
        {"'deadline':'2001-01-01T00:00:00Z'", "passed already"},
        {"'deadline':'2999-01-01T00:00:00Z'", "ten years"},
        {"'deadline':-1", "deadline"},
        {"'allow_fallback':3", "allow_fallback"},
        {"'rate_limt':1", "rate_limit"},
    };
    struct cluster g = cluster_up("a,b");
    write_text(in(g.a, "x"), "x");
    for (size_t i = 0; i < COUNT_OF(options); i++)
        expect_problem(post_transfer(g.a, "a:data/x", "b:data/x", options[i][0]), 400,
                       "invalid_request", options[i][1]);
    const char *globs = "'0'";
    for (int i = 1; i <= 256; i++)
        globs = format("%s,'%d'", globs, i);
    expect_problem(post_transfer(g.a, "a:data/x", "b:data/x", format("'exclude':[%s]", globs)), 400,
                   "invalid_request", "256");
    assert_nothing_accepted(g);
}

TEST(malformed_places_and_bodies)
{
    static const char *const places[] = {"", "a", "a:", ":data/x", "/tmp/x", "data/x"};
    struct cluster g = cluster_up("a,b");
    write_text(in(g.a, "x"), "x");
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        expect_problem(post_transfer(g.a, places[i], "b:data/x", ""), 400, "invalid_request",
                       "source");
        expect_problem(post_transfer(g.a, "a:data/x", places[i], ""), 400, "invalid_request",
                       "destination");
    }
    expect_problem(post_transfer(g.a, "a,b:data/x", "b:data/y", ""), 400, "invalid_request",
                   "source");
    expect_problem(post_transfer(g.a, "a:data/x", format("b:data/%0256d", 0), ""), 400,
                   "invalid_request", "255");
    expect(post_transfer(g.a, "a:data/x\\u0000y", "b:data/x", ""), 400);
    expect_problem(send_json(g.a, "POST", "/v1/transfers", "{'source':'a:data/x'}"), 400,
                   "invalid_request", "destination");
    expect_problem(send_json(g.a, "POST", "/v1/transfers", "{'source':"), 400, "malformed_json",
                   "");
    expect(send_json(g.a, "POST", "/v1/transfers", "[]"), 400);
    expect_problem(send_json(g.a, "POST", "/v1/transfers", "{'source':'%02000000d'}", 0), 413,
                   "too_large", "max_body_size");
    expect_problem(
        send_json(g.a, "POST", "/v1/transfers", "{'source':'%02000000d', 'job':'files'}", 0), 413,
        "too_large", "max_body_size");
    assert_nothing_accepted(g);
}

TEST(a_copy_onto_or_into_itself_is_refused)
{
    struct cluster g = cluster_up("a");
    write_text(in(g.a, "tree/x"), "x");
    expect_problem(post_transfer(g.a, "a:data/tree/x", "a:data/tree//x", ""), 400,
                   "invalid_request", "source");
    expect_problem(post_transfer(g.a, "a:data/tree", "a:data/tree/inner", ""), 400,
                   "invalid_request", "source");
    assert_string_equal(must("ls -A %s", in(g.a, "tree")), "x\n");
}

TEST(a_wrong_token_or_cluster_key)
{
    struct cluster g = cluster_new("a,b");
    const char *key = format("%s/other.key", g.b->dir);
    write_text(key, "the-key-of-another-cluster");
    assert_int_equal(chmod(key, 0600), 0);
    gateway_set(g.b, "cluster_key_file", "%s", key);
    gateways_allow("different cluster keys");
    cluster_start(g);
    write_text(in(g.a, "x"), "x");
    struct call call = {"POST", "/v1/transfers", "{}", .token = "not-the-token"};
    expect_problem(http(g.a, call), 401, "unauthorized", "token");
    expect(http(g.a, (struct call){.path = "/v1/transfers", .token = ""}), 401);
    expect_problem(post_transfer(g.a, "a:data/x", "b:data/x", ""), 502, "cluster_key_mismatch",
                   "key");
    expect_problem(post_transfer(g.b, "a:data/x", "b:data/x", ""), 502, "cluster_key_mismatch",
                   "key");
    expect_problem(probe(g.a, "b", "latency"), 502, "cluster_key_mismatch", "key");
    assert_nothing_accepted(g);
}

TEST(unknown_ids_and_filters)
{
    struct cluster g = cluster_up("a");
    expect_problem(get(g.a, "/v1/transfers/nothing"), 404, "not_found", "nothing");
    expect_problem(get(g.a, "/v1/transfers/0123456789abcdef?wait=100"), 404, "not_found", "0123");
    expect(http(g.a, (struct call){.method = "DELETE", .path = "/v1/transfers/nothing"}), 404);
    expect(http(g.a, (struct call){"POST", "/v1/transfers/nothing/retry", .body = ""}), 404);
    expect_problem(get(g.a, "/v1/transfers?state=done"), 400, "invalid_request", "state");
    expect_problem(get(g.a, "/v1/transfers?cursor=x"), 400, "invalid_request", "cursor");
}

TEST(a_full_queue_refuses_more)
{
    struct cluster g = cluster_new("a,b");
    gateway_set(g.a, "max_queued_transfers", "2");
    cluster_start(g);
    write_random(in(g.a, "x"), 4 * MIB, 1);
    json_t *first = submit_at(g.a, "a:data/x", "b:data/1", KIB);
    submit_at(g.a, "a:data/x", "b:data/2", KIB);
    expect_problem(post_transfer(g.a, "a:data/x", "b:data/3", ""), 429, "limit_reached",
                   "max_queued_transfers");
    cancel(g.a, first);
    copy(g.a, "a:data/x", "b:data/3", "");
}

TEST(a_source_inside_its_destination_is_refused)
{
    struct cluster g = cluster_up("a");
    write_text(in(g.a, "x/y/f"), "outer");
    write_text(in(g.a, "x/y/y/f"), "inner");
    must("ln -s x %s", in(g.a, "link"));
    expect(post_transfer(g.a, "a:data/x/y", "a:data/x", ""), 400);
    expect(post_transfer(g.a, "a:data/x/y", "a:data/link", ""), 400);
    assert_string_equal(read_text(in(g.a, "x/y/f")), "outer");
}

/* The "transfers.*" calls, made directly by a holder of the cluster key, with bad fields. */
#include "tests/copying/copying.h"
#include "tests/core/support.h"

#define AT "{'export':'data','path':'x'}"
#define PLAN "{'transfer':'0x5','round':'0x7'}"
#define ORDER "{'to':'b','source':" AT ",'destination':" AT ",'common':" PLAN "}"

static struct response call(const struct gateway *gateway, const char *method, const json_t *body)
{
    static uint64_t sequence;
    return http(gateway, signed_call(gateway, (struct peer_call){.instance = instance_of(gateway),
                                                                 .sequence = ++sequence,
                                                                 .method = method,
                                                                 .body = dump(body),
                                                                 .from = "b"}));
}

static void release_json(void *json)
{
    json_decref(json);
}

static json_t *parse(const char *text)
{
    char *quoted = format("%s", text);
    for (char *quote = quoted; (quote = strchr(quote, '\''));)
        *quote = '"';
    json_t *json = json_loads(quoted, JSON_DECODE_ANY, NULL);
    assert_non_null(json);
    test_defer(release_json, json);
    return json;
}

/* `base` with the member at a dotted path replaced. */
static json_t *with(const char *base, const char *path, const char *value)
{
    json_t *body = parse(base);
    const char *dot = strrchr(path, '.');
    json_t *parent = dot ? at(body, format("%.*s", (int)(dot - path), path)) : body;
    assert_int_equal(json_object_set(parent, dot ? dot + 1 : path, parse(value)), 0);
    return body;
}

TEST(each_bad_field_of_each_call_is_refused_by_name)
{
    static const char *const bodies[][2] = {
        {"inspect", AT},
        {"leg", "{'leg':'0x9','order':" ORDER "}"},
        {"halt", "{'leg':'0x9'}"},
        {"receive", "{'leg':'0x9','lane':'0x1','destination':" AT ",'common':" PLAN "}"},
        {"release", "{'transfer':'0x5'}"},
    };
    static const struct {
        int body;
        const char *path, *value, *code, *part;
    } rows[] = {
        {0, "export", "null", "invalid_request", "export"},
        {0, "export", "'../..'", "unknown_export", "../.."},
        {0, "path", "'../secret'", "path_escapes", ".."},
        {0, "path", "7", "invalid_request", "path"},
        {0, "writing", "'yes'", "invalid_request", "writing"},
        {0, "dereference", "[]", "invalid_request", "dereference"},
        {1, "leg", "9", "invalid_request", "leg"},
        {1, "hold", "1e9", "invalid_request", "hold"},
        {1, "order", "[]", "invalid_request", "order"},
        {1, "order.to", "'stranger'", "unknown_peer", "stranger"},
        {1, "order.rail", "99", "invalid_request", "rail"},
        {1, "order.priority", "1000", "invalid_request", "priority"},
        {1, "order.source.export", "'/etc'", "unknown_export", "/etc"},
        {1, "order.source.path", "'a/../../secret'", "path_escapes", ".."},
        {1, "order.destination.path", "'../x'", "path_escapes", ".."},
        {1, "order.common", "null", "invalid_request", "common"},
        {1, "order.common.existing", "'maybe'", "invalid_request", "existing"},
        {1, "order.common.stripes", "0", "invalid_request", "stripes"},
        {1, "order.common.stripe", "1", "invalid_request", "stripe"},
        {1, "order.sender", "{'rate_limit':-1}", "invalid_request", "rate_limit"},
        {1, "order.sender", "{'exclude':[1]}", "invalid_request", "exclude"},
        {2, "leg", "'xyz'", "invalid_request", "leg"},
        {3, "lane", "null", "invalid_request", "lane"},
        {3, "lane", "'0x77'", "lane_failed", "lane"},
        {3, "destination.export", "'nowhere'", "unknown_export", "nowhere"},
        {3, "destination.export", "'fixed'", "read_only_export", "fixed"},
        {3, "destination.path", "'../x'", "path_escapes", ".."},
        {3, "common.transfer", "'../../x'", "invalid_request", "transfer"},
        {3, "common.stripes_before", "17", "invalid_request", "stripes_before"},
        {4, "transfer", "'../1'", "invalid_request", "transfer"},
        {4, "transfer", "'0x0'", "invalid_request", "transfer"},
        {4, "sweep", "1", "invalid_request", "sweep"},
    };
    struct cluster g = cluster_new("a,b");
    gateway_set(g.a, "export", "fixed=%s:ro", g.a->data);
    cluster_start(g);
    write_text(in(g.a, "x"), "x");
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        const char *const *body = bodies[rows[i].body];
        struct response reply =
            call(g.a, format("transfers.%s", body[0]), with(body[1], rows[i].path, rows[i].value));
        if (reply.status == 200 || strcmp(text_of(reply.json, "code"), rows[i].code))
            FAIL("%s with %s = %s gave %s", body[0], rows[i].path, rows[i].value, reply.body);
        assert_contains(text_of(reply.json, "detail"), rows[i].part);
    }
    assert_string_equal(must("ls -A %s", g.b->data), "");
}

TEST(no_field_of_an_attempt_replaces_the_exports_folder)
{
    struct cluster g = cluster_up("a,b");
    write_text(format("%s/outside/x", test_dir()), "secret");
    write_text(in(g.a, "x"), "exported");
    const char *more = format("'folder':'%s/outside','mount':'/','role':'receive'", test_dir());
    json_t *body = parse(format(
        "{'leg':'0x9','hold':30,%s,'order':{'to':'b',%s,'source':{'export':'data','path':'x',%s},"
        "'destination':{'export':'data','path':'x',%s},'sender':{%s},"
        "'common':{'transfer':'0x5','round':'0x7',%s}}}",
        more, more, more, more, more, more));
    json_t *status = expect(call(g.a, "transfers.leg", body), 200);
    CHECK(json_is_true(at(status, "ended")) && !at(status, "error"), status);
    assert_string_equal(read_text(in(g.b, "x")), "exported");
    assert_string_equal(read_text(format("%s/outside/x", test_dir())), "secret");
}

TEST(an_attempt_that_comes_after_its_run_was_released_is_refused)
{
    struct cluster g = cluster_new("a,b");
    cluster_start(g);
    expect(call(g.a, "transfers.release", parse(PLAN)), 200);
    struct response late =
        call(g.a, "transfers.receive",
             parse("{'leg':'0x9','lane':'0x1','destination':" AT ",'common':" PLAN "}"));
    assert_string_equal(text_of(late.json, "code"), "cancelled");
}

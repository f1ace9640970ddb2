/* What the tests of a node's own storage share. */
#pragma once

#include "../cli/run.h"
#include "tests/copying/copying.h"

static inline json_t *finding(const struct gateway *gateway, const char *code)
{
    return find_by(at(expect(get(gateway, "/v1/health"), 200), "findings"), "code", code);
}

static inline json_t *await_finding(const struct gateway *gateway, const char *code,
                                    const char *part)
{
    json_t *found;
    WAIT_FOR((found = finding(gateway, code)));
    assert_contains(text_of(found, "summary"), part);
    return found;
}

static inline void assert_check(const struct gateway *gateway, const char *name, const char *status,
                                const char *part)
{
    json_t *check = find_by(at(expect(get(gateway, "/v1/doctor"), 200), "checks"), "name", name);
    assert_contains(text_of(check, "detail"), part);
    assert_string_equal(text_of(check, "status"), status);
}

/* `path` starts with the export. `header` may be NULL. */
static inline struct response upload(const struct gateway *gateway, const char *path,
                                     const char *body, const char *header)
{
    return http(gateway,
                (struct call){"PUT", format("/v1/files/%s", path), body, .headers = {header}});
}

static inline struct response reload(const struct gateway *gateway)
{
    return http(gateway, (struct call){"POST", .path = "/v1/reload"});
}

static inline char *curl_for(const struct gateway *gateway)
{
    return format("curl -sS --noproxy '*' -H 'Authorization: Bearer %s'", gateway->token);
}

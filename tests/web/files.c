/* The dashboard's files, as the program serves them. */
#include "tests/harness/harness.h"

static struct response get_without_token(const struct gateway *gateway, const char *path)
{
    return http(gateway, (struct call){.path = path, .token = ""});
}

TEST(serves_each_file_as_it_is_under_a_strict_policy)
{
    struct gateway *a = gateway_new("a");
    gateway_set(a, "transports", "none");
    gateway_start(a);

    struct response page = get_without_token(a, "/");
    assert_string_equal(page.body, read_text(SOURCE_DIR "/web/index.html"));
    assert_contains(header_of(page, "Content-Type"), "text/html");
    const char *policy = header_of(page, "Content-Security-Policy");
    assert_contains(policy, "default-src 'none'");
    assert_contains(policy, "frame-ancestors 'none'");
    assert_lacks(policy, "unsafe");

    char *scripts = must("cd '" SOURCE_DIR "/web' && find * -name '*.js'");
    for (char *name; *(name = strsep(&scripts, "\n"));) {
        struct response script = get_without_token(a, format("/assets/%s", name));
        assert_contains(header_of(script, "Content-Type"), "text/javascript");
        assert_string_equal(script.body, read_text(format(SOURCE_DIR "/web/%s", name)));
    }
    expect_problem(get(a, "/assets/files.c"), 404, "not_found", "files.c");
    expect_problem(get(a, "/assets/../openapi.yaml"), 404, "not_found", "no file");
}

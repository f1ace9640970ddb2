/* Running the real binary as a user would, always against a gateway of the test's own. */
#pragma once

#include "tests/harness/harness.h"

struct result {
    int status;
    char *out, *err;
};

/* The variables that point a command at a gateway. */
static inline char *pointing_at(const struct gateway *gateway)
{
    return format("PSMGATE_URL=%s PSMGATE_TOKEN=%s LC_ALL=C.UTF-8", gateway->url, gateway->token);
}

static inline struct result run_with(const char *variables, const char *words)
{
    const char *err = format("%s/stderr", test_dir());
    struct output output = shell("env %s " PSMGATE " %s 2>%s", variables, words, err);
    return (struct result){output.status, output.text, read_text(err)};
}

static inline struct result check_exit(struct result result, int status, const char *file, int line)
{
    if (result.status != status || strstr(result.err, "Sanitizer"))
        test_fail(file, line, "expected exit %d, got %d:\n%s%s", status, result.status, result.out,
                  result.err);
    return result;
}

#define exits(status, result) check_exit(result, status, __FILE__, __LINE__)
/* Runs `psmgate WORDS` and expects an exit status. */
#define psmgate(status, gateway, ...)                                                              \
    exits(status, run_with(pointing_at(gateway), format(__VA_ARGS__)))

static inline void release_parsed(void *json)
{
    json_decref(json);
}

static inline json_t *parsed(struct result result)
{
    json_t *json = json_loads(result.out, 0, NULL);
    if (!json)
        FAIL("not JSON: %s", result.out);
    test_defer(release_parsed, json);
    return json;
}

/* No C0 control but the newline, no DEL, no C1 control in either encoding, no reordering mark. */
static inline void assert_harmless(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        if ((*at < ' ' && *at != '\n') || *at == 0x7f || *at == 0x9b ||
            text_starts((const char *)at, "\u202e"))
            FAIL("the byte 0x%02x reaches the terminal", *at);
}

/* A name with an escape sequence, a newline, DEL, CSI as UTF-8 and as a byte, and an override. */
#define NASTY_NAME "x\033[2J\n\x7f\xc2\x9b\x9b\xe2\x80\xae<b>\xc3\xa9"
#define NASTY_NAME_SHOWN "x\\x1b[2J\\x0a\\x7f\\xc2\\x9b\\x9b\\xe2\\x80\\xae<b>\xc3\xa9"

#define SAMPLE_SYSFS SOURCE_DIR "/scripts/sample-sysfs"

/* Gives a gateway made-up units, and returns their tree. */
static inline const char *give_units(struct gateway *gateway, int node, int units)
{
    const char *tree = format("%s/sysfs", gateway->dir);
    must(SAMPLE_SYSFS " make %s %d %d", tree, node, units);
    gateway_set(gateway, "sysfs_root", "%s", tree);
    return tree;
}

/* Submitting transfers and waiting for what becomes of them. */
#include "tests/copying/copying.h"

#include <inttypes.h>

bool has_state(const json_t *object, const char *state)
{
    return !strcmp(text_of(object, "state"), state);
}

bool has_ended(const json_t *transfer)
{
    return !has_state(transfer, "queued") && !has_state(transfer, "running");
}

struct response post_transfer(const struct gateway *gateway, const char *source,
                              const char *destination, const char *options)
{
    return send_json(gateway, "POST", "/v1/transfers", "{'source':'%s','destination':'%s'%s%s}",
                     source, destination, *options ? "," : "", options);
}

json_t *submit(const struct gateway *gateway, const char *source, const char *destination,
               const char *options)
{
    return expect(post_transfer(gateway, source, destination, options), 202);
}

json_t *submit_at(const struct gateway *gateway, const char *source, const char *destination,
                  int64_t bytes_per_second)
{
    return submit(gateway, source, destination, format("'rate_limit':%" PRId64, bytes_per_second));
}

static char *path_of(const json_t *transfer)
{
    return format("/v1/transfers/%s", text_of(transfer, "id"));
}

json_t *refresh(const struct gateway *gateway, const json_t *transfer)
{
    return expect(get(gateway, "%s", path_of(transfer)), 200);
}

json_t *cancel(const struct gateway *gateway, const json_t *transfer)
{
    return expect(http(gateway, (struct call){.method = "DELETE", .path = path_of(transfer)}), 200);
}

json_t *retry(const struct gateway *gateway, const json_t *transfer)
{
    const char *path = format("%s/retry", path_of(transfer));
    return expect(http(gateway, (struct call){.method = "POST", .path = path, .body = ""}), 202);
}

/* Looks again after a moment, and fails once the transfer or the patience is at an end. */
static json_t *look_again(const struct gateway *gateway, const json_t *transfer, double end,
                          const char *awaited)
{
    clock_sleep(0.02);
    json_t *now = refresh(gateway, transfer);
    if (has_ended(now) || clock_now() > end)
        FAIL("waited in vain for %s: %.3000s", awaited, dump(now));
    return now;
}

json_t *await_bytes(const struct gateway *gateway, const json_t *transfer, int64_t bytes)
{
    for (double end = clock_now() + 90;;) {
        json_t *now = look_again(gateway, transfer, end, "the middle of the copy");
        if (int_of(now, "bytes_done") >= bytes)
            return now;
    }
}

json_t *await_waiting(const struct gateway *gateway, const json_t *transfer, const char *part)
{
    for (double end = clock_now() + 60;;) {
        json_t *now = look_again(gateway, transfer, end, part);
        const char *reason = json_string_value(at(now, "waiting"));
        if (reason && strstr(reason, part))
            return now;
    }
}

json_t *await_end(const struct gateway *gateway, const json_t *transfer, const char *state)
{
    json_t *ended = expect(get(gateway, "%s?wait=120", path_of(transfer)), 200);
    if (!has_state(ended, state))
        FAIL("expected the state %s in %.3000s", state, dump(ended));
    CHECK(!has_state(ended, "succeeded") || !count_of(ended, "errors"), ended);
    return ended;
}

json_t *copy(const struct gateway *gateway, const char *source, const char *destination,
             const char *options)
{
    return await_end(gateway, submit(gateway, source, destination, options), "succeeded");
}

json_t *await_failure(const struct gateway *gateway, const json_t *transfer, const char *code,
                      const char *part)
{
    json_t *failed = await_end(gateway, transfer, "failed");
    json_t *error = find_by(at(failed, "errors"), "code", code);
    if (!error)
        FAIL("expected the code %s in %.3000s", code, dump(at(failed, "errors")));
    assert_contains(text_of(error, "detail"), part);
    return failed;
}

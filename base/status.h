/* Status codes, and the error value that carries one with its cause. Any thread. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

/* Constant, the stable `code` that clients see, HTTP status, title. */
#define STATUS_LIST(X)                                                                             \
    X(OK, "ok", 200, "Success")                                                                    \
    X(INVALID, "invalid_request", 400, "The request is not valid")                                 \
    X(MALFORMED_JSON, "malformed_json", 400, "The body is not valid JSON")                         \
    X(UNAUTHORIZED, "unauthorized", 401, "A valid token is needed")                                \
    X(BAD_SIGNATURE, "bad_signature", 401, "The request is not signed with the cluster key")       \
    X(REPLAYED, "replayed", 401, "The request was seen before")                                    \
    X(FORBIDDEN, "forbidden", 403, "Not allowed")                                                  \
    X(FOREIGN_HOST, "host_not_allowed", 403, "The Host header is not a name of this gateway")      \
    X(FOREIGN_ORIGIN, "origin_not_allowed", 403, "The request comes from another site's page")     \
    X(READ_ONLY, "read_only_export", 403, "The export is read-only")                               \
    X(PATH_ESCAPES, "path_escapes", 403, "The path leaves its export")                             \
    X(PERMISSION, "permission_denied", 403, "Permission is denied")                                \
    X(NOT_FOUND, "not_found", 404, "Not found")                                                    \
    X(UNKNOWN_PEER, "unknown_peer", 404, "No such peer")                                           \
    X(UNKNOWN_EXPORT, "unknown_export", 404, "No such export")                                     \
    X(WRONG_METHOD, "method_not_allowed", 405, "The route does not take this method")              \
    X(CONFLICT, "conflict", 409, "The request conflicts with the present state")                   \
    X(WRONG_TYPE, "wrong_file_type", 409, "A file and a folder have the same name")                \
    X(SOURCE_CHANGED, "source_changed", 409, "The source changed while it was read")               \
    X(CANCELLED, "cancelled", 409, "Cancelled")                                                    \
    X(STALE_INSTANCE, "stale_instance", 409, "The gateway has restarted")                          \
    X(PRECONDITION, "precondition_failed", 412, "The condition does not hold")                     \
    X(TOO_LARGE, "too_large", 413, "The request is too large")                                     \
    X(BAD_RANGE, "range_not_satisfiable", 416, "The range is outside the file")                    \
    X(KEY_REUSED, "idempotency_key_reused", 422, "The key belongs to another request")             \
    X(BAD_SETTINGS, "bad_settings", 422, "The new settings are not valid")                         \
    X(LIMIT, "limit_reached", 429, "A limit is reached")                                           \
    X(INTERNAL, "internal", 500, "Internal error")                                                 \
    X(IO, "io_error", 500, "A read or write failed")                                               \
    X(UNSUPPORTED, "unsupported", 501, "Not supported here")                                       \
    X(PEER_UNREACHABLE, "peer_unreachable", 502, "The peer cannot be reached")                     \
    X(NO_GATEWAY, "gateway_unreachable", 502, "The client cannot reach its gateway")               \
    X(KEY_MISMATCH, "cluster_key_mismatch", 502, "The peer has another cluster key")               \
    X(MISMATCH, "peer_mismatch", 502, "The two gateways are set up differently")                   \
    X(LANE_FAILED, "lane_failed", 502, "The lane failed")                                          \
    X(BAD_REPLY, "bad_reply", 502, "The other side's reply is not valid")                          \
    X(NO_TRANSPORT, "no_transport", 503, "No transport can be used")                               \
    X(BUSY, "busy", 503, "No resource is free now")                                                \
    X(DRAINING, "draining", 503, "The gateway is drained")                                         \
    X(STOPPING, "stopping", 503, "The gateway is stopping")                                        \
    X(UNAVAILABLE, "unavailable", 503, "Not available now")                                        \
    X(NO_MEMORY, "out_of_memory", 503, "Out of memory")                                            \
    X(TIMEOUT, "timed_out", 504, "No answer in time")                                              \
    X(DEADLINE, "deadline_exceeded", 504, "The deadline has passed")                               \
    X(NO_SPACE, "no_space", 507, "No space left")                                                  \
    X(NOT_MOUNTED, "export_not_mounted", 503, "The export is not mounted")                         \
    X(DIFFERS, "differs", 409, "The copy differs from its source")

enum status {
#define X(name, code, http, title) STATUS_##name,
    STATUS_LIST(X)
#undef X
};

struct error {
    enum status code;
    char detail[512]; /* the cause and, where there is one, the remedy */
};

const char *status_code(enum status status);
const char *status_title(enum status status);
unsigned status_http(enum status status);
enum status status_from_errno(int number);
/* INTERNAL for a code that this version does not know. */
enum status status_from_code(const char *code);

void error_set(struct error *err, enum status code, const char *format, ...) PRINTF(3, 4);
/* Takes the code from errno and appends errno's text. */
void error_set_errno(struct error *err, const char *format, ...) PRINTF(2, 3);
/* Puts "context: " before the detail. */
void error_prefix(struct error *err, const char *format, ...) PRINTF(2, 3);

static inline bool failure(void)
{
    return false;
}

/* Functions that can fail return bool and end with `return fail(err, ...)`. */
#define fail(err, ...) (error_set(err, __VA_ARGS__), failure())
#define fail_errno(err, ...) (error_set_errno(err, __VA_ARGS__), failure())
#define fail_within(err, ...) (error_prefix(err, __VA_ARGS__), failure())
#define fail_memory(err) fail(err, STATUS_NO_MEMORY, "out of memory")

/* {"code", "detail"}, and back. */
json_t *error_to_json(const struct error *err);
void error_from_json(struct error *err, const json_t *object);

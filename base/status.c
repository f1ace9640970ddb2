#include "base/status.h"

#include "base/fields.h"
#include "base/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct {
    const char *code;
    unsigned http;
    const char *title;
} statuses[] = {
#define X(name, code, http, title) {code, http, title},
    STATUS_LIST(X)
#undef X
};

const char *status_code(enum status status)
{
    return statuses[status].code;
}

const char *status_title(enum status status)
{
    return statuses[status].title;
}

unsigned status_http(enum status status)
{
    return statuses[status].http;
}

enum status status_from_errno(int number)
{
    switch (number) {
    case ENOENT:
        return STATUS_NOT_FOUND;
    case EACCES:
    case EPERM:
    case EROFS:
        return STATUS_PERMISSION;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return STATUS_NO_SPACE;
    case EISDIR:
    case ENOTDIR:
    case ENOTEMPTY:
        return STATUS_WRONG_TYPE;
    case ENAMETOOLONG:
    case ELOOP:
        return STATUS_INVALID;
    case EMFILE:
    case ENFILE:
        return STATUS_BUSY;
    case ENOMEM:
        return STATUS_NO_MEMORY;
    default:
        return STATUS_IO;
    }
}

void error_set(struct error *err, enum status code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->detail, sizeof err->detail, format, args);
    va_end(args);
    err->code = code;
}

void error_set_errno(struct error *err, const char *format, ...)
{
    int number = errno;
    char what[sizeof err->detail - 64]; /* a long path must not push out the cause */
    va_list args;
    va_start(args, format);
    vsnprintf(what, sizeof what, format, args);
    va_end(args);
    error_set(err, status_from_errno(number), "%s: %s", what, strerror(number));
}

void error_prefix(struct error *err, const char *format, ...)
{
    struct error inner = *err;
    char context[sizeof err->detail / 2];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);
    error_set(err, inner.code, "%s: %s", context, inner.detail);
}

json_t *error_to_json(const struct error *err)
{
    return json_pack("{ss so}", "code", status_code(err->code), "detail", json_bytes(err->detail));
}

enum status status_from_code(const char *code)
{
    for (size_t i = 1; i < COUNT_OF(statuses); i++)
        if (!strcmp(statuses[i].code, code))
            return (enum status)i;
    return STATUS_INTERNAL;
}

void error_from_json(struct error *err, const json_t *object)
{
    error_set(err, status_from_code(text_at(object, "code")), "%s", text_at(object, "detail"));
    bytes_decode(err->detail);
}

#include "base/callback.h"

#include <stdarg.h>
#include <stdio.h>

void callback_ok(struct callback callback, json_t *result)
{
    if (!result)
        callback_fail(callback, STATUS_NO_MEMORY, "out of memory while making the reply");
    else if (callback.give)
        callback.give(callback.arg, result, NULL);
    else
        json_decref(result);
}

void callback_error(struct callback callback, const struct error *err)
{
    if (callback.give)
        callback.give(callback.arg, NULL, err);
}

void callback_fail(struct callback callback, enum status code, const char *format, ...)
{
    struct error err = {.code = code};
    va_list args;
    va_start(args, format);
    vsnprintf(err.detail, sizeof err.detail, format, args);
    va_end(args);
    callback_error(callback, &err);
}

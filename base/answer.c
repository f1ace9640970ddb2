#include "base/answer.h"

#include <stdarg.h>
#include <stdio.h>

void answer_ok(struct answer answer, json_t *result)
{
    if (!result)
        answer_fail(answer, STATUS_NO_MEMORY, "out of memory while making the reply");
    else if (answer.give)
        answer.give(answer.arg, result, NULL);
    else
        json_decref(result);
}

void answer_error(struct answer answer, const struct error *err)
{
    if (answer.give)
        answer.give(answer.arg, NULL, err);
}

void answer_fail(struct answer answer, enum status code, const char *format, ...)
{
    struct error err = {.code = code};
    va_list args;
    va_start(args, format);
    vsnprintf(err.detail, sizeof err.detail, format, args);
    va_end(args);
    answer_error(answer, &err);
}

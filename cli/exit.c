#include "cli/exit.h"

#include "cli/output.h"

#include <stdarg.h>
#include <stdlib.h>

static int (*own_report)(const char *detail);
static bool in_json;
static json_t *values;

void quit_through(int (*report)(const char *detail))
{
    own_report = report;
}

void quit_in_json(void)
{
    in_json = true;
}

static enum exit_status status_for(enum status code)
{
    if (code == STATUS_NO_GATEWAY)
        return EXIT_NO_GATEWAY;
    switch (status_http(code)) {
    case 400:
    case 413:
    case 422:
        return EXIT_BAD_USAGE;
    case 401:
    case 403:
        return EXIT_NOT_ALLOWED;
    case 404:
        return EXIT_NOT_FOUND;
    default:
        return EXIT_FAILED;
    }
}

void quit(const struct error *err)
{
    if (own_report)
        exit(own_report(err->detail));
    if (in_json)
        print_json(kept(json_pack("{so}", "error", error_to_json(err))));
    note("psmgate: %s", err->detail);
    exit(status_for(err->code));
}

void quit_with(enum status code, const char *format, ...)
{
    struct error err = {.code = code};
    va_list args;
    va_start(args, format);
    vsnprintf(err.detail, sizeof err.detail, format, args);
    va_end(args);
    quit(&err);
}

static _Noreturn void out_of_memory(void)
{
    fputs("psmgate: out of memory\n", stderr);
    exit(EXIT_FAILED);
}

json_t *kept(json_t *value)
{
    if (!values)
        values = json_array();
    if (json_array_append_new(values, value))
        out_of_memory();
    return value;
}

char *text_printf(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    if (length < 0)
        out_of_memory();
    json_t *holder = kept(json_string_nocheck(text));
    free(text);
    return (char *)json_string_value(holder);
}

size_t kept_mark(void)
{
    return json_array_size(values);
}

void kept_release(size_t mark)
{
    while (json_array_size(values) > mark)
        json_array_remove(values, json_array_size(values) - 1);
}

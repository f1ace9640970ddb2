#include "api/http/exposition.h"

#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    NUMBER_SIZE = 32
};

void metric_family(struct exposition *text, const char *name, const char *help)
{
    const char *suffix = strrchr(name, '_');
    text->name = name;
    text->help = help;
    text->type = suffix && !strcmp(suffix, "_total") ? "counter" : "gauge";
}

/* Not through stdio, whose formatting took two thirds of a scrape. */
static void append(struct exposition *text, const char *const *parts)
{
    for (; *parts && text->body; parts++) {
        size_t length = strlen(*parts);
        if (text->size + length > text->capacity) {
            text->capacity = 2 * (text->size + length);
            char *grown = realloc(text->body, text->capacity);
            if (!grown)
                free(text->body);
            text->body = grown;
        }
        if (text->body)
            memcpy(text->body + text->size, *parts, length);
        text->size += length;
    }
}
#define APPEND(text, ...) append(text, (const char *const[]){__VA_ARGS__, NULL})

static const char *number_text(double value, char buffer[NUMBER_SIZE])
{
    if (value < 0 || value >= 0x1p63 || value != floor(value)) {
        snprintf(buffer, NUMBER_SIZE, fabs(value) < 0x1p63 ? "%.15g" : "%.17g", value);
        return buffer;
    }
    char *at = buffer + NUMBER_SIZE;
    uint64_t whole = (uint64_t)value;
    *--at = '\0';
    do
        *--at = (char)('0' + whole % 10);
    while (whole /= 10);
    return at;
}

void metric_part(struct exposition *text, const char *suffix, const char *labels, double value)
{
    char number[NUMBER_SIZE];
    if (isnan(value))
        return;
    if (text->type)
        APPEND(text, "# HELP psmgate_", text->name, " ", text->help, "\n# TYPE psmgate_",
               text->name, " ", text->type, "\n");
    text->type = NULL;
    APPEND(text, "psmgate_", text->name, suffix, *labels ? "{" : "", labels, *labels ? "} " : " ",
           number_text(value, number), "\n");
}

void metric_sample(struct exposition *text, const char *labels, double value)
{
    metric_part(text, "", labels, value);
}

void label_add(struct labels *labels, const char *name, const char *value)
{
    /* Prometheus drops a whole scrape for one byte that is not UTF-8. */
    json_t *valid = json_bytes(value);
    const char *from = json_string_value(valid);
    size_t used = strlen(labels->text);
    if (from && used + strlen(name) + 2 * strlen(from) + sizeof ",=\"\"" <= sizeof labels->text) {
        char *to = labels->text + used;
        to = stpcpy(stpcpy(stpcpy(to, used ? "," : ""), name), "=\"");
        for (; *from; from++) {
            if (strchr("\\\"\n", *from))
                *to++ = '\\';
            *to++ = *from == '\n' ? 'n' : *from;
        }
        memcpy(to, "\"", 2);
    }
    json_decref(valid);
}

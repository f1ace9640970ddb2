/* Showing settings: as text, as JSON, as --help and as the reference page. */
#include "base/settings_table.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char *const origin_names[] = {"default", "foreign_environment", "file", "environment",
                                           "flag"};
static const char *const kind_names[] = {"yes|no",  "N",      "HEX", "BYTES", "RATE",
                                         "SECONDS", "NUMBER", "",    "TEXT",  "NAME=VALUE"};

static void print_value(FILE *out, const struct setting *row, const void *field)
{
    const char *choice = row->choices;
    const struct strings *list = field;
    switch (row->kind) {
    case KIND_BOOL:
        fputs(*(const bool *)field ? "yes" : "no", out);
        break;
    case KIND_INT:
    case KIND_SIZE:
    case KIND_RATE:
        fprintf(out, "%" PRId64, *(const int64_t *)field);
        break;
    case KIND_HEX:
        fprintf(out, "0x%" PRIx64, *(const uint64_t *)field);
        break;
    case KIND_SECONDS:
    case KIND_NUMBER:
        fprintf(out, "%.15g", *(const double *)field);
        break;
    case KIND_CHOICE:
        for (int i = 0; i < *(const int *)field; i++)
            choice += strcspn(choice, "|") + 1;
        fprintf(out, "%.*s", (int)strcspn(choice, "|"), choice);
        break;
    case KIND_TEXT:
        fputs(*(char *const *)field, out);
        break;
    case KIND_LIST:
        for (size_t i = 0; i < list->count; i++)
            fprintf(out, "%s%s", i ? "; " : "", list->items[i]);
        break;
    }
}

char *settings_text(const struct settings *settings, enum setting_id id)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    FOR_EACH_SETTING(row) {
        if (row->id == id)
            print_value(out, row, setting_field(settings, row));
    }
    fclose(out);
    return text;
}

static json_t *value_to_json(const struct settings *settings, const struct setting *row)
{
    const void *field = setting_field(settings, row);
    if (row->kind == KIND_BOOL)
        return json_boolean(*(const bool *)field);
    if (row->kind == KIND_INT || row->kind == KIND_SIZE || row->kind == KIND_RATE)
        return json_integer(*(const int64_t *)field);
    if (row->kind == KIND_SECONDS || row->kind == KIND_NUMBER)
        return json_real(*(const double *)field);
    if (row->kind == KIND_LIST) {
        const struct strings *list = field;
        json_t *items = json_array();
        for (size_t i = 0; i < list->count; i++)
            json_array_append_new(items, json_bytes(list->items[i]));
        return items;
    }
    char *text = settings_text(settings, row->id);
    json_t *value = json_bytes(text && *text ? text : NULL);
    free(text);
    return value;
}

json_t *settings_describe(const struct settings *settings)
{
    json_t *list = json_array();
    FOR_EACH_SETTING(row) {
        json_array_append_new(list, json_pack("{ss so ss}", "name", row->key, "value",
                                              value_to_json(settings, row), "origin",
                                              origin_names[settings->origins[row->id]]));
    }
    return list;
}

static const char *default_of(const struct setting *row)
{
    return row->shown_default ? row->shown_default : row->initial;
}

static void print_wrapped(FILE *out, const char *text)
{
    enum {
        WIDTH = 72
    };
    while (*text) {
        size_t length = strlen(text);
        if (length > WIDTH) {
            const char *space = memrchr(text, ' ', WIDTH + 1);
            length = space ? (size_t)(space - text) : strcspn(text, " ");
        }
        fprintf(out, "        %.*s\n", (int)length, text);
        text += length + strspn(text + length, " ");
    }
}

void settings_print_help(FILE *out)
{
    for (const struct setting *row = setting_rows; row->group || row->key; row++) {
        if (row->group) {
            fprintf(out, "\n%s\n", row->group);
            continue;
        }
        fputs("  --", out);
        for (const char *at = row->singular ? row->singular : row->key; *at; at++)
            fputc(*at == '_' ? '-' : *at, out);
        fprintf(out, " %s", row->choices ? row->choices : kind_names[row->kind]);
        if (*default_of(row))
            fprintf(out, "  (default: %s)", default_of(row));
        fputc('\n', out);
        print_wrapped(out, row->help);
    }
}

static void print_reference_row(FILE *out, const struct setting *row)
{
    const char *quote = row->shown_default || !*row->initial ? "" : "`";
    fprintf(out, "| `%s` | %s%s%s | %s", row->key, quote, default_of(row), quote, row->help);
    if (row->choices) {
        fputs(" One of `", out);
        for (const char *at = row->choices; *at; at++)
            fprintf(out, *at == '|' ? "`, `" : "%c", *at);
        fputs("`.", out);
    }
    if (row->max != 0 && row->kind != KIND_HEX)
        fprintf(out, " From %.15g to %.15g.", row->min, row->max);
    if (row->foreign)
        fprintf(out, " Also read from `%s`.", row->foreign);
    fputs(row->reloads ? " Reloads. |\n" : " |\n", out);
}

void settings_print_reference(FILE *out)
{
    for (const struct setting *row = setting_rows; row->group || row->key; row++) {
        if (row->group)
            fprintf(out, "\n## %s\n\n| Setting | Default | Meaning |\n|---|---|---|\n", row->group);
        else
            print_reference_row(out, row);
    }
}

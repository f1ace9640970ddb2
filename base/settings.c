/* Parsing and storing the values of settings. */
#include "base/fields.h"
#include "base/settings_table.h"
#include "base/text.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_LIST_ITEMS = 8192
};

static bool in_range(const struct setting *row, bool parsed, double value, const char *what,
                     struct error *err)
{
    return (parsed && value >= row->min && value <= row->max) ||
           fail(err, STATUS_INVALID, "expected %s from %.15g to %.15g", what, row->min, row->max);
}

static bool set_text(const struct setting *row, char **field, const char *text, struct error *err)
{
    if (strlen(text) >= PATH_MAX)
        return fail(err, STATUS_INVALID, "longer than the limit of %d bytes", PATH_MAX - 1);
    if (*text && row->check && !row->check(text, err))
        return false;
    char *copy = strdup(text);
    if (!copy)
        return fail_memory(err);
    free(*field);
    *field = copy;
    return true;
}

/* After spaces alone, a later ", " shows that the text is still part of the value. */
static bool starts_pair(const char *separators)
{
    const char *text = separators + strspn(separators, ",; \n");
    bool spaces_alone = text == separators + strspn(separators, " ");
    for (; isalnum((unsigned char)*text) || (*text && strchr("._-[], ", *text)); text++)
        if (spaces_alone && text_starts(text, ", "))
            return false;
    return *text == '=';
}

/*
 * Items of the form NAME=VALUE may share a line. A comma, semicolon or space separates them only
 * where the next NAME= follows, since hostlists and folder names hold those characters too.
 */
static size_t item_length(const char *text)
{
    const char *equals = strchr(text, '=');
    const char *at = equals ? equals + strspn(equals, "= ") : text + strlen(text);
    while (*at && !(strchr(",; \n", *at) && starts_pair(at)))
        at++;
    return (size_t)(at - text);
}

static bool add_items(struct strings *list, const char *text, struct error *err)
{
    while (*(text += strspn(text, ",; \n"))) {
        size_t length = item_length(text);
        if (list->count == MOST_LIST_ITEMS)
            return fail(err, STATUS_INVALID, "more than the limit of %d items", MOST_LIST_ITEMS);
        if (!strings_add(list, text, length, err))
            return false;
        text += length;
    }
    return true;
}

static bool set_value(const struct setting *row, void *field, const char *text, struct error *err)
{
    int64_t *whole = field;
    double *real = field;
    bool parsed;
    switch (row->kind) {
    case KIND_BOOL:
        return parse_bool(text, field) || fail(err, STATUS_INVALID, "expected yes or no");
    case KIND_INT:
        parsed = parse_int(text, whole);
        return in_range(row, parsed, (double)*whole, "a whole number", err);
    case KIND_HEX:
        parsed = parse_u64(text, field);
        if (row->max == 0)
            return parsed || fail(err, STATUS_INVALID, "expected a number, such as 0x1f");
        return in_range(row, parsed, (double)*(uint64_t *)field, "a number (0x for hex)", err);
    case KIND_SIZE:
        parsed = parse_size(text, whole);
        return in_range(row, parsed, (double)*whole, "bytes (K, M, G allowed)", err);
    case KIND_RATE:
        return parse_rate(text, whole, err) &&
               in_range(row, true, (double)*whole, "bytes a second", err);
    case KIND_SECONDS:
        parsed = parse_seconds(text, real);
        return in_range(row, parsed, *real, "seconds (ms, m, h, d allowed)", err);
    case KIND_NUMBER:
        parsed = parse_double(text, real);
        return in_range(row, parsed, *real, "a number", err);
    case KIND_CHOICE:
        *(int *)field = choice_index(row->choices, text);
        return *(int *)field >= 0 || choice_known(row->choices, text, "choice", err);
    case KIND_TEXT:
        return set_text(row, field, text, err);
    case KIND_LIST:
        return add_items(field, text, err);
    }
    return false;
}

static void free_value(const struct setting *row, void *field)
{
    if (row->kind == KIND_TEXT)
        free(*(char **)field);
    else if (row->kind == KIND_LIST)
        strings_free(field);
}

bool settings_set(struct settings *settings, const char *key, const char *text,
                  enum setting_origin origin, struct error *err)
{
    const struct setting *row = setting_find(key, err);
    if (!row)
        return false;
    /* A value that is overridden is still checked: it would come into force one day. */
    struct strings unused = {0};
    bool overridden = origin < settings->origins[row->id];
    void *field = overridden ? &unused : setting_field(settings, row);
    if (row->kind == KIND_LIST && origin > settings->origins[row->id])
        strings_free(field);
    bool ok = set_value(row, field, text, err) ||
              fail_within(err, "bad value '%.80s' for %s", text, row->key);
    if (overridden)
        free_value(row, field);
    else
        settings->origins[row->id] = origin;
    return ok;
}

struct settings *settings_defaults(struct error *err)
{
    struct settings *settings = calloc(1, sizeof *settings);
    if (!settings) {
        fail_memory(err);
        return NULL;
    }
    FOR_EACH_SETTING(row) {
        if (!set_value(row, setting_field(settings, row), row->initial, err)) {
            error_prefix(err, "the default of %s", row->key);
            settings_free(settings);
            return NULL;
        }
    }
    return settings;
}

void settings_free(struct settings *settings)
{
    if (!settings)
        return;
    FOR_EACH_SETTING(row) {
        free_value(row, setting_field(settings, row));
    }
    free(settings);
}

json_t *settings_pack(const struct settings *settings)
{
    json_t *packed = json_array();
    FOR_EACH_SETTING(row) {
        if (row->kind == KIND_LIST)
            continue;
        char *text = settings_text(settings, row->id);
        json_array_append_new(packed,
                              json_pack("{ss so si}", "key", row->key, "text", json_bytes(text),
                                        "origin", (int)settings->origins[row->id]));
        free(text);
    }
    return packed;
}

struct settings *settings_unpack(const json_t *packed, struct error *err)
{
    struct settings *settings = settings_defaults(err);
    for (size_t i = 0; settings && i < json_array_size(packed); i++) {
        const json_t *item = json_array_get(packed, i);
        char text[PATH_MAX] = "";
        bytes_at(item, "text", text, sizeof text);
        if (!settings_set(settings, text_at(item, "key"), text,
                          (enum setting_origin)int_at(item, "origin"), err)) {
            settings_free(settings);
            return NULL;
        }
    }
    return settings;
}

void settings_export(const struct settings *settings)
{
    FOR_EACH_SETTING(row) {
        if (!row->exported || settings->origins[row->id] == ORIGIN_DEFAULT)
            continue;
        char *text = settings_text(settings, row->id);
        if (text && row->kind == KIND_BOOL)
            setenv(row->foreign, *(bool *)setting_field(settings, row) ? "1" : "0", 1);
        else if (text)
            setenv(row->foreign, text, 1);
        free(text);
    }
}

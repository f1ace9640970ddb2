#include "base/fields.h"

#include "base/text.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

int64_t int_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

double number_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

bool bool_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

uint64_t hex_at(const json_t *object, const char *key)
{
    return strtoull(text_at(object, key), NULL, 16);
}

bool bytes_at(const json_t *object, const char *key, char *bytes, size_t size)
{
    char *copy = strdup(text_at(object, key));
    if (!copy)
        return false;
    bytes_decode(copy);
    bool fits = (size_t)snprintf(bytes, size, "%s", copy) < size;
    free(copy);
    return fits;
}

static const json_t *given(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    return json_is_null(member) ? NULL : member;
}

bool field_text(const json_t *object, const char *key, size_t longest, const char **value,
                struct error *err)
{
    const json_t *member = given(object, key);
    if (!member)
        return true;
    if (!json_is_string(member))
        return fail(err, STATUS_INVALID, "'%s' must be a string", key);
    if (json_string_length(member) > longest)
        return fail(err, STATUS_INVALID, "'%s' is longer than the limit of %zu bytes", key,
                    longest);
    *value = json_string_value(member);
    return true;
}

bool field_int(const json_t *object, const char *key, int64_t min, int64_t max, int64_t *value,
               struct error *err)
{
    const json_t *member = given(object, key);
    if (!member)
        return true;
    /* Some encoders write every number as a real: 1e6, 5.0. */
    double real = json_number_value(member);
    bool whole =
        json_is_real(member) && real >= -0x1p53 && real <= 0x1p53 && real == (double)(int64_t)real;
    int64_t number = whole ? (int64_t)real : json_integer_value(member);
    if ((!whole && !json_is_integer(member)) || number < min || number > max)
        return fail(err, STATUS_INVALID, "'%s' must be a whole number from %" PRId64 " to %" PRId64,
                    key, min, max);
    *value = number;
    return true;
}

bool field_number(const json_t *object, const char *key, double min, double max, double *value,
                  struct error *err)
{
    const json_t *member = given(object, key);
    if (!member)
        return true;
    double number = json_number_value(member);
    if (!json_is_number(member) || number < min || number > max)
        return fail(err, STATUS_INVALID, "'%s' must be a number from %.10g to %.10g", key, min,
                    max);
    *value = number;
    return true;
}

bool field_bool(const json_t *object, const char *key, bool *value, struct error *err)
{
    const json_t *member = given(object, key);
    if (!member)
        return true;
    if (!json_is_boolean(member))
        return fail(err, STATUS_INVALID, "'%s' must be true or false", key);
    *value = json_is_true(member);
    return true;
}

bool field_choice(const json_t *object, const char *key, const char *choices, int *value,
                  struct error *err)
{
    if (!given(object, key))
        return true;
    int index = choice_index(choices, text_at(object, key));
    if (index < 0)
        return fail(err, STATUS_INVALID, "'%s' must be one of %s", key, choices);
    *value = index;
    return true;
}

/* Copies the first of the choices into `word` and moves past it. */
static bool next_choice(const char **choices, char word[NAME_SIZE])
{
    size_t length = strcspn(*choices, "|");
    snprintf(word, NAME_SIZE, "%.*s", (int)length, *choices);
    *choices += length + ((*choices)[length] == '|');
    return length > 0;
}

int choice_index(const char *choices, const char *word)
{
    char choice[NAME_SIZE];
    for (int index = 0; next_choice(&choices, choice); index++)
        if (!strcasecmp(choice, word))
            return index;
    return -1;
}

bool choice_known(const char *choices, const char *word, const char *what, struct error *err)
{
    char choice[NAME_SIZE], nearest[NAME_SIZE] = "";
    unsigned least = UINT_MAX;
    for (const char *rest = choices; next_choice(&rest, choice);) {
        if (!strcmp(choice, word))
            return true;
        unsigned distance = text_distance(word, choice);
        if (distance < least) {
            least = distance;
            COPY_TEXT(nearest, choice);
        }
    }
    if (!*nearest)
        return fail(err, STATUS_INVALID, "unknown %s '%.64s': none is taken here", what, word);
    return fail(err, STATUS_INVALID, "unknown %s '%.64s': did you mean '%s'? Known: %s", what, word,
                nearest, choices);
}

bool fields_check(const json_t *object, const char *known, const char *required, struct error *err)
{
    if (!json_is_object(object))
        return fail(err, STATUS_INVALID, "expected a JSON object with the fields %s", known);
    const char *key;
    json_t *member;
    json_object_foreach((json_t *)object, key, member) {
        if (!choice_known(known, key, "field", err))
            return false;
    }
    for (char name[NAME_SIZE]; next_choice(&required, name);)
        if (!given(object, name))
            return fail(err, STATUS_INVALID, "the field '%s' is missing", name);
    return true;
}

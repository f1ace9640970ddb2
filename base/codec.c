#include "base/codec.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/text.h"

#include <float.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

CODEC(error, FIELD_AS(STATUS, error, code, .presence = REQUIRED), FIELD(error, detail));

/* Any LIST_OF. It is copied in and out, since its pointer has another type in each. */
struct list {
    char *items;
    size_t count;
};

static struct list list_at(const void *member)
{
    struct list list;
    memcpy(&list, member, sizeof list);
    return list;
}

void *list_append(void *member, size_t item_size)
{
    struct list list = list_at(member);
    list.items = array_grow(list.items, ++list.count, item_size);
    if (!list.items)
        return NULL;
    memcpy(member, &list, sizeof list);
    return memset(list.items + (list.count - 1) * item_size, 0, item_size);
}

void list_move(void *to, void *from, size_t item_size)
{
    struct list list = list_at(to), more = list_at(from);
    list.items = more.count ? array_grow(list.items, list.count + more.count, item_size) : NULL;
    if (!list.items)
        return;
    memcpy(list.items + list.count * item_size, more.items, more.count * item_size);
    list.count += more.count;
    memcpy(to, &list, sizeof list);
    free(more.items);
    memset(from, 0, sizeof more);
}

void string_set(char **string, const char *text)
{
    if (*string && !strcmp(*string, text))
        return;
    free(*string);
    *string = *text ? strdup(text) : NULL;
}

static int64_t get_int(const struct field *field, const void *member)
{
    return field->size == sizeof(int) ? *(const int *)member : *(const int64_t *)member;
}

static void set_int(const struct field *field, void *member, int64_t value)
{
    if (field->size == sizeof(int))
        *(int *)member = (int)value;
    else
        *(int64_t *)member = value;
}

void codec_init(const struct codec *codec, void *value)
{
    memset(value, 0, codec->size);
    FOR_EACH_FIELD(field, codec) {
        void *member = (char *)value + field->offset;
        if (field->type == FIELD_BOOL)
            *(bool *)member = field->initial != 0;
        else if (field->type == FIELD_INT)
            set_int(field, member, (int64_t)field->initial);
        else if (field->type == FIELD_NUMBER)
            *(double *)member = field->initial;
        else if (field->type == FIELD_OBJECT)
            codec_init(field->codec, member);
    }
}

void codec_clear(const struct codec *codec, void *value)
{
    FOR_EACH_FIELD(field, codec) {
        void *member = (char *)value + field->offset;
        if (field->type == FIELD_STRING) {
            free(*(char **)member);
        } else if (field->type == FIELD_STRINGS) {
            strings_free(member);
        } else if (field->type == FIELD_OBJECT) {
            codec_clear(field->codec, member);
        } else if (field->type == FIELD_LIST) {
            struct list list = list_at(member);
            for (size_t i = 0; i < list.count; i++)
                codec_clear(field->codec, list.items + i * field->codec->size);
            free(list.items);
        }
    }
    codec_init(codec, value);
}

static bool copy_member(const struct field *field, void *to, const void *from, struct error *err)
{
    bool ok = true;
    if (field->type == FIELD_STRING && *(char *const *)from) {
        *(char **)to = strdup(*(char *const *)from);
        ok = *(char **)to || fail_memory(err);
    } else if (field->type == FIELD_STRINGS) {
        const struct strings *strings = from;
        for (size_t i = 0; ok && i < strings->count; i++)
            ok = strings_add(to, strings->items[i], strlen(strings->items[i]), err);
    } else if (field->type == FIELD_OBJECT) {
        ok = codec_copy(field->codec, to, from, err);
    } else if (field->type == FIELD_LIST) {
        struct list list = list_at(from);
        for (size_t i = 0; ok && i < list.count; i++) {
            void *item = list_append(to, field->codec->size);
            ok = item ? codec_copy(field->codec, item, list.items + i * field->codec->size, err)
                      : fail_memory(err);
        }
    } else {
        memcpy(to, from, field->size);
    }
    return ok;
}

bool codec_copy(const struct codec *codec, void *to, const void *from, struct error *err)
{
    codec_init(codec, to);
    FOR_EACH_FIELD(field, codec) {
        if (!copy_member(field, (char *)to + field->offset, (const char *)from + field->offset,
                         err)) {
            codec_clear(codec, to);
            return false;
        }
    }
    return true;
}

/* Decoding */

static bool fail_form(const struct field *field, const char *form, struct error *err)
{
    return fail(err, STATUS_INVALID, "'%s' must be %s", field->key, form);
}

static bool decode_int(const struct field *field, const json_t *object, void *member,
                       struct error *err)
{
    int64_t value = 0, widest = field->size == sizeof(int) ? INT32_MAX : INT64_MAX;
    if (field->choices)
        return field_choice(object, field->key, field->choices, member, err);
    if (!field_int(object, field->key, (int64_t)field->min,
                   field->max != 0 ? (int64_t)field->max : widest, &value, err))
        return false;
    set_int(field, member, value);
    return true;
}

static bool decode_hex(const struct field *field, const json_t *given, uint64_t *member,
                       struct error *err)
{
    const char *text = json_is_string(given) ? json_string_value(given) : "";
    const char *digits = text + (text_starts(text, "0x") ? 2 : 0);
    size_t count = strspn(digits, "0123456789abcdefABCDEF");
    *member = strtoull(digits, NULL, 16);
    return (count >= 1 && count <= 16 && !digits[count]) ||
           fail_form(field, "a string of up to 16 hex digits", err);
}

static bool decode_time(const struct field *field, const json_t *given, double *member,
                        struct error *err)
{
    double seconds = json_number_value(given);
    *member = clock_wall() + seconds;
    if (json_is_string(given) ? clock_parse(json_string_value(given), member)
                              : seconds > 0 && seconds <= field->max)
        return true;
    return fail(err, STATUS_INVALID,
                "'%s' must be seconds from now, up to %.0f days, or a time such as "
                "2030-01-31T18:00:00Z",
                field->key, field->max / 86400);
}

static bool decode_text(const struct field *field, const json_t *object, void *member,
                        struct error *err)
{
    const char *text = "";
    if (!field_text(object, field->key, field->max != 0 ? (size_t)field->max : SIZE_MAX, &text,
                    err))
        return false;
    char *bytes = strdup(text);
    if (!bytes)
        return fail_memory(err);
    bytes_decode(bytes);
    if (field->type == FIELD_STRING) {
        *(char **)member = bytes;
        return true;
    }
    bool fits = (size_t)snprintf(member, field->size, "%s", bytes) < field->size;
    free(bytes);
    return fits || fail(err, STATUS_INVALID, "'%s' is longer than the limit of %zu bytes",
                        field->key, field->size - 1);
}

static bool decode_item(const struct field *field, const json_t *item, size_t index, void *member,
                        struct error *err)
{
    if (field->type == FIELD_LIST) {
        void *added = list_append(member, field->codec->size);
        if (!added)
            return fail_memory(err);
        return codec_decode(field->codec, item, added, err) || fail_within(err, "%s", field->key);
    }
    if (field->type == FIELD_FLAGS) {
        const char *word = json_is_string(item) ? json_string_value(item) : "";
        if (choice_index(field->choices, word) < 0 &&
            !choice_known(field->choices, word, field->key, err))
            return false;
        *(unsigned *)member |= 1U << choice_index(field->choices, word);
        return true;
    }
    if (field->type == FIELD_NUMBERS) {
        if (index < field->size / sizeof(double))
            ((double *)member)[index] = json_number_value(item);
        return json_is_number(item) || fail_form(field, "a list of numbers", err);
    }
    struct strings *strings = member;
    if (!json_is_string(item))
        return fail_form(field, "a list of strings", err);
    if (!strings_add(strings, json_string_value(item), json_string_length(item), err))
        return false;
    bytes_decode(strings->items[index]);
    return true;
}

static bool decode_items(const struct field *field, const json_t *given, void *member,
                         struct error *err)
{
    if (!json_is_array(given))
        return fail_form(field, "a list", err);
    if (field->max != 0 && (double)json_array_size(given) > field->max)
        return fail(err, STATUS_INVALID, "'%s' takes at most %.0f items", field->key, field->max);
    for (size_t i = 0; i < json_array_size(given); i++)
        if (!decode_item(field, json_array_get(given, i), i, member, err))
            return false;
    return true;
}

static bool decode_given(const struct field *field, const json_t *object, const json_t *given,
                         void *member, struct error *err)
{
    switch (field->type) {
    case FIELD_BOOL:
        return field_bool(object, field->key, member, err);
    case FIELD_INT:
        return decode_int(field, object, member, err);
    case FIELD_HEX:
    case FIELD_ID:
        return decode_hex(field, given, member, err);
    case FIELD_NUMBER:
        return field_number(object, field->key, field->min, field->max != 0 ? field->max : DBL_MAX,
                            member, err);
    case FIELD_TIME:
        return decode_time(field, given, member, err);
    case FIELD_STATUS:
        *(enum status *)member = status_from_code(text_at(object, field->key));
        return true;
    case FIELD_TEXT:
    case FIELD_STRING:
        return decode_text(field, object, member, err);
    case FIELD_OBJECT:
        return codec_decode(field->codec, given, member, err) ||
               (field->key && fail_within(err, "%s", field->key));
    default:
        return decode_items(field, given, member, err);
    }
}

static bool decode_member(const struct field *field, const json_t *object, void *member,
                          struct error *err)
{
    const json_t *given = field->key ? json_object_get(object, field->key) : object;
    if (!given || json_is_null(given))
        return field->presence != REQUIRED ||
               fail(err, STATUS_INVALID, "the field '%s' is missing", field->key);
    return decode_given(field, object, given, member, err) &&
           (!field->check || field->check(member, err));
}

bool codec_decode(const struct codec *codec, const json_t *object, void *value, struct error *err)
{
    codec_init(codec, value);
    if (!json_is_object(object))
        return fail(err, STATUS_INVALID, "expected a JSON object");
    FOR_EACH_FIELD(field, codec) {
        if (!decode_member(field, object, (char *)value + field->offset, err)) {
            codec_clear(codec, value);
            return false;
        }
    }
    return true;
}

static void list_keys(const struct codec *codec, char *keys, size_t size)
{
    FOR_EACH_FIELD(field, codec) {
        size_t used = strlen(keys);
        if (field->key)
            snprintf(keys + used, size - used, "%s%s", used ? "|" : "", field->key);
        else
            list_keys(field->codec, keys, size);
    }
}

bool codec_decode_strictly(const struct codec *codec, const json_t *object, void *value,
                           struct error *err)
{
    char keys[1024] = "";
    list_keys(codec, keys, sizeof keys);
    codec_init(codec, value);
    return fields_check(object, keys, "", err) && codec_decode(codec, object, value, err);
}

/* Encoding */

bool field_is_unset(const struct field *field, const void *owner)
{
    const void *member = (const char *)owner + field->offset;
    switch (field->type) {
    case FIELD_BOOL:
        return *(const bool *)member == (field->initial != 0);
    case FIELD_INT:
    case FIELD_FLAGS:
    case FIELD_STATUS:
        return get_int(field, member) == (int64_t)field->initial;
    case FIELD_HEX:
    case FIELD_ID:
        return !*(const uint64_t *)member;
    case FIELD_NUMBER:
    case FIELD_TIME:
        return *(const double *)member == field->initial;
    case FIELD_TEXT:
        return !*(const char *)member;
    case FIELD_STRING:
        return !*(char *const *)member;
    case FIELD_STRINGS:
    case FIELD_LIST:
        return !list_at(member).count;
    case FIELD_OBJECT:
        FOR_EACH_FIELD(inner, field->codec) {
            if (!field_is_unset(inner, member))
                return false;
        }
        return true;
    default:
        return false;
    }
}

static json_t *encode_choice(const char *choices, int64_t index)
{
    while (index--)
        choices += strcspn(choices, "|") + 1;
    return json_stringn(choices, strcspn(choices, "|"));
}

static json_t *encode_flags(const char *choices, unsigned flags)
{
    json_t *array = json_array();
    for (int bit = 0; flags >> bit; bit++) {
        if (flags >> bit & 1 && json_array_append_new(array, encode_choice(choices, bit))) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

static json_t *encode_items(const struct field *field, const void *member, size_t most)
{
    json_t *array = json_array();
    size_t count =
        field->type == FIELD_NUMBERS ? field->size / sizeof(double) : list_at(member).count;
    for (size_t i = 0; i < count && (field->type != FIELD_LIST || i < most); i++) {
        json_t *item;
        if (field->type == FIELD_NUMBERS)
            item = json_real(((const double *)member)[i]);
        else if (field->type == FIELD_STRINGS)
            item = json_bytes(((const struct strings *)member)->items[i]);
        else
            item = codec_encode(field->codec, list_at(member).items + i * field->codec->size);
        if (json_array_append_new(array, item)) {
            json_decref(array);
            return NULL;
        }
    }
    return array;
}

static json_t *encode_member(const struct field *field, const void *member, size_t most)
{
    switch (field->type) {
    case FIELD_BOOL:
        return json_boolean(*(const bool *)member);
    case FIELD_INT:
        return field->choices ? encode_choice(field->choices, get_int(field, member))
                              : json_integer(get_int(field, member));
    case FIELD_FLAGS:
        return encode_flags(field->choices, *(const unsigned *)member);
    case FIELD_HEX:
        return json_hex(*(const uint64_t *)member);
    case FIELD_ID:
        return json_sprintf("%016" PRIx64, *(const uint64_t *)member);
    case FIELD_NUMBER:
        return json_real(*(const double *)member);
    case FIELD_TIME:
        return json_time(*(const double *)member);
    case FIELD_STATUS:
        return json_string(status_code(*(const enum status *)member));
    case FIELD_TEXT:
        return json_bytes(member);
    case FIELD_STRING:
        return json_bytes(*(char *const *)member);
    case FIELD_OBJECT:
        return codec_encode_cut(field->codec, member, most);
    default:
        return encode_items(field, member, most);
    }
}

static bool encode_into(json_t *object, const struct codec *codec, const void *value, size_t most)
{
    bool ok = true;
    FOR_EACH_FIELD(field, codec) {
        const void *member = (const char *)value + field->offset;
        bool unset = field->presence >= NULL_IF_UNSET && field_is_unset(field, value);
        if (!field->key)
            ok &= encode_into(object, field->codec, member, most);
        else if (!unset || field->presence == NULL_IF_UNSET)
            ok &= !json_object_set_new_nocheck(
                object, field->key, unset ? json_null() : encode_member(field, member, most));
    }
    return ok;
}

json_t *codec_encode_cut(const struct codec *codec, const void *value, size_t most_items)
{
    json_t *object = json_object();
    if (object && encode_into(object, codec, value, most_items))
        return object;
    json_decref(object);
    return NULL;
}

json_t *codec_encode(const struct codec *codec, const void *value)
{
    return codec_encode_cut(codec, value, SIZE_MAX);
}

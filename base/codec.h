/*
 * Turning a struct into a JSON object and back, by a table with one row for each member. Decoding
 * validates, and ignores members that it does not know, which a later release may send. Any thread.
 */
#pragma once

#include "base/hostlist.h"

#include <stddef.h>
#include <stdint.h>

enum field_type {
    FIELD_BOOL,
    FIELD_INT,     /* int, unsigned or int64_t; with `choices`, an enum */
    FIELD_HEX,     /* uint64_t, as "0x1f" */
    FIELD_NUMBER,  /* double */
    FIELD_TEXT,    /* an array of char, as json_bytes gives it */
    FIELD_STRING,  /* the same on the heap; NULL if absent */
    FIELD_STRINGS, /* struct strings */
    /* The rest are not inferred from the member's type. */
    FIELD_ID,      /* uint64_t, as 16 hex digits */
    FIELD_TIME,    /* wall time, as RFC 3339. With `max`, also read as seconds from now */
    FIELD_STATUS,  /* enum status, as its code */
    FIELD_FLAGS,   /* unsigned, with a bit for each of the `choices`, as a list of those */
    FIELD_NUMBERS, /* an array of double */
    FIELD_OBJECT,  /* a struct with its own `codec`; with no key, its members stand among ours */
    FIELD_LIST,    /* LIST_OF such structs */
};

/* A member is unset while it has its `initial` value, or is empty. */
enum presence {
    ALWAYS_WRITTEN,
    REQUIRED, /* decoding fails without it */
    NULL_IF_UNSET,
    OMITTED_IF_UNSET,
};

struct field {
    const char *key;
    size_t offset, size;
    enum field_type type;
    enum presence presence;
    double initial;      /* of a bool or a number that is absent or null */
    double min, max;     /* of a number, or a text's or list's length. With no `max`, it has none */
    const char *choices; /* "a|b|c" */
    const struct codec *codec;
    /* A further test of a value that was given. It may tidy the value. */
    bool (*check)(void *member, struct error *err);
};

struct codec {
    size_t size;
    const struct field *fields;
    size_t count;
};

// NOLINTBEGIN(bugprone-macro-parentheses): `row` is a name
#define FOR_EACH_FIELD(row, of)                                                                    \
    for (const struct field *row = (of)->fields; (row) < (of)->fields + (of)->count; (row)++)
// NOLINTEND(bugprone-macro-parentheses)

#define LIST_OF(type)                                                                              \
    struct {                                                                                       \
        struct type *items;                                                                        \
        size_t count;                                                                              \
    }

// clang-format off
#define FIELD_OF_TYPE(owner, member, name, kind, ...) \
    {.key = (name), .offset = offsetof(struct owner, member), \
     .size = sizeof(__typeof__(((struct owner *)0)->member)), .type = (kind), __VA_ARGS__}
#define FIELD_NAMED(owner, member, name, ...) \
    FIELD_OF_TYPE(owner, member, name, _Generic(&((struct owner *)0)->member, \
        bool *: FIELD_BOOL, int *: FIELD_INT, unsigned *: FIELD_INT, int64_t *: FIELD_INT, \
        uint64_t *: FIELD_HEX, double *: FIELD_NUMBER, char (*)[]: FIELD_TEXT, \
        char **: FIELD_STRING, struct strings *: FIELD_STRINGS), __VA_ARGS__)
/* A row whose key is the member's name. What follows sets more of `struct field`. */
#define FIELD(owner, member, ...) FIELD_NAMED(owner, member, #member, __VA_ARGS__)
#define FIELD_AS(kind, owner, member, ...) \
    FIELD_OF_TYPE(owner, member, #member, FIELD_##kind, __VA_ARGS__)
#define NESTED(owner, member, name, inner, ...) \
    FIELD_OF_TYPE(owner, member, name, FIELD_OBJECT, .codec = &inner##_codec, __VA_ARGS__)
#define INLINED(owner, member, inner) NESTED(owner, member, NULL, inner)
/* Defines `owner`_codec from its rows. */
#define CODEC(owner, ...) \
    const struct codec owner##_codec = {sizeof(struct owner), (const struct field[]){__VA_ARGS__}, \
                                        COUNT_OF(((const struct field[]){__VA_ARGS__}))}
// clang-format on

extern const struct codec error_codec;

/* Makes every member unset. */
void codec_init(const struct codec *codec, void *value);
/* Frees what the members hold, and makes them unset. */
void codec_clear(const struct codec *codec, void *value);
/* `to` is overwritten, and is left unset on failure. The same holds for decoding. */
bool codec_copy(const struct codec *codec, void *to, const void *from, struct error *err);

/* Fails with INVALID and a message that names the member, or with what a `check` says. */
bool codec_decode(const struct codec *codec, const json_t *object, void *value, struct error *err);
/* For what users send: an unknown member is refused, with the nearest spelling. */
bool codec_decode_strictly(const struct codec *codec, const json_t *object, void *value,
                           struct error *err);
/* NULL if memory is short. */
json_t *codec_encode(const struct codec *codec, const void *value);
/* The same, with at most that many items in each FIELD_LIST. */
json_t *codec_encode_cut(const struct codec *codec, const void *value, size_t most_items);
bool field_is_unset(const struct field *field, const void *owner);

/* Adds a zeroed item to a LIST_OF, and returns it; NULL if memory is short. */
#define LIST_APPEND(list) ((__typeof__((list).items))list_append(&(list), sizeof *(list).items))
void *list_append(void *member, size_t item_size);
/* Moves all items of one LIST_OF to the end of another. If memory is short, none is moved. */
#define LIST_MOVE(to, from) list_move(&(to), &(from), sizeof *(to).items)
void list_move(void *to, void *from, size_t item_size);
/* Sets a FIELD_STRING to a copy of `text`; to NULL for "", or if memory is short. */
void string_set(char **string, const char *text);

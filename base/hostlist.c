#include "base/hostlist.h"

#include "base/text.h"

#include <ctype.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_DIGITS = 9,
    SLOTS = 4 * HOSTLIST_MOST - 3 /* a prime */
};

void *array_grow(void *items, size_t count, size_t item_size)
{
    if (items && malloc_usable_size(items) / item_size >= count)
        return items;
    return reallocarray(items, count + count / 2, item_size);
}

bool strings_add(struct strings *list, const char *text, size_t length, struct error *err)
{
    char **items = array_grow(list->items, list->count + 1, sizeof(char *));
    if (!items)
        return fail_memory(err);
    list->items = items;
    items[list->count] = strndup(text, length);
    if (!items[list->count])
        return fail_memory(err);
    list->count++;
    return true;
}

void strings_free(struct strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){0};
}

struct expansion {
    struct strings *names;
    size_t made;           /* repeats included, so that they cannot make it run long */
    uint16_t slots[SLOTS]; /* a hash table, to find repeats: the index of each name, from 1 */
    char name[NAME_SIZE + MOST_DIGITS + 1];
    struct error *err;
};

static bool add_name(struct expansion *state)
{
    if (++state->made > HOSTLIST_MOST)
        return fail(state->err, STATUS_INVALID, "it expands past the limit of %d names",
                    HOSTLIST_MOST);
    if (!name_valid(state->name))
        return fail(state->err, STATUS_INVALID,
                    "'%s' is not a node name: use 1 to 63 letters, digits, '.', '_' and '-'",
                    state->name);
    size_t slot = 0;
    for (const char *at = state->name; *at; at++)
        slot = (slot * 131 + (unsigned char)*at) % SLOTS;
    for (; state->slots[slot]; slot = (slot + 1) % SLOTS)
        if (!strcmp(state->names->items[state->slots[slot] - 1], state->name))
            return true;
    state->slots[slot] = (uint16_t)(state->names->count + 1);
    return strings_add(state->names, state->name, strlen(state->name), state->err);
}

static bool read_number(const char **at, long *number, int *digits)
{
    *at += strspn(*at, " ");
    *digits = (int)strspn(*at, "0123456789");
    *number = strtol(*at, NULL, 10);
    *at += *digits;
    *at += strspn(*at, " ");
    return *digits > 0 && *digits <= MOST_DIGITS;
}

/* Expands text[0..end) after the first `used` characters of the name. */
static bool expand(struct expansion *state, size_t used, const char *text, const char *end)
{
    for (; text < end && *text != '[' && used < NAME_SIZE; text++)
        state->name[used++] = *text;
    state->name[used] = '\0';
    if (text == end || used >= NAME_SIZE)
        return add_name(state);
    const char *close = memchr(text, ']', (size_t)(end - text));
    if (!close)
        return fail(state->err, STATUS_INVALID, "a '[' is never closed");
    while (text < close) {
        long first, last;
        int width, last_width;
        text++;
        bool ok = read_number(&text, &first, &width);
        last = first;
        if (ok && *text == '-') {
            text++;
            ok = read_number(&text, &last, &last_width);
        }
        if (!ok || (*text != ',' && text != close))
            return fail(state->err, STATUS_INVALID, "brackets hold numbers and ranges: [1-4,07]");
        if (last < first)
            return fail(state->err, STATUS_INVALID, "the range %ld-%ld runs backwards", first,
                        last);
        for (long number = first; number <= last; number++) {
            int length =
                snprintf(state->name + used, sizeof state->name - used, "%0*ld", width, number);
            if (!expand(state, used + (size_t)length, close + 1, end))
                return false;
        }
    }
    return true;
}

static const char *item_end(const char *text)
{
    for (bool inside = false; *text && (inside || *text != ','); text++)
        inside = *text == '[' || (inside && *text != ']');
    return text;
}

bool hostlist_expand(const char *text, struct strings *names, struct error *err)
{
    struct expansion state = {.names = names, .err = err};
    for (const char *item = text;; item++) {
        item += strspn(item, " ");
        const char *next = item_end(item), *end = next;
        while (end > item && end[-1] == ' ')
            end--;
        if (!expand(&state, 0, item, end)) {
            strings_free(names);
            return fail_within(err, "the hostlist '%.80s' is not valid", text);
        }
        if (!*next)
            return true;
        item = next;
    }
}

bool hostlist_fill(const char *pattern, const char *name, char *text, size_t size)
{
    const char *number = name + strlen(name);
    while (number > name && isdigit((unsigned char)number[-1]))
        number--;
    while (number[0] == '0' && number[1])
        number++;
    size_t used = 0;
    for (*text = '\0'; *pattern && used < size; pattern++) {
        bool node = text_starts(pattern, "{node}");
        if (node || (text_starts(pattern, "{number}") && *number)) {
            used += (size_t)snprintf(text + used, size - used, "%s", node ? name : number);
            pattern = strchr(pattern, '}');
        } else {
            used += (size_t)snprintf(text + used, size - used, "%c", *pattern);
        }
    }
    return used < size;
}

static size_t stem_length(const char *name)
{
    size_t length = strlen(name);
    while (length && name[length - 1] >= '0' && name[length - 1] <= '9')
        length--;
    return length;
}

static bool same_stem(const char *one, const char *other)
{
    size_t stem = stem_length(one);
    return one[stem] && other[stem_length(other)] && stem == stem_length(other) &&
           !strncmp(one, other, stem);
}

/* Whether `next` is what a range that starts at `first` gives `steps` later. */
static bool continues(const char *first, size_t steps, const char *next)
{
    char number[32];
    snprintf(number, sizeof number, "%0*llu", (int)strlen(first),
             strtoull(first, NULL, 10) + steps);
    return !strcmp(number, next);
}

char *hostlist_fold(const struct strings *names)
{
    char *text = NULL, **items = names->items;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (size_t i = 0, end; out && i < names->count; i = end) {
        size_t stem = stem_length(items[i]);
        for (end = i + 1; end < names->count && same_stem(items[i], items[end]);)
            end++;
        fprintf(out, "%s%.*s", i ? "," : "", (int)stem, items[i]);
        for (size_t first = i, last; first < end; first = last + 1) {
            for (last = first; last + 1 < end && continues(items[first] + stem, last + 1 - first,
                                                           items[last + 1] + stem);)
                last++;
            fprintf(out, "%s%s%s%s",
                    first > i     ? ","
                    : end - i > 1 ? "["
                                  : "",
                    items[first] + stem, last > first ? "-" : "",
                    last > first ? items[last] + stem : "");
        }
        fputs(end - i > 1 ? "]" : "", out);
    }
    if (out)
        fclose(out);
    return text;
}

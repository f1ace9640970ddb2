#include "storage/excludes.h"

#include "base/text.h"
#include "storage/confine.h"

#include <fnmatch.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_ALTERNATIVES = 256, /* that the braces of one glob stand for */
    MOST_BRACES = 16         /* lists in one alternative */
};

/* Bytes that are 128 apart share a bit. */
struct byte_set {
    uint64_t words[2];
};

static void set_add(struct byte_set *set, char byte)
{
    set->words[(unsigned char)byte >> 6 & 1] |= UINT64_C(1) << (byte & 63);
}

static bool set_holds(struct byte_set set, struct byte_set part)
{
    return !(part.words[0] & ~set.words[0]) && !(part.words[1] & ~set.words[1]);
}

/* A glob without braces. */
struct pattern {
    bool whole_path; /* it is matched with the path, not with the last name */
    bool folders_only;
    /* Plain text that every match starts with, ends with and holds. It spares most fnmatch calls.
     */
    size_t head_length, tail_length;
    const char *tail;
    char inner[16];
    struct byte_set needed; /* the bytes of all its plain text */
    char glob[];
};

/* ---- Reading a glob ---- */

/* Steps over one character, an escaped one, or a whole [set]. */
static const char *next_token(const char *at)
{
    if (*at == '\\' && at[1])
        return at + 2;
    if (*at != '[')
        return at + 1;
    const char *end = at + 1 + (at[1] == '!' || at[1] == '^');
    for (end += *end == ']'; *end && *end != ']'; end++) {
        if (text_starts(end, "[:") && strstr(end, ":]"))
            end = strstr(end, ":]") + 1;
        else if (*end == '\\' && end[1])
            end++;
    }
    return *end ? end + 1 : at + 1;
}

static void find_plain_text(struct pattern *pattern)
{
    const char *run = pattern->glob;
    pattern->head_length = strcspn(run, "*?[\\");
    for (const char *at = run; *at; at = next_token(at)) {
        if (!strchr("*?[\\", *at)) {
            set_add(&pattern->needed, *at);
            continue;
        }
        if (run > pattern->glob && (size_t)(at - run) > strlen(pattern->inner))
            snprintf(pattern->inner, sizeof pattern->inner, "%.*s", (int)(at - run), run);
        run = next_token(at);
    }
    pattern->tail = run;
    pattern->tail_length = strlen(run);
}

static bool add_pattern(struct excludes *excludes, const char *glob, bool whole_path,
                        bool folders_only, struct error *err)
{
    struct pattern **grown = reallocarray(excludes->patterns, excludes->count + 1, sizeof(void *));
    if (!grown)
        return fail_memory(err);
    excludes->patterns = grown;
    struct pattern *pattern = calloc(1, sizeof *pattern + strlen(glob) + 1);
    if (!pattern)
        return fail_memory(err);
    pattern->whole_path = whole_path;
    pattern->folders_only = folders_only;
    memcpy(pattern->glob, glob, strlen(glob) + 1);
    find_plain_text(pattern);
    excludes->patterns[excludes->count++] = pattern;
    return true;
}

/* Drops empty and "." components, as the paths that it is matched with have none. */
static bool clean_glob(const char *glob, char clean[PATH_MAX], struct error *err)
{
    char *to = clean;
    for (const char *at = glob; *(at += strspn(at, "/")); at += strcspn(at, "/")) {
        size_t length = strcspn(at, "/");
        if (length == 2 && text_starts(at, ".."))
            return fail(err, STATUS_INVALID, "no path below the source holds '..'");
        if (length == 1 && *at == '.')
            continue;
        if (to > clean)
            *to++ = '/';
        to = mempcpy(to, at, length);
    }
    *to = '\0';
    return *clean || fail(err, STATUS_INVALID, "it names nothing below the source");
}

static bool add_alternative(struct excludes *excludes, const char *glob, struct error *err)
{
    char clean[PATH_MAX];
    if (!clean_glob(glob, clean, err))
        return false;
    const char *slash = strrchr(glob, '/');
    bool folders_only = slash && (!slash[1] || !strcmp(slash, "/."));
    bool whole_path = *glob == '/' || text_starts(glob, "./") || strchr(clean, '/');
    if (!add_pattern(excludes, clean, whole_path, folders_only, err))
        return false;
    /* Any folders at the start may also be none. */
    return !text_starts(clean, "**/") || add_pattern(excludes, clean + 3, true, folders_only, err);
}

/* The ',' or '}' that ends the item of a brace list at `at`, or else the end of the text. */
static const char *item_end(const char *at)
{
    for (int depth = 0; *at && (depth || (*at != ',' && *at != '}')); at = next_token(at))
        depth += (*at == '{') - (*at == '}');
    return at;
}

/* Finds the first {a,b}, or sets *open to NULL. As in a shell, braces with no comma are plain. */
static bool find_list(const char *glob, const char **open, const char **close, struct error *err)
{
    for (*open = glob; **open; *open = next_token(*open)) {
        if (**open != '{')
            continue;
        *close = item_end(*open + 1);
        if (**close == '}' && memmem(*open, (size_t)(*close - *open), "..", 2))
            return fail(err, STATUS_INVALID,
                        "a range in braces is not supported: write [1-3] or {1,2,3}");
        if (**close != ',')
            continue;
        while (**close == ',')
            *close = item_end(*close + 1);
        return **close || fail(err, STATUS_INVALID, "a '{' is not closed; a plain one is '\\{'");
    }
    *open = NULL;
    return true;
}

static bool expand(struct excludes *excludes, const char *glob, unsigned depth,
                   unsigned *alternatives, struct error *err)
{
    const char *open, *close;
    if (!find_list(glob, &open, &close, err))
        return false;
    *alternatives += !open;
    if (depth > MOST_BRACES || *alternatives > MOST_ALTERNATIVES)
        return fail(err, STATUS_INVALID,
                    "its braces pass the limit of %d lists and %d alternatives", MOST_BRACES,
                    MOST_ALTERNATIVES);
    if (!open)
        return add_alternative(excludes, glob, err);
    for (const char *item = open + 1; item <= close; item = item_end(item) + 1) {
        char one[PATH_MAX];
        snprintf(one, sizeof one, "%.*s%.*s%s", (int)(open - glob), glob,
                 (int)(item_end(item) - item), item, close + 1);
        if (!expand(excludes, one, depth + 1, alternatives, err))
            return false;
    }
    return true;
}

static bool check_form(const char *glob, struct error *err)
{
    if (strlen(glob) >= PATH_MAX)
        return fail(err, STATUS_INVALID, "it is longer than the limit of %d bytes", PATH_MAX - 1);
    if (*glob == '!')
        return fail(err, STATUS_INVALID, "a first '!' does not negate; a plain one is '\\!'");
    for (const char *at = glob; *at; at = next_token(at))
        if (*at == '\\' && !at[1])
            return fail(err, STATUS_INVALID, "it ends in a backslash that escapes nothing");
    return true;
}

bool excludes_add(struct excludes *excludes, const char *glob, struct error *err)
{
    unsigned alternatives = 0;
    return (check_form(glob, err) && expand(excludes, glob, 0, &alternatives, err)) ||
           fail_within(err, "the exclude '%.200s'", glob);
}

void excludes_free(struct excludes *excludes)
{
    for (size_t i = 0; i < excludes->count; i++)
        free(excludes->patterns[i]);
    free(excludes->patterns);
    *excludes = (struct excludes){0};
}

bool exclude_check(const char *glob, struct error *err)
{
    struct excludes excludes = {0};
    bool ok = excludes_add(&excludes, glob, err);
    excludes_free(&excludes);
    return ok;
}

/* ---- Matching ---- */

/* Where the first match of `piece` in `path` ends; it starts at 0 if `fixed`. NULL for none. */
static char *match_piece(const char *piece, char *path, bool fixed, bool last)
{
    for (char *end = last ? strchr(path, '\0') : path;; end++) {
        char kept = *end;
        bool found = false;
        *end = '\0';
        for (const char *start = path; !found && start <= (fixed ? path : end); start++)
            found = !fnmatch(piece, start, FNM_PATHNAME);
        *end = kept;
        if (found || !kept)
            return found ? end : NULL;
    }
}

/* Only "**" crosses slashes. fnmatch lets all stars or none, so it gets the pieces between. */
static bool glob_matches(const char *glob, const char *path)
{
    bool crosses = strstr(glob, "**"), possible = !fnmatch(glob, path, crosses ? 0 : FNM_PATHNAME);
    if (!crosses || !possible)
        return possible;
    char piece[PATH_MAX], copy[PATH_MAX], *rest = copy;
    COPY_TEXT(copy, path);
    for (const char *at = glob, *end; rest; at = end + strspn(end, "*")) {
        for (end = at; *end && !text_starts(end, "**");)
            end += *end == '\\' && end[1] ? 2 : 1;
        snprintf(piece, sizeof piece, "%.*s", (int)(end - at), at);
        rest = match_piece(piece, rest, at == glob, !*end);
        if (!*end)
            break;
    }
    return rest;
}

static bool has_plain_text(const struct pattern *pattern, const char *text, size_t length)
{
    return length >= pattern->head_length && length >= pattern->tail_length &&
           (!pattern->head_length || !memcmp(text, pattern->glob, pattern->head_length)) &&
           (!pattern->tail_length ||
            !memcmp(text + length - pattern->tail_length, pattern->tail, pattern->tail_length)) &&
           (!*pattern->inner || strstr(text, pattern->inner));
}

bool excludes_match(const struct excludes *excludes, const char *path, bool is_folder)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *end = path;
    struct byte_set in_path = {0}, in_name = {0};
    for (; excludes->count && *end; end++) {
        set_add(&in_path, *end);
        if (end >= name)
            set_add(&in_name, *end);
    }
    for (size_t i = 0; i < excludes->count; i++) {
        const struct pattern *pattern = excludes->patterns[i];
        const char *text = pattern->whole_path ? path : name;
        if (set_holds(pattern->whole_path ? in_path : in_name, pattern->needed) &&
            (is_folder || !pattern->folders_only) &&
            has_plain_text(pattern, text, (size_t)(end - text)) &&
            glob_matches(pattern->glob, text))
            return true;
    }
    return false;
}

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <sys/random.h>
#include <unistd.h>

bool parse_u64(const char *text, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

bool parse_int(const char *text, int64_t *value)
{
    uint64_t magnitude;
    if (!parse_u64(text + (*text == '-'), &magnitude) || magnitude > INT64_MAX)
        return false;
    *value = *text == '-' ? -(int64_t)magnitude : (int64_t)magnitude;
    return true;
}

bool parse_double(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end != text && !*end && isfinite(*value);
}

bool parse_bool(const char *text, bool *value)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (!strcasecmp(text, words[i])) {
            *value = i % 2;
            return true;
        }
    }
    return false;
}

struct unit {
    const char *suffix;
    double factor;
};

static bool parse_scaled(const char *text, const struct unit *units, double *value)
{
    char *end;
    double number = strtod(text, &end);
    if (end == text || !isfinite(number))
        return false;
    for (end += strspn(end, " "); units->suffix; units++) {
        if (!strcasecmp(end, units->suffix)) {
            *value = number * units->factor;
            return true;
        }
    }
    return false;
}

bool parse_size(const char *text, int64_t *value)
{
    static const struct unit units[] = {
        {"", 1},       {"B", 1},        {"K", 0x1p10}, {"KiB", 0x1p10}, {"kB", 1e3},
        {"M", 0x1p20}, {"MiB", 0x1p20}, {"MB", 1e6},   {"G", 0x1p30},   {"GiB", 0x1p30},
        {"GB", 1e9},   {"T", 0x1p40},   {"TB", 1e12},  {"TiB", 0x1p40}, {NULL, 0}};
    double bytes;
    if (!parse_scaled(text, units, &bytes) || fabs(bytes) > 0x1p62 || (bytes > 0 && bytes < 1))
        return false;
    *value = (int64_t)bytes;
    return true;
}

static bool cut_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), cut = strlen(suffix);
    bool found = length > cut && !strcasecmp(text + length - cut, suffix);
    if (found)
        text[length - cut] = '\0';
    return found;
}

bool parse_rate(const char *text, int64_t *value, struct error *err)
{
    char size[64];
    bool fits = (size_t)COPY_TEXT(size, text) < sizeof size;
    bool per_second = cut_suffix(size, "ps");
    if (!per_second)
        cut_suffix(size, "/s");
    bool bits = cut_suffix(size, "bit") || cut_suffix(size, "bits");
    char *end = strchr(size, '\0'), *unit;
    strtod(size, &unit);
    if (bits) {
        memcpy(end, "B", 2);
    } else if (*unit && end[-1] == 'b') {
        bits = true;
        if (!per_second && !strpbrk(unit, "KMGT"))
            return fail(err, STATUS_INVALID,
                        "'%.40s' could be bits or bytes: write bits as in 10Gb or 10Gbit, and "
                        "bytes as in 10GB",
                        text);
    }
    if (!fits || !parse_size(size, value) || *value < 0 || (bits && *value && *value < 8))
        return fail(err, STATUS_INVALID,
                    "expected bytes a second, such as 4096, 200M or 1.5GB, or bits, such as 10Gb");
    *value /= bits ? 8 : 1;
    return true;
}

bool parse_seconds(const char *text, double *value)
{
    static const struct unit units[] = {{"", 1},     {"ms", 1e-3}, {"s", 1},     {"m", 60},
                                        {"min", 60}, {"h", 3600},  {"d", 86400}, {NULL, 0}};
    return parse_scaled(text, units, value);
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    for (size_t n = strlen(text); n && isspace((unsigned char)text[n - 1]); n--)
        text[n - 1] = '\0';
    return text;
}

bool text_starts(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

bool name_valid(const char *name)
{
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || (name[length] && strchr("._-", name[length])))
        length++;
    return !name[length] && length < NAME_SIZE && isalnum((unsigned char)name[0]);
}

unsigned text_distance(const char *a, const char *b)
{
    enum {
        LONGEST = 64
    };
    unsigned row[LONGEST + 1];
    unsigned columns = (unsigned)strnlen(b, LONGEST);
    for (unsigned j = 0; j <= columns; j++)
        row[j] = j;
    for (unsigned i = 0; a[i] && i < LONGEST; i++) {
        unsigned diagonal = row[0]++;
        for (unsigned j = 1; j <= columns; j++) {
            bool differ = tolower((unsigned char)a[i]) != tolower((unsigned char)b[j - 1]);
            unsigned best = MIN(diagonal + differ, MIN(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[columns];
}

bool filter_passes(const char *filter, const char *name)
{
    filter += strspn(filter, ", ");
    bool exclude_all = *filter == '^';
    bool passes = exclude_all || !*filter;
    while (*filter) {
        bool exclude = exclude_all || *filter == '^';
        filter += strspn(filter, "^ ");
        size_t length = strcspn(filter, ", ");
        if (!strncasecmp(filter, name, length) && (!name[length] || name[length] == '/')) {
            if (exclude)
                return false;
            passes = true;
        }
        filter += length + strspn(filter + length, ", ");
    }
    return passes;
}

static bool is_escape(const unsigned char *at)
{
    return at[0] == 0xee && (at[1] & 0xfe) == 0xbe && (at[2] & 0xc0) == 0x80;
}

/* The length of the character at `at` if it can stand in JSON as it is, else 0. */
static size_t plain_length(const unsigned char *at)
{
    if (*at < 0x80)
        return 1;
    size_t length = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
    if (strnlen((const char *)at, length) < length || is_escape(at))
        return 0;
    json_t *valid = json_stringn((const char *)at, length);
    length = valid ? length : 0;
    json_decref(valid);
    return length;
}

json_t *json_bytes(const char *bytes)
{
    if (!bytes)
        return json_null();
    json_t *string = strchr(bytes, 0xee) ? NULL : json_string(bytes);
    unsigned char *text = string ? NULL : malloc(3 * strlen(bytes) + 1);
    if (!text)
        return string;
    size_t used = 0;
    for (const unsigned char *at = (const unsigned char *)bytes; *at;) {
        size_t length = plain_length(at);
        memcpy(text + used, at, length);
        used += length;
        at += length;
        if (!length) {
            text[used++] = 0xee;
            text[used++] = 0xbc | *at >> 6;
            text[used++] = 0x80 | (*at++ & 0x3f);
        }
    }
    string = json_stringn((char *)text, used);
    free(text);
    return string;
}

void bytes_decode(char *text)
{
    unsigned char *to = (unsigned char *)text;
    for (const unsigned char *at = to; *at;) {
        bool escape = is_escape(at);
        *to++ = escape ? (unsigned char)(at[1] << 6 | (at[2] & 0x3f)) : *at;
        at += escape ? 3 : 1;
    }
    *to = '\0';
}

json_t *json_hex(uint64_t value)
{
    return json_sprintf("0x%" PRIx64, value);
}

uint64_t random_u64(void)
{
    uint64_t value = 0;
    /* Keys come from here, so there is no going on without the kernel's randomness. */
    if (TEMP_FAILURE_RETRY(getrandom(&value, sizeof value, 0)) != sizeof value)
        abort();
    return value;
}

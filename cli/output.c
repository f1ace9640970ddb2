#include "cli/output.h"

#include "base/clock.h"

#include <assert.h>
#include <inttypes.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>
#include <wchar.h>
#include <wctype.h>

enum {
    MOST_COLUMNS = 16,
    WIDEST_COLUMN = 60 /* a longer cell pushes its own row aside, not all of them */
};

static bool status_drawn;

void output_start(void)
{
    const char *locale = setlocale(LC_CTYPE, "");
    if (!locale || !strcmp(locale, "C")) /* as in most containers and batch jobs */
        setlocale(LC_CTYPE, "C.UTF-8");
}

/* The marks that reorder text count as printable, yet let one name pass for another. */
static bool is_harmless(wchar_t character)
{
    return iswprint((wint_t)character) && !(character >= 0x202a && character <= 0x202e) &&
           !(character >= 0x2066 && character <= 0x2069);
}

/* The bytes of the harmless character at `at`, or 0. Adds its columns to *width. */
static size_t take_character(const char *at, size_t *width)
{
    wchar_t character;
    size_t length = mbrtowc(&character, at, strnlen(at, MB_CUR_MAX), &(mbstate_t){0});
    if (length > MB_CUR_MAX || !is_harmless(character))
        return 0;
    *width += (size_t)MAX(wcwidth(character), 0);
    return length;
}

const char *printable(const char *text)
{
    char *bytes = text_printf("%s", text);
    bytes_decode(bytes);
    char *shown = text_printf("%*s", (int)(4 * strlen(bytes)), ""), *to = shown;
    for (const char *at = bytes; *at;) {
        size_t length = take_character(at, &(size_t){0});
        if (length)
            to = mempcpy(to, at, length);
        else
            to += sprintf(to, "\\x%02x", (unsigned char)*at);
        at += length ? length : 1;
    }
    *to = '\0';
    return shown;
}

/* The bytes of printable text that fit in `room` columns; *width becomes their columns. */
static size_t fitting(const char *shown, size_t room, size_t *width)
{
    size_t used = 0;
    *width = 0;
    for (size_t length, wider = 0;
         shown[used] && (length = take_character(shown + used, &wider)) && wider <= room;
         *width = wider)
        used += length;
    return used;
}

static size_t width_of(const char *text)
{
    size_t width;
    fitting(printable(text), SIZE_MAX, &width);
    return width;
}

static void clear_status(void)
{
    if (status_drawn)
        fputs("\r\033[K", stderr);
    status_drawn = false;
}

static void print_line(FILE *out, const char *format, va_list args)
{
    char *text;
    if (vasprintf(&text, format, args) < 0)
        return;
    size_t mark = kept_mark();
    clear_status();
    if (out == stderr)
        fflush(stdout);
    fprintf(out, "%s\n", printable(text));
    kept_release(mark);
    free(text);
}

void say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line(stdout, format, args);
    va_end(args);
}

void note(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_line(stderr, format, args);
    va_end(args);
}

void print_json(const json_t *json)
{
    char *text = json_dumps(json, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    clear_status();
    for (const char *at = text; at && *at; at++) {
        if (*at == '\x7f') /* the one control character that JSON leaves as it is */
            fputs("\\u007F", stdout);
        else
            putchar(*at);
    }
    putchar('\n');
    free(text);
}

size_t status_width(void)
{
    struct winsize size;
    const char *terminal = getenv("TERM");
    if ((terminal && !strcmp(terminal, "dumb")) || ioctl(STDERR_FILENO, TIOCGWINSZ, &size))
        return 0;
    return size.ws_col ? size.ws_col : 80;
}

void status_draw(const char *text)
{
    const char *shown = printable(text);
    size_t length = fitting(shown, MAX(status_width(), 1) - 1, &(size_t){0});
    fprintf(stderr, "\r%.*s\033[K", (int)length, shown);
    status_drawn = true;
}

json_t *member(const json_t *object, const char *path)
{
    while (*path) {
        size_t length = strcspn(path, ".");
        object = json_object_getn(object, path, length);
        path += length + (path[length] == '.');
    }
    return (json_t *)object;
}

const char *counted(int64_t count, const char *noun)
{
    return text_printf("%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

const char *size_text(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    size_t unit = 0;
    for (; bytes >= 1023.95 && unit + 1 < COUNT_OF(units); unit++)
        bytes /= 1024;
    return text_printf("%.*f %s", unit ? 1 : 0, bytes, units[unit]);
}

const char *duration_text(double seconds)
{
    if (seconds < 9.95)
        return text_printf("%.*fs", seconds < 1 ? 2 : 1, seconds);
    long whole = (long)MIN(seconds + 0.5, 1e9);
    if (whole < 60)
        return text_printf("%lds", whole);
    if (whole < 3600)
        return text_printf("%ldm%02lds", whole / 60, whole % 60);
    if (whole < 86400)
        return text_printf("%ldh%02ldm", whole / 3600, whole / 60 % 60);
    return text_printf("%ldd%02ldh", whole / 86400, whole / 3600 % 24);
}

static const char *scalar_text(const json_t *value)
{
    if (json_is_string(value))
        return json_string_value(value);
    if (json_is_integer(value))
        return text_printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_real(value))
        return text_printf("%.10g", json_real_value(value));
    return json_is_true(value) ? "yes" : json_is_false(value) ? "no" : "-";
}

const char *as_text(const json_t *value)
{
    const char *text = scalar_text(json_is_array(value) ? json_array_get(value, 0) : value);
    for (size_t i = 1; i < json_array_size(value); i++)
        text = text_printf("%s, %s", text, scalar_text(json_array_get(value, i)));
    return text;
}

const char *as_size(const json_t *value)
{
    return json_is_number(value) ? size_text(json_number_value(value)) : "-";
}

const char *as_rate(const json_t *value)
{
    return json_is_number(value) ? text_printf("%s/s", as_size(value)) : "-";
}

const char *as_duration(const json_t *value)
{
    return json_is_number(value) ? duration_text(json_number_value(value)) : "-";
}

const char *as_percent(const json_t *value)
{
    return json_is_number(value) ? text_printf("%.0f%%", 100 * json_number_value(value)) : "-";
}

const char *as_time(const json_t *value)
{
    char text[TIME_TEXT_SIZE];
    double wall;
    struct tm parts;
    if (!json_is_string(value) || !clock_parse(json_string_value(value), &wall) ||
        !localtime_r(&(time_t){(time_t)wall}, &parts))
        return "-";
    strftime(text, sizeof text, "%F %T", &parts);
    return text_printf("%s", text);
}

/* The title, for no row. */
static const char *cell(const struct column *column, const json_t *row)
{
    if (!row)
        return column->title;
    return (column->format ? column->format : as_text)(member(row, column->path));
}

static void print_row(const struct column *columns, const size_t *widths, const json_t *row)
{
    size_t mark = kept_mark();
    const char *line = "";
    for (size_t i = 0; columns[i].title; i++) {
        const char *text = cell(&columns[i], row);
        int gap = (int)(widths[i] - MIN(widths[i], width_of(text)));
        int before = (i ? 2 : 0) + (columns[i].right ? gap : 0);
        int after = columns[i].right || !columns[i + 1].title ? 0 : gap;
        line = text_printf("%s%*s%s%*s", line, before, "", text, after, "");
    }
    say("%s", line);
    kept_release(mark);
}

void print_table(const struct column *columns, const json_t *rows)
{
    size_t widths[MOST_COLUMNS] = {0}, count = json_array_size(rows), mark = kept_mark();
    for (size_t row = 0; row <= count; row++) { /* the last turn measures the titles */
        for (size_t i = 0; columns[i].title; i++) {
            assert(i < MOST_COLUMNS);
            size_t width = width_of(cell(&columns[i], json_array_get(rows, row)));
            widths[i] = MAX(widths[i], MIN(width, WIDEST_COLUMN));
        }
        kept_release(mark);
    }
    print_row(columns, widths, NULL);
    for (size_t row = 0; row < count; row++)
        print_row(columns, widths, json_array_get(rows, row));
}

void print_fields(const struct column *columns, const json_t *object)
{
    int widest = 0;
    for (const struct column *column = columns; column->title; column++)
        widest = MAX(widest, (int)strlen(column->title));
    for (const struct column *column = columns; column->title; column++) {
        const char *text = cell(column, object);
        if (strcmp(text, "-"))
            say("%-*s  %s", widest, column->title, text);
    }
}

void say_if_simulated(const json_t *reply)
{
    if (bool_at(reply, "simulated"))
        say("Simulated: these figures do not come from this node's hardware.");
}

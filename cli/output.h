/*
 * All that the commands print. Names come from other users and other nodes, so every function here
 * escapes what a terminal could act on: no command writes such text by any other way.
 */
#pragma once

#include "cli/exit.h"

/* Takes the character set from the locale. */
void output_start(void);

/* The text with each control character, and each byte that is no character, as \xNN. */
const char *printable(const char *text);
/* One line on standard output. */
void say(const char *format, ...) PRINTF(1, 2);
/* One line on standard error. */
void note(const char *format, ...) PRINTF(1, 2);
/* On one line, in ASCII. */
void print_json(const json_t *json);

/* The columns of standard error's terminal; 0 if it is none, or cannot redraw a line. */
size_t status_width(void);
/* Draws a line there, cut to fit, that the next output of any kind replaces. */
void status_draw(const char *text);

/* A member by a path such as "contexts.free"; NULL if it is absent. */
json_t *member(const json_t *object, const char *path);
/* "1 file", "2 files" */
const char *counted(int64_t count, const char *noun);
const char *size_text(double bytes);
const char *duration_text(double seconds);

/* Formats for values. Each gives "-" for what is absent or null. */
typedef const char *value_format(const json_t *value);
value_format as_text, as_size, as_rate, as_duration, as_time, as_percent;

struct column {
    const char *title;
    const char *path;     /* "" for the whole row */
    value_format *format; /* as_text if NULL */
    bool right;
};

/* `columns` ends with an empty row. */
void print_table(const struct column *columns, const json_t *rows);
/* One object, a line for each column; those with no value are left out. */
void print_fields(const struct column *columns, const json_t *object);
/* Ends a report whose reply is marked as simulated. */
void say_if_simulated(const json_t *reply);

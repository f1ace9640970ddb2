/* How a command ends, and memory that lasts until then. */
#pragma once

#include "base/fields.h"
#include "base/text.h"

enum exit_status {
    EXIT_OK,
    EXIT_FAILED,
    EXIT_BAD_USAGE,
    EXIT_NOT_FOUND,
    EXIT_NOT_ALLOWED,
    EXIT_NO_GATEWAY,
    EXIT_SIGNALLED = 128, /* plus the signal */
};

/* Each reports the failure and exits with the status that belongs to its code. */
_Noreturn void quit(const struct error *err);
_Noreturn void quit_with(enum status code, const char *format, ...) PRINTF(2, 3);
/* Replaces how they report. */
void quit_through(int (*report)(const char *detail));
/* Makes them print the error as JSON on standard output too. */
void quit_in_json(void);

/* Takes a value, which may be NULL only if memory has run out. */
json_t *kept(json_t *value);
char *text_printf(const char *format, ...) PRINTF(1, 2);
/* For loops that may run for days: frees all that was kept since the mark. */
size_t kept_mark(void);
void kept_release(size_t mark);

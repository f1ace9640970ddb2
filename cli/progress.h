/* Following a transfer to its end, and saying how it went. */
#pragma once

#include "cli/exit.h"

/* From now on, SIGINT and SIGTERM cancel the transfer that is followed. A second one exits. */
void cancel_on_signal(void);
/* That signal's number, or 0. */
int signal_caught(void);
/* Shows progress on standard error, and returns the transfer as it ended. */
json_t *transfer_follow(json_t *transfer);
/* Prints the outcome and the errors, and gives the exit status that belongs to them. */
enum exit_status transfer_report(const json_t *transfer);
/* The errors and the skipped files, a line each. */
void transfer_print_notes(const json_t *transfer, void (*print)(const char *format, ...));

const char *transfer_path(const char *id);
/* A value_format for a whole transfer. */
const char *as_progress(const json_t *transfer);

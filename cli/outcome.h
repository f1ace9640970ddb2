/* Saying how a transfer went. */
#pragma once

#include "cli/exit.h"

/* Prints its plan or its differences, its errors and its result. Returns whether it succeeded. */
bool transfer_print_outcome(const json_t *transfer);
/* The errors, the warnings and the skipped files, a line each. */
void transfer_print_notes(const json_t *transfer, void (*print)(const char *format, ...));
/* What it would change, has deleted or has found, a line each. `node` is its driver, or NULL. */
void transfer_print_changes(const char *id, const char *node);

/* What the files of the harness share. */
#pragma once

#include "tests/harness/harness.h"

/* Frees `memory` when the test ends. */
void *keep(void *memory);
char *format_list(const char *format, va_list args);
#define FORMAT_ARGS(result, last)                                                                  \
    va_list args_;                                                                                 \
    va_start(args_, last);                                                                         \
    char *(result) = format_list(last, args_);                                                     \
    va_end(args_)

/* Runs a shell command with more variables, its output appended to `log`. */
pid_t spawn(const char *command, const char *log, char *const *environment, size_t count);
/* The exit status, or -1 if the child still runs after `seconds`. */
int wait_within(pid_t pid, double seconds);
bool process_frozen(pid_t pid);
size_t children_of(pid_t parent, pid_t *pids, size_t most);

/* Stops the test's gateways. Returns whether all was clean, and prints what was not. */
bool gateways_finish(bool print_logs);

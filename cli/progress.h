/* Following a transfer to its end, and saying how it went. */
#pragma once

#include "cli/client.h"

/* From now on, SIGINT and SIGTERM cancel the transfer that is followed. A second one exits. */
void cancel_on_signal(void);
/* That signal's number, or 0. */
int signal_caught(void);

#define DETACH_OPTION                                                                              \
    {                                                                                              \
        "detach", 'd', NULL, "Print the transfer's id, and leave it running."                      \
    }
#define QUIET_OPTION                                                                               \
    {                                                                                              \
        "quiet", 'q', NULL, "Print only what goes wrong."                                          \
    }

/* POSTs the call, and follows the transfer unless --detach is given. A signal then cancels it. */
enum exit_status transfer_start(struct api_call call);
/* Shows progress on standard error, and returns the transfer as it ended. */
json_t *transfer_follow(json_t *transfer);
/* Prints the outcome and the errors, and gives the exit status that belongs to them. */
enum exit_status transfer_report(const json_t *transfer);

const char *transfer_path(const char *id);
/* A value_format for a whole transfer. */
const char *as_progress(const json_t *transfer);

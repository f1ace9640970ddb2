/* Making one report of the nodes' accounts. A pure function; any thread. */
#pragma once

#include "server/history/digest.h"

struct witness {
    const char *node;
    json_t *account;    /* node_account's; NULL if it gave none */
    const char *reason; /* then why */
};

/* The body of GET /v1/report. `job` may be 0. It changes the accounts. */
json_t *report_assemble(int64_t job, const struct window *window, const struct witness *witnesses,
                        size_t count);

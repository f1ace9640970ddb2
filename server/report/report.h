/* Why a job was slow: asks the nodes at once for their history, and ranks the causes. Any thread.
 */
#pragma once

#include "base/callback.h"
#include "base/settings.h"

/* For the main thread. */
bool report_start(const struct settings *settings, struct error *err);
void report_stop(void);

/* As the user wrote it; NULL or 0 where absent. */
struct report_request {
    int64_t job, points;
    const char *nodes, *from, *to;
};
/* Gives the body of GET /v1/report. */
void report_make(struct report_request request, struct callback callback);

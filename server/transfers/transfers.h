#pragma once

#include "base/settings.h"

bool transfers_start(const struct settings *settings, struct error *err);
void transfers_stop(void);

/* Of the transfers that this gateway was asked for: now, and since the start. Any thread. */
struct transfer_stats {
    unsigned queued, running;
    uint64_t succeeded, failed, cancelled;
    uint64_t files_done, bytes_done; /* of those that have ended */
};
struct transfer_stats transfers_stats(void);

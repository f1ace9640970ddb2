/*
 * Having the destinations clear up after a transfer that has ended. A destination that cannot be
 * told to remove partial files is told again until staging_timeout, across restarts too. For the
 * control loop, once it is open.
 */
#pragma once

#include "base/loop.h"
#include "base/settings.h"
#include "server/transfers/driver/transfer.h"

#include <stdatomic.h>

struct releases {
    const struct settings *settings;
    atomic_bool owed; /* the journal may hold some to send again */
    struct timer timer;
};

bool releases_open(struct releases *releases, const struct settings *settings, struct error *err);
void releases_start(struct releases *releases);
void releases_stop(struct releases *releases);
/* `run` may be 0. With `sweep`, partial files go too; else they stay for a retry. */
void releases_send(struct releases *releases, const struct transfer *transfer, uint64_t run,
                   bool sweep);

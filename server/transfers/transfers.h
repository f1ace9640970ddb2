/*
 * Transfers. The gateway that is asked for one is its driver. Each attempt to bring the data to
 * one destination is run by a sender, which has the destination ready its worker. The three roles
 * may be one gateway or not: they talk only by the calls in calls/.
 */
#pragma once

#include "server/transfers/driver/driver.h"

/* For the main thread. */
bool transfers_start(const struct settings *settings, struct error *err);
void transfers_stop(void);
/* Any thread, between the two. The first gives {attempts}: see struct passing. */
void transfers_passing(const struct actor *actor, struct callback callback);
struct driver *transfers_driver(void);

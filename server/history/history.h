/* The history that outlasts a restart: the ports' steps, and the jobs that were here. Any thread.
 */
#pragma once

#include "base/settings.h"
#include "server/history/keeper.h"

/* For the main thread. */
bool history_start(const struct settings *settings, struct error *err);
void history_stop(void);

/* Gives what `present` makes of the window. Fails after 3 s if the disk does not answer. */
void history_read(struct window window, digest_fn *present, struct callback callback);
/* Gives {unit, port, simulated, step_seconds, times, series, peaks} for the last seven days. */
void history_week(const char *unit, int port, struct callback callback);

/* What a digest_fn needs to know of this node. */
const struct settings *history_settings(void);

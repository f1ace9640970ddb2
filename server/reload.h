/* Reading the settings and their files again while the gateway runs. */
#pragma once

#include "base/callback.h"
#include "base/settings.h"

/* For the main thread. The arguments are the flags that `settings` came from. */
bool reload_start(int argc, char **argv, const struct settings *settings, struct error *err);
/* Finishes the reloads that were asked for. */
void reload_stop(void);

/* Any thread. Answers {changed, needs_restart}, two lists of the names of settings. */
void reload(struct callback callback);
/* The same for SIGHUP, whose outcome goes to the audit file. */
void reload_on_signal(void);

/*
 * A summary of every node: reachability, version, health and load. Any thread.
 * Peers are asked only while somebody wants the summary, all at once, and their reports are kept.
 */
#pragma once

#include "base/callback.h"
#include "base/settings.h"

bool cluster_start(const struct settings *settings, struct error *err);
void cluster_stop(void);

/*
 * Gives an array of the nodes: this one, then its peers by name. It waits a moment for
 * peers that answered last time or, if `wait` is not 0, up to that many seconds for all of them.
 */
void cluster_summary(double wait, struct callback callback);

/* What one node's history says about a window of time. Any thread. */
#pragma once

#include "server/history/history.h"

/*
 * {simulated, coverage, unseen, bytes_per_second, causes, series}. `unseen` says what its samples
 * miss, or is null. Each cause has a `score`, and lacks its `node`.
 */
digest_fn node_account;
/* {from, to} in Unix time; both 0 if the job was not here. */
digest_fn node_stay;

/* A cause of the whole node: its traffic is far from `typical`, that of its fellows. */
json_t *outlier_cause(const struct window *window, double bytes_per_second, double typical);

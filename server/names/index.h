/*
 * This node's part of the cluster's index: which nodes hold a key, kept in the journal. A look-up
 * goes on to ask the holder, so a stale row gives no wrong result. For the names loop.
 */
#pragma once

#include "base/callback.h"

enum {
    INDEX_ROW_LIFE = 3 * 3600, /* seconds, unless the holder repeats it */
    MOST_HOLDERS = 4           /* a look-up is told only the newest holders of a key */
};

/* "names.claim": {claims: {key: registered_at or null}} gives {name: [other holders]}. */
call_fn name_index_update;
/*
 * "names.find": {key, home, locate} gives our own entry as `record`, with `home` the holders in
 * our index as `nodes`, and with `locate` our `node_address`.
 */
call_fn name_index_find;
void name_index_expire(void);

/*
 * What other nodes ask this one. As a home it keeps, in the journal, which nodes claim a key. A
 * claim is only a pointer: a look-up asks the claimant, so a stale one gives no wrong answer.
 * For the names loop.
 */
#pragma once

#include "base/callback.h"

enum {
    CLAIM_LIFE = 3 * 3600, /* seconds, unless it is made again */
    MOST_CLAIMS = 4        /* the newest of a key, which are all that a home names */
};

/* "names.claim": {claims: {key: registered_at or null}} gives {name: [other claimants]}. */
call_fn claims_take;
/*
 * "names.find": {key, home, locate} gives our own entry as `record`, with `home` the claimants as
 * `nodes`, and with `locate` our `node_address`.
 */
call_fn claims_find;
void claims_expire(void);

/*
 * Look-ups that have to ask: the node that was named, or a key's index nodes and then its holders.
 * Those who ask the same question share one look-up. For the names loop.
 */
#pragma once

#include "base/callback.h"

/* {node, key, wait}: see names_resolve. */
call_fn resolver_ask;
/* Something has happened to a key: look again for those who wait. */
void resolver_wake(const char *key);
void resolver_stop(void);

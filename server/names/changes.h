/*
 * Every change to this node's entries, with what follows from it: the journal, the event, the
 * cluster's directory and waiting look-ups. For the names loop.
 */
#pragma once

#include "base/callback.h"
#include "server/names/address.h"

void changes_start(int64_t last_generation);
void changes_stop(void);
/* Enters an array of records from the journal. */
call_fn changes_restore;

/* See names_change. It takes effect once it is stored; those of one name go one at a time. */
call_fn changes_request;

/* From a libfabric program, which waits for no reply: these take effect first, and are then stored.
 * Each returns whether it changed an entry.
 */
bool changes_wire_add(int32_t service, struct psm_address address);
bool changes_wire_delete(int32_t service, struct psm_address address);

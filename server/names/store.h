/* This node's entries in the journal. Any thread; the first three functions wait for it. */
#pragma once

#include "base/callback.h"

#include <stdint.h>

/* Makes the tables, drops what has ended, and gives the highest generation ever used. */
bool name_store_open(int64_t *generation, struct error *err);
/* Some of the records that follow a generation, in order, each with its `pid`. None at the end. */
json_t *name_store_load(int64_t after, struct error *err);
/* Returns when all earlier jobs have ended. */
void name_store_drain(void);

/* Replaces the entry of the record's name. */
void name_store_put(const json_t *record, int pid, struct callback callback);
void name_store_delete(int64_t generation, struct callback callback);

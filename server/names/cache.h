/* Recent answers of other nodes. None outlives `name_cache_ttl` or its lease. Any thread. */
#pragma once

#include "server/names/entry.h"

/* Takes the entry. NULL records that the question has no answer to keep. */
void name_cache_put(const char *question_id, struct entry *entry, struct provenance provenance);
/* Drops the cluster's answer for a key. */
void name_cache_forget(const char *key);
bool name_cache_resolve(const struct question *question, struct resolution *resolution);
size_t name_cache_count(void);
void name_cache_clear(void);

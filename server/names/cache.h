/* Recent results of look-ups. None outlives `name_cache_ttl` or its lease. Any thread. */
#pragma once

#include "server/names/entry.h"

/* Takes the entry. NULL drops what is cached for the question. */
void name_cache_put(const char *question_id, struct entry *entry, struct provenance provenance);
/* Drops the result of a cluster-wide look-up of a key. */
void name_cache_forget(const char *key);
bool name_cache_resolve(const struct question *question, struct resolution *resolution);
size_t name_cache_count(void);
void name_cache_clear(void);

/*
 * This node's entries in memory: found by key, listed by name, and queued by when each is next due
 * for a look. For the names loop, except where it says otherwise.
 */
#pragma once

#include "server/names/entry.h"

/* `on_due` is called at an entry's `due`. It must remove the entry or schedule it again. */
void registry_start(void (*on_due)(struct entry *entry));
void registry_stop(void);

/* Takes the entry, even if it fails, and frees one of the same name. */
bool registry_add(struct entry *entry);
/* Frees the entry. */
void registry_remove(struct entry *entry);
void registry_schedule(struct entry *entry, double due);
void registry_renew(struct entry *entry, double lease, double since);
void registry_contest(struct entry *entry);

/* The newest entry under a key whose lease has not ended, or NULL. */
struct entry *registry_find(const char *key);
/* The same among those with a PSM2 address. */
struct entry *registry_find_psm(const char *key);
/* The entry of a name, even if its lease has just ended. */
struct entry *registry_named(const char *name);
/* For walks: the entries in no order, from 0 to the count. */
struct entry *registry_at(size_t index);
/* {names, next_cursor} */
json_t *registry_list(const char *prefix, const char *cursor, size_t limit);

/* Any thread. */
size_t registry_count(void);
/* Any thread. False if there is no such entry, or another node may hold a newer one. */
bool registry_resolve(const struct question *question, struct resolution *resolution);

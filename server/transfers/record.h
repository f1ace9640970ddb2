/*
 * A transfer's record: the JSON object that the API shows and the journal keeps. A restarted
 * gateway takes a transfer up from its record alone. Any thread.
 */
#pragma once

#include "base/status.h"

#include <stdint.h>

enum {
    TOP_PRIORITY = 100
};

/* With a new id, and all else at its default. */
json_t *record_new(void);
json_t *record_new_destination(const char *node);
/* 0 if the text is not an id. */
uint64_t record_id(const char *text);
/* Wall time; 0 for null. */
double record_time(const json_t *record, const char *key);
bool record_is(const json_t *object, const char *state);

/* Each takes `value`. */
void record_put(json_t *object, const char *key, json_t *value);
void record_put_int(json_t *object, const char *key, int64_t value);
/* Null for "". */
void record_put_text(json_t *object, const char *key, const char *bytes);

/* Adds an error that concerns no one file. `node` may be NULL. */
void record_add_error(json_t *record, const char *node, const struct error *err);
/* Removes the errors or skipped files of one node, or with NULL, of all. */
void record_clear_notes(json_t *record, const char *kind, const char *node);
/* Gives it, and each destination that has not ended, a last state. */
void record_end(json_t *record, const char *state);
/* Queues again the destinations that have not succeeded. */
void record_reopen(json_t *record);
/* A copy with its lists cut short, for pages and events. */
json_t *record_brief(const json_t *record);

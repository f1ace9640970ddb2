/* Reading the members of JSON objects. Any thread. */
#pragma once

#include "base/status.h"

#include <stdint.h>

/* For messages from our own programs: a member that is absent reads as "", 0 or false. */
const char *text_at(const json_t *object, const char *key);
int64_t int_at(const json_t *object, const char *key);
double number_at(const json_t *object, const char *key);
bool bool_at(const json_t *object, const char *key);
uint64_t hex_at(const json_t *object, const char *key);
/* Copies a member made by json_bytes. False if it does not fit. */
bool bytes_at(const json_t *object, const char *key, char *bytes, size_t size);

/*
 * For what users send. A member that is absent or null leaves *value as it is; a wrong one fails
 * with INVALID and a message that names it.
 */
bool field_text(const json_t *object, const char *key, size_t longest, const char **value,
                struct error *err);
bool field_int(const json_t *object, const char *key, int64_t min, int64_t max, int64_t *value,
               struct error *err);
bool field_number(const json_t *object, const char *key, double min, double max, double *value,
                  struct error *err);
bool field_bool(const json_t *object, const char *key, bool *value, struct error *err);
/* `choices` is "a|b|c"; *value becomes the index of the match, in any letter case. */
bool field_choice(const json_t *object, const char *key, const char *choices, int *value,
                  struct error *err);
/* Fails unless `object` is an object with every key of `required` and none outside `known`. */
bool fields_check(const json_t *object, const char *known, const char *required, struct error *err);

/* The index of `word` in "a|b|c", in any letter case, or -1. */
int choice_index(const char *choices, const char *word);
/* Fails with "unknown <what>" and the nearest choice, unless `word` is among `choices`. */
bool choice_known(const char *choices, const char *word, const char *what, struct error *err);

/* Small text tools: numbers, names, filters, and bytes in JSON. Any thread. */
#pragma once

#include "base/status.h"

#include <stdint.h>
#include <stdio.h>

/* Copies into an array, cutting what does not fit. */
#define COPY_TEXT(array, text) snprintf(array, sizeof(array), "%s", text)

enum {
    NAME_SIZE = 64
}; /* of a node or an export, with its NUL */

/* Each takes the whole text or fails. Integers are decimal, or hex after 0x. */
bool parse_int(const char *text, int64_t *value);
bool parse_u64(const char *text, uint64_t *value);
bool parse_double(const char *text, double *value);
/* yes/no, true/false, on/off, 1/0, in any letter case. */
bool parse_bool(const char *text, bool *value);
/* Bytes, with an optional unit: 64, 256K, 256KiB (both 1,024s), 10MB (1,000s). */
bool parse_size(const char *text, int64_t *value);
/* Bytes a second: a size, with "/s" or not, or bits, as in 10Gb, 10Gbit/s and 10Gbps. */
bool parse_rate(const char *text, int64_t *value, struct error *err);
/* Seconds, with an optional unit: 1.5, 250ms, 30s, 5m, 2h, 7d. */
bool parse_seconds(const char *text, double *value);

/* Cuts white space from both ends, in place. */
char *text_trim(char *text);
bool text_starts(const char *text, const char *prefix);
/* 1 to 63 letters, digits, '.', '_' and '-', starting with a letter or digit. */
bool name_valid(const char *name);
/* Edits between two words, ignoring letter case: for "did you mean". */
unsigned text_distance(const char *a, const char *b);

/*
 * Whether `name` passes a comma list. An empty list passes all. "^" excludes: before the first
 * item it covers the whole list, as in libfabric; before a later one, that item. "psm2" also
 * matches "psm2/shm".
 */
bool filter_passes(const char *filter, const char *name);

/*
 * Any bytes as a JSON string, without loss; null for NULL. UTF-8 stays as it is. Each other byte
 * 0xNN becomes U+EFNN, as do the bytes of a real U+EF80 to U+EFFF.
 */
json_t *json_bytes(const char *bytes);
/* Undoes json_bytes, in place. */
void bytes_decode(char *text);
/* "0x" and lower-case hex digits. */
json_t *json_hex(uint64_t value);

uint64_t random_u64(void);

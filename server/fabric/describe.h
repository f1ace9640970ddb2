/* Samples as the API shows them. Any thread. */
#pragma once

#include "server/fabric/fabric.h"

json_t *describe_unit(const struct snapshot *snapshot, const struct unit *unit);
/* {total, active, contexts: {total, free}}. The contexts are those of the active units. */
json_t *describe_totals(const struct snapshot *snapshot);
json_t *describe_contexts(const struct unit *unit);
json_t *describe_cca(const struct snapshot *snapshot, const struct unit *unit,
                     const struct port *port);

/* Each is null for what is unknown. */
json_t *json_known_int(int value);
json_t *json_known_text(const char *text);
json_t *json_measure(double value); /* to three decimals */
/* JSON integers end at 2^63 here, so a greater count becomes a real. */
json_t *json_count(uint64_t value);
/* Sets the member <name>_per_second, and takes `value`. */
void set_per_second(json_t *object, const char *name, json_t *value);

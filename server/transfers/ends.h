/* The peer methods by which a gateway serves as an end of a transfer. For the control loop. */
#pragma once

#include "base/pool.h"
#include "base/settings.h"

/* inspect.c: "transfers.inspect" */
void inspect_start(const struct settings *loaded, struct pool *threads);

/* legs.c: "transfers.leg" and "transfers.halt" */
void legs_start(const struct settings *loaded);
void legs_stop(void);
/* The feed that this leg writes here can now be followed. */
void legs_feed_begins(uint64_t upstream);

/* intakes.c: "transfers.receive" and "transfers.release" */
void intakes_start(const struct settings *loaded, struct pool *threads);
void intakes_stop(void);
bool intake_is_feeding(uint64_t leg);

/* What both workers are told: the leg's `common` part, and where this end is. NULL on failure. */
json_t *end_message(const json_t *order, const char *end, struct error *err);

/* The thread that samples one unit. Private to fabric/; for one thread at a time. */
#pragma once

#include "server/fabric/reading.h"

struct sampler;

/* Publishes the unit as unread, and then its samples. `announce` makes the first one an event. */
struct sampler *sampler_start(const char *name, const struct sampling *sampling, bool announce,
                              struct error *err);
/* Asks it to end. It publishes nothing after this. */
void sampler_retire(struct sampler *sampler);
/* Frees a retired sampler. One whose read still hangs at the monotonic `deadline` is left. */
void sampler_free(struct sampler *sampler, double deadline);

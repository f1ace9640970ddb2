/* What holds for a new request only: the journal may have a transfer that would not pass. */
#pragma once

#include "server/transfers/driver/transfer.h"

/* Sets the transfer's spec and its list, which the caller frees also after a failure. */
bool spec_read(json_t *body, struct transfer *transfer, struct error *err);
/* What depends on the time, or on who asks. */
bool spec_is_sound(const struct spec *spec, double now, struct error *err);

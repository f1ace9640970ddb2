/*
 * From a request to a transfer in the queue: its idempotency key, a look at both ends, and the
 * journal. For the control loop.
 */
#pragma once

#include "base/callback.h"

/* {request, key, wait} */
void admit(json_t *args, struct callback callback);
void admissions_stop(void);

/*
 * From a request to a transfer in the queue: its idempotency key, a look at both ends, and the
 * journal. For the control loop.
 */
#pragma once

#include "base/answer.h"

/* {request, key, wait} */
void admit(json_t *args, struct answer answer);
void admissions_stop(void);

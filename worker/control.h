/* The worker's end of the socket to its server. Any thread. */
#pragma once

#include "base/status.h"
#include "worker/messages/messages.h"

/* Waits for the next message. If the server has gone, the process ends. */
json_t *control_receive(void);
/* Takes `message`. */
void control_send(const char *op, json_t *message);
/* Tells the server why, and ends the process: a lane that has failed is never mended. */
_Noreturn void control_fail(const struct error *err);

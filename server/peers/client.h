/* The thread that sends calls to peers, with libcurl. Private to peers/. */
#pragma once

#include "server/peers/peers.h"

bool client_start(struct error *err);
/* Fails the calls under way, and all later ones, with STOPPING. */
void client_stop(void);
/* Any thread. Borrows `args`. */
void client_call(const char *node, const char *method, const json_t *args, double timeout,
                 struct callback callback);

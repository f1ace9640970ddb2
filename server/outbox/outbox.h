/*
 * Calls that must reach a peer in the end. Each is kept in the journal and made again, across
 * restarts too, until it succeeds or its time is over. Any thread.
 */
#pragma once

#include "base/callback.h"
#include "base/settings.h"

bool outbox_start(const struct settings *settings, struct error *err);
void outbox_stop(void);

struct lasting_call {
    const char *node, *method;
    const char *key; /* a later call to the node with the same key takes its place */
    double seconds;  /* for which it is tried */
};

/* Takes `args`. The callback gets the outcome of the first try. */
void outbox_send(struct lasting_call call, json_t *args, struct callback callback);
/* Gives up the calls with that key. */
void outbox_withdraw(const char *key);

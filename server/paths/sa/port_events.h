/*
 * The changes that a unit's driver reports through libibverbs. This takes no PSM2 context.
 * For the loop's thread.
 */
#pragma once

#include "base/loop.h"

enum port_event {
    PORT_CHANGED,     /* its state, LID or keys */
    PORT_NEW_MANAGER, /* or the old one has lost its subscriptions */
};

struct port_events;

/* NULL where the unit has no verbs device that this user can open. */
struct port_events *port_events_open(struct loop *loop, const char *unit, int port,
                                     void (*heard)(void *arg, enum port_event event), void *arg);
/* Takes NULL too. */
void port_events_close(struct port_events *events);

/*
 * Which transports this node can use, found by having a worker load each; and the spare worker,
 * which hides that wait from the next lane. For the control loop.
 */
#pragma once

#include "server/lanes/process.h"

#define KIND_HFI "psm2/hfi"
#define KIND_SHM "psm2/shm"

/* `changed` is called when a transport's state has changed. */
bool kinds_start(const struct settings *settings, void (*changed)(void), struct error *err);
/* Follows the units and replaces the spare. Call about once a second. */
void kinds_tend(void);
void kinds_stop(void);

bool kinds_checked(void);
/* Whether any is available, or none is allowed; if not, why. */
bool kinds_ready(struct error *err);
/* As lanes_transports gives them. For a peer, each also has `wanted`: it ought to be usable. */
json_t *kinds_describe(bool for_peer);
/* The units that psm2/hfi can use; 0 if it is not available. */
unsigned kinds_unit_count(void);

/* A worker for a lane: the spare, or else a new one. */
struct process *kinds_take(const char *name, struct error *err);

/*
 * The thread that writes the recorder's records and reads them back. Nothing else touches the disk,
 * so one that is full or hangs delays neither the samples nor a stop. Any thread.
 */
#pragma once

#include "base/callback.h"
#include "server/history/digest.h"
#include "server/history/recorder.h"

struct keeper;

/* Runs on the keeper's thread, and makes the result of a reading. */
typedef json_t *digest_fn(const struct digest *digest);

/* It first gives the ports the neighbors that they were last recorded with. */
struct keeper *keeper_start(const char *state_dir, struct recorder recorder, struct error *err);
/* Writes what is open. A thread that still hangs after two seconds is left. */
void keeper_stop(struct keeper *keeper);

/* The lock is never held while the disk is used. */
struct recorder *keeper_lock(struct keeper *keeper);
void keeper_unlock(struct keeper *keeper);

void keeper_read(struct keeper *keeper, struct window window, digest_fn *present,
                 struct callback callback);
/* Fails the readings that have waited too long. To be called regularly. */
void keeper_tend(struct keeper *keeper);

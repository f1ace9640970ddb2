/*
 * The Slurm jobs that hold this node. The prolog leaves a mark for each in job_dir, a file named by
 * the job's id that holds its user's name, and the epilog removes it. So the marks are right even
 * if the gateway was down meanwhile. For the control loop, unless said otherwise.
 */
#pragma once

#include "base/actor.h"
#include "base/settings.h"

/* For the main thread. */
bool jobs_start(const struct settings *settings, struct error *err);
void jobs_stop(void);

/* The caller holds it. `changed` is called when a job has begun or ended. */
struct jobs_listener {
    void (*changed)(void *arg, bool begun);
    void *arg;
    struct jobs_listener *next;
};
void jobs_listen(struct jobs_listener *listener);

/* Reads the marks now. They are also read every second. */
void jobs_refresh(void);
bool jobs_hold_node(void);
/* Fails with CANCELLED if the actor's job had a mark here, and lost it within the last hour. */
bool job_goes_on(const struct actor *actor, struct error *err);
/* The same; and with DRAINING if jobs hold the node, and none is the actor's. It may be NULL. */
bool jobs_admit(const struct actor *actor, struct error *err);
/* Any thread. [{owner, job, user, since}] */
json_t *jobs_describe(void);

/* Searching /proc for the processes that hold RDMA devices. It may hang on one that is stuck. */
#pragma once

#include "base/status.h"

/*
 * `nodes` maps the paths of device nodes to the names of their units. Returns {holders: [{unit,
 * pid, uid, user, command, slurm_job, descriptors}], hidden: why some may be missing, or null}.
 */
json_t *processes_holding(const json_t *nodes);

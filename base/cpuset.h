/* Sets of cores in libfabric's syntax. Any thread. */
#pragma once

#include "base/status.h"

#include <sched.h>

/*
 * Parses "start[:end[:stride]]", comma-separated. A negative core counts from the end of the
 * `core_count` cores: -1 is the last.
 */
bool cpuset_parse(const char *text, int core_count, cpu_set_t *cpus, struct error *err);
/* The same for this machine's cores. Fails if the process may use none of those named. */
bool cpuset_usable(const char *text, cpu_set_t *cpus, struct error *err);
/* An array of core numbers. */
json_t *cpuset_to_json(const cpu_set_t *cpus);

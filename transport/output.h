/*
 * What a transport's library prints. libpsm2 gives the cause of many failures only on standard
 * output, and then aborts or exits.
 */
#pragma once

#include "base/status.h"

/*
 * From now on, lines on stdout and stderr go to the log, and `fatal` is called if a library prints
 * and then ends the process. Once a process, before it has threads or has loaded a module.
 */
bool output_capture(void (*fatal)(const struct error *err), struct error *err);

/* Adds the lines of the last few seconds to a failure. Any thread. */
void output_explain(struct error *err);

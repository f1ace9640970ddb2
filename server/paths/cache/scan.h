/* Scans: a source's whole table, brought up to date in place. For the loop's thread. */
#pragma once

#include "server/paths/cache/source.h"

/* A scan starts as soon as `scan_min_interval` allows, after the one that may be running. */
void scan_request(struct source *source);
/* The same, counted and announced as a port rescan. */
void scan_port_again(struct source *source);
/* Works out the time of the next scan again. */
void scan_schedule(struct source *source);

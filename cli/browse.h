/* Looking into the exports of any node: for ls and for completion. */
#pragma once

#include "cli/client.h"

/*
 * Takes [NODE:][EXPORT[/PATH]], and quits on failure. The reply has "exports" if no export is
 * named; else it is a listing with up to `most` entries. `timeout` is as in struct api_call.
 */
json_t *browse(const char *location, size_t most, double timeout);

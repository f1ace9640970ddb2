/*
 * Answers GET /v1/paths: works out the source port and the destination, then takes the paths from
 * the cache or derives them. For the loop's thread.
 */
#pragma once

#include "base/callback.h"
#include "base/settings.h"

void finder_run(const struct settings *settings, const json_t *parameters,
                struct callback callback);

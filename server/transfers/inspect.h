/* Serving CALL_INSPECT, for sources and destinations alike, on the export's threads. */
#pragma once

#include "base/settings.h"

void inspect_start(const struct settings *settings);

#pragma once

#include "base/settings.h"

bool paths_start(const struct settings *settings, struct error *err);
void paths_stop(void);

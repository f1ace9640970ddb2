#pragma once

#include "base/settings.h"

bool cluster_start(const struct settings *settings, struct error *err);
void cluster_stop(void);

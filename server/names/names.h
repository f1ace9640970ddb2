#pragma once

#include "base/settings.h"

bool names_start(const struct settings *settings, struct error *err);
void names_stop(void);

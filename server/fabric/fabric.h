#pragma once

#include "base/settings.h"

bool fabric_start(const struct settings *settings, struct error *err);
void fabric_stop(void);

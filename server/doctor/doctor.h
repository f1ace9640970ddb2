#pragma once

#include "base/settings.h"

bool doctor_start(const struct settings *settings, struct error *err);
void doctor_stop(void);

/* The doctor's checks. Private to doctor/. Any thread. */
#pragma once

#include "server/doctor/doctor.h"

const struct settings *doctor_settings(void);

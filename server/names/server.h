/* The server of libfabric's name-server protocol. For the names loop, but for the first function.
 */
#pragma once

#include "base/settings.h"

/* Works out where to listen. It may block; call it before the rest. */
bool name_server_prepare(const struct settings *settings, struct error *err);
/* A port that cannot be had is warned of and tried again. */
void name_server_start(void);
void name_server_stop(void);

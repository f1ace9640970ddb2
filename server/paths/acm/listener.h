/* The Unix socket `acm_socket` and its clients. */
#pragma once

#include "base/loop.h"
#include "base/settings.h"

/* Any thread but the loop's. Does nothing if the setting is empty. */
bool acm_start(struct loop *loop, const struct settings *settings, struct error *err);
/* After the cache has stopped, so that no request still waits. */
void acm_stop(void);

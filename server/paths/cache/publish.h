/* Copies the cache into libopasadb's shared memory, under `publish`. For the loop's thread. */
#pragma once

#include "base/loop.h"
#include "base/settings.h"

/* Before the loop runs any of it. */
bool publish_start(struct loop *loop, const struct settings *settings, struct error *err);
/* The cache has changed. Changes that come close together are published as one. */
void publish_soon(void);
void publish_stop(void);

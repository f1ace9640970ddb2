/*
 * The client of libfabric's name-server protocol, for `name_hosts`: hosts that run a libfabric
 * program and no gateway. Any thread.
 */
#pragma once

#include "base/callback.h"
#include "base/settings.h"

bool name_hosts_start(const struct settings *settings, struct error *err);
void name_hosts_stop(void);

bool name_host_known(const char *node);
/* Gives the same result as a gateway's "names.find". */
void name_host_find(const char *node, const char *key, struct callback callback);

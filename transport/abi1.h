/*
 * Modules built for ABI 1. Their endpoints are like today's, but `load` and `open` take all the
 * settings, laid out as they were then. The threads are those of registry.h.
 */
#pragma once

#include "transport/registry.h"

bool abi1_load(const struct transport_module *module, const struct settings *settings,
               const char *device, struct transport_info *info, struct error *err);
struct endpoint *abi1_open(const struct transport_module *module,
                           const struct endpoint_options *options, struct error *err);

/* libfabric's source addresses, "host:unit:port", which pick the adapter to open. Any thread. */
#pragma once

#include "base/callback.h"

/* "names.source": checks {unit, port, service} against this node's units. */
call_fn source_check;

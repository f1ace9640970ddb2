/* A page of a folder. A thread that may block. */
#pragma once

#include "base/callback.h"

/* Takes {export, path, cursor, limit}, from this node or from a peer, and trusts none of it. */
void listing_make(json_t *args, struct callback callback);

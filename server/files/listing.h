/* A page of a folder. Any thread. */
#pragma once

#include "base/callback.h"

/* Takes {export, path, cursor, limit} and an actor, from this node or from a peer, and trusts none
 * of it. */
void listing_serve(json_t *args, struct callback callback);

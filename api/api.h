/* The HTTP server. For the main thread. */
#pragma once

#include "base/settings.h"

/* Reads the tokens and binds the listener, so that a bad setting stops start-up early. */
bool api_start(const struct settings *settings, struct error *err);
/* Begins to serve, once every subject has started. */
bool api_open(struct error *err);
/* Refuses further requests, and returns when no handler is running. */
void api_close(void);
/* Comes after the subjects have stopped and so given their last answers. */
void api_stop(void);

/* One line a route: method, pattern, access, query parameters. */
void api_print_routes(FILE *out);

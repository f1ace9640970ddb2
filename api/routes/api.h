/* The REST API: the HTTP server with every route. For the main thread, unless said otherwise. */
#pragma once

#include "base/callback.h"
#include "base/settings.h"

/* Reads the tokens and binds the listeners, so that a bad setting stops start-up early. */
bool api_start(const struct settings *settings, struct error *err);
/* Begins to serve, once every subject has started. POST /v1/reload calls `reload`. */
bool api_open(void (*reload)(struct callback callback), struct error *err);
/* Refuses further requests, and returns when no handler is running. */
void api_close(void);
/* Comes after the subjects have stopped and so replied to every request. */
void api_stop(void);

/* Makes GET /v1/config show these settings, which it does not keep. Any thread. */
void api_show_settings(const struct settings *settings);

/* One line a route: method, pattern, access, query parameters. */
void api_print_routes(FILE *out);

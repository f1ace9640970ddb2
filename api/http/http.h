/* The HTTP server, which is given its routes. For the main thread, unless said otherwise. */
#pragma once

#include "api/http/exposition.h"
#include "api/http/request.h"

/*
 * Reads the tokens and binds the listeners, so that a bad setting stops start-up early. `tables`
 * ends with NULL, and is kept.
 */
bool http_start(const struct settings *settings, const struct route *const *tables,
                struct error *err);
/* Begins to serve. */
bool http_open(struct error *err);
/* Refuses further requests, and returns when no handler is running. */
void http_close(void);
/* Every request that reached a handler must have had its reply. */
void http_stop(void);

/* The tokens and other rules of access, and the certificate. See server/reload.c. */
bool access_stage(const struct settings *settings, struct error *err);
void access_settle(bool keep);
bool tls_stage(const struct settings *settings, struct error *err);
void tls_settle(bool keep);

/* The counts and durations of requests, by route. Any thread. */
void http_write_metrics(struct exposition *text);

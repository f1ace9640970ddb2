/*
 * Keeps other sites' pages from using a browser against the gateway: by a request across origins,
 * or by pointing a name of their own at its address. Any thread.
 */
#pragma once

#include "base/settings.h"

#include <limits.h>

/* Comma lists of host names. */
struct site {
    char own[1024];
    char allowed[PATH_MAX];
};

void site_describe(struct site *site, const struct settings *settings);
/*
 * `host` and `origin` are the headers, or NULL. A page has no token, so Host is checked only if
 * the listener `serves_strangers`, or the operator has listed the names.
 */
bool site_check(const struct site *site, const char *host, const char *origin,
                bool serves_strangers, struct error *err);

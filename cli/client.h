/* Requests to the gateway. Replies are kept: see exit.h. */
#pragma once

#include "cli/command.h"

struct api_call {
    const char *method; /* GET if NULL */
    const char *path;
    const char *node; /* the peer to pass it on to */
    const json_t *body;
    const char *header;
    double held;    /* seconds for which the gateway is asked to hold the request */
    double timeout; /* on top of those, unless --timeout is given; 0 for the default */
};

/* Finds the gateway now, so that no later kept_release takes what was found. */
void api_connect(void);
/* --timeout, or its default. */
double api_timeout(void);

/* Whether the last request went to this host. */
bool api_is_on_this_host(void);

/* NULL on failure. A reply with no body is an empty object. */
json_t *api_try(struct api_call call, struct error *err);
/* These quit on failure. */
json_t *api_do(struct api_call call);
/* Follows the pages of a list, up to `most` items, and returns the first with all the items. */
json_t *api_list(struct api_call call, const char *plural, size_t most);

/* Percent-encodes one segment of a path, or a query's value. */
const char *url_part(const char *text);
/* Adds a parameter to a path's query, unless `value` is NULL. */
const char *with_query(const char *path, const char *name, const char *value);
/* Prints the reply if --json is given, and says whether it did. */
bool shown_as_json(const json_t *reply);

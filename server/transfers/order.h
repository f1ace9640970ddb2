/* Reading what a user asks for. Any thread. */
#pragma once

#include "base/hostlist.h"
#include "base/text.h"

#include <limits.h>

/* "nodes:export/path" */
struct location {
    struct strings nodes;
    char export[NAME_SIZE];
    char path[PATH_MAX]; /* clean, as bytes */
};

/* Reads the member `key`. The caller frees location->nodes, also after a failure. */
bool location_parse(const json_t *transfer, const char *key, struct location *location,
                    struct error *err);
/* {export, path} */
json_t *location_to_json(const struct location *location);

/* Checks a request, and returns it as a new, queued transfer; NULL on failure. */
json_t *order_accept(const json_t *request, struct error *err);
/* Fails if the clean path `destination` is `source` or lies below it. */
bool order_apart(const char *source, const char *destination, struct error *err);

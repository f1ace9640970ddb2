/* Answers ibacm requests from the cache. For the loop's thread. */
#pragma once

#include "server/paths/acm/endpoints.h"
#include "server/paths/cache/lookup.h"

/* The caller holds it, with `request` and `done` set, until `done` is called: at once or later. */
struct acm_exchange {
    struct lookup lookup;
    struct acm_endpoint endpoint;

    struct acm_request request;
    void (*done)(struct acm_exchange *exchange, const struct acm_reply *reply);
};

void acm_serve(struct acm_exchange *exchange);

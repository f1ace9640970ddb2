/* The parameters of GET /v1/paths, checked. Any thread. */
#pragma once

#include "base/settings.h"
#include "base/text.h"

enum {
    LONGEST_PARAMETER = 128
};

/* A number that was not given is -1, a text "". */
struct path_query {
    char dest[LONGEST_PARAMETER + 1], unit[LONGEST_PARAMETER + 1];
    int64_t port, src_context, dest_context, size, dest_rate_gbps;
    bool for_derived; /* it has a parameter that only derived paths heed */
    /* The gateway's, with the overrides. It shares the memory of all texts that have none. */
    struct settings settings;
};

/* Either way, query_free comes after. */
bool query_parse(struct path_query *query, const struct settings *settings,
                 const json_t *parameters, struct error *err);
void query_free(struct path_query *query);

/* The tables of routes, one a subject. Each ends with an empty row. */
#pragma once

#include "api/http/request.h"

extern const struct route node_routes[], peer_routes[], event_routes[], lane_routes[],
    transfer_routes[], file_routes[], name_routes[], resolve_routes[], fabric_routes[],
    path_routes[], admin_routes[], web_routes[], cluster_routes[], token_routes[], report_routes[],
    link_test_routes[];

/* The event streams need a thread for their heartbeats. */
bool streams_start(struct error *err);
void streams_stop(void);

/* Names what POST /v1/reload calls. */
void admin_on_reload(void (*fn)(struct callback callback));

/* Lets peers read this gateway's routes for their own clients. */
void relay_start(void);

/* A subject's members of GET /v1/node. */
void describe_names(json_t *node);
void describe_fabric(json_t *node);
void describe_lanes(json_t *node);
/* Whether /readyz may say yes, and if not, why. */
bool fabric_is_ready(struct error *err);
bool lanes_are_ready(struct error *err);

/* The whole cluster through one gateway: its summary, and any node's read-only routes. */
#include "server/cluster/cluster.h"
#include "api/routes/routes.h"
#include "base/fields.h"
#include "server/cluster/switches.h"
#include "server/peers/peers.h"

#include <string.h>

enum {
    RELAY_SECONDS = 30
};

static void give_summary(void *request, json_t *nodes, const struct error *err)
{
    if (err) {
        reply_error(request, err);
        return;
    }
    json_t *switches = json_object(), *node, *finding;
    size_t i, k;
    json_array_foreach(nodes, i, node) {
        json_t *health = bool_at(node, "stale") ? NULL : json_object_get(node, "health");
        json_array_foreach(json_object_get(health, "findings"), k, finding) {
            switches_note(switches, text_at(node, "name"), finding);
        }
    }
    reply_page_with(request, "nodes", nodes,
                    json_pack("{so}", "findings", switches_suspected(switches)));
}

static void get_summary(struct request *request)
{
    double wait;
    if (query_wait(request, &wait))
        cluster_summary(wait, (struct callback){give_summary, request});
}

/* The node learns only who our client is, and whether it may read. No token leaves this gateway. */
static void get_relayed(struct request *request)
{
    const char *route = request_query(request, "route");
    struct actor actor;
    struct error err;
    if (!route || !text_starts(route, "/v1/"))
        reply_fail(request, STATUS_INVALID, "'route' must name a route, as in ?route=/v1/units");
    else if (!request_actor(request, NULL, &actor, &err))
        reply_error(request, &err);
    else if (request_hold(request))
        peers_call(request_param(request, 0), "relay",
                   json_pack("{so sb so}", "route", json_bytes(route), "has_token",
                             request_may(request, ACCESS_READ), "actor",
                             codec_encode(&actor_codec, &actor)),
                   RELAY_SECONDS, reply_callback(request));
}

/* Streams and waits would hold a call open, and a relay of a relay could go round for ever. */
static bool may_relay(const struct route *route, const struct request *request, struct error *err)
{
    const char *pattern = route->pattern;
    if (!text_starts(pattern, "/v1/") || text_starts(pattern, "/v1/cluster/") ||
        !strcmp(pattern, "/v1/events"))
        return fail(err, STATUS_INVALID, "%s is not relayed: ask that node itself", pattern);
    return !request_query(request, "wait") ||
           fail(err, STATUS_INVALID, "'wait' is not relayed: ask that node itself");
}

static void serve_relayed(json_t *args, struct callback callback)
{
    struct actor actor = {0};
    struct error err;
    const json_t *given = json_object_get(args, "actor");
    if (given && !codec_decode(&actor_codec, given, &actor, &err))
        callback_error(callback, &err);
    else
        request_run_relayed(text_at(args, "route"), bool_at(args, "has_token"), &actor, may_relay,
                            callback);
}

void relay_start(void)
{
    peers_serve("relay", NULL, serve_relayed);
}

const struct route cluster_routes[] = {
    {"GET", "/v1/cluster/summary", ACCESS_STATUS, .handle = get_summary,
     .query = "limit|cursor|wait"},
    {"GET", "/v1/cluster/nodes/{node}", ACCESS_STATUS, .handle = get_relayed, .query = "route",
     .for_users = true},
    {0},
};

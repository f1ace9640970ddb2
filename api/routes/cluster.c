/* The whole cluster through one gateway: its summary, and any node's read-only routes. */
#include "server/cluster/cluster.h"
#include "api/routes/routes.h"
#include "base/audit.h"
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
    struct relayed relayed = {"GET", text_at(args, "route"),
                              .access = bool_at(args, "has_token") ? ACCESS_READ : ACCESS_OPEN};
    struct error err;
    const json_t *actor = json_object_get(args, "actor");
    if (actor && !codec_decode(&actor_codec, actor, &relayed.user, &err))
        callback_error(callback, &err);
    else
        request_run_relayed(&relayed, may_relay, callback);
}

static bool is_relayed_change(const char *route, struct error *err)
{
    return (route && choice_index("/v1/drain|/v1/reload", route) >= 0) ||
           fail(err, STATUS_INVALID,
                "'route' must be /v1/drain or /v1/reload: no other change is relayed");
}

static void relay_change(struct request *request, bool deletes)
{
    const char *route = request_query(request, "route");
    struct error err;
    if (!is_relayed_change(route, &err))
        reply_error(request, &err);
    else if (request_hold(request))
        peers_call(request_param(request, 0), "relay.change",
                   json_pack("{ss sb}", "route", route, "deletes", deletes), RELAY_SECONDS,
                   reply_callback(request));
}

static void post_relayed(struct request *request)
{
    relay_change(request, false);
}

static void delete_relayed(struct request *request)
{
    relay_change(request, true);
}

static void serve_relayed_change(json_t *args, struct callback callback)
{
    struct relayed relayed = {bool_at(args, "deletes") ? "DELETE" : "POST", text_at(args, "route"),
                              .access = ACCESS_WRITE};
    struct error err;
    if (!is_relayed_change(relayed.target, &err)) {
        callback_error(callback, &err);
        return;
    }
    audit_record("peer", json_pack("{ss ss ss}", "client", text_at(args, "from"), "method",
                                   relayed.method, "target", relayed.target));
    request_run_relayed(&relayed, may_relay, callback);
}

void relay_start(void)
{
    peers_serve("relay", NULL, serve_relayed);
    peers_serve("relay.change", NULL, serve_relayed_change);
}

const struct route cluster_routes[] = {
    {"GET", "/v1/cluster/summary", ACCESS_STATUS, .handle = get_summary,
     .query = "limit|cursor|wait"},
    {"GET", "/v1/cluster/nodes/{node}", ACCESS_STATUS, .handle = get_relayed, .query = "route",
     .for_users = true},
    {"POST", "/v1/cluster/nodes/{node}", ACCESS_WRITE, .handle = post_relayed, .query = "route"},
    {"DELETE", "/v1/cluster/nodes/{node}", ACCESS_WRITE, .handle = delete_relayed,
     .query = "route"},
    {0},
};

/* The whole cluster through one gateway: its summary, and any node's read-only routes. */
#include "api/exchange.h"
#include "api/routes.h"
#include "base/fields.h"
#include "server/cluster/cluster.h"
#include "server/peers/peers.h"

#include <string.h>

enum {
    RELAY_SECONDS = 30
};

static void give_summary(void *request, json_t *nodes, const struct error *err)
{
    if (err)
        reply_error(request, err);
    else
        reply_page(request, "nodes", nodes);
}

static void get_summary(struct request *request)
{
    double wait;
    if (query_wait(request, &wait))
        cluster_summary(wait, (struct callback){give_summary, request});
}

/* The node learns only whether our client may read. No token leaves this gateway. */
static void get_relayed(struct request *request)
{
    const char *route = request_query(request, "route");
    if (!route || !text_starts(route, "/v1/"))
        reply_fail(request, STATUS_INVALID, "'route' must name a route, as in ?route=/v1/units");
    else if (request_hold(request))
        peers_call(request_param(request, 0), "relay",
                   json_pack("{so sb}", "route", json_bytes(route), "has_token",
                             request_may(request, ACCESS_READ)),
                   RELAY_SECONDS, reply_callback(request));
}

static void pass_back(struct request *request, unsigned status, const char *text, size_t size)
{
    json_t *body = status == MHD_HTTP_OK || status >= 400 ? json_loadb(text, size, 0, NULL) : NULL;
    if (!body)
        return; /* the end of the request answers for it */
    struct callback callback = request->relay;
    request->relay = NO_CALLBACK;
    if (status == MHD_HTTP_OK) {
        callback_ok(callback, body);
        return;
    }
    struct error err;
    error_from_json(&err, body);
    json_decref(body);
    callback_error(callback, &err);
}

/* Streams and waits would hold a call open, and a relay of a relay could go round for ever. */
static bool may_relay(const struct request *request, struct error *err)
{
    const char *pattern = request->route->pattern;
    if (!text_starts(pattern, "/v1/") || text_starts(pattern, "/v1/cluster/") ||
        !strcmp(pattern, "/v1/events"))
        return fail(err, STATUS_INVALID, "%s is not relayed: ask that node itself", pattern);
    return !request_query(request, "wait") ||
           fail(err, STATUS_INVALID, "'wait' is not relayed: ask that node itself");
}

/* Runs a peer's request as a GET of our own, with the read token at most. */
static void serve_relayed(json_t *args, struct callback callback)
{
    struct request *request = request_new(text_at(args, "route"));
    if (!request) {
        callback_fail(callback, STATUS_NO_MEMORY, "out of memory");
        return;
    }
    bytes_decode(request->target);
    request->method = "GET";
    request->credential = bool_at(args, "has_token") ? CREDENTIAL_READ : CREDENTIAL_NONE;
    request->relay = callback;
    request->filter = pass_back;
    request->handled = true; /* so the reply drops a reference */
    request_ref(request);
    struct error err;
    if (route_request(request, &err) && may_relay(request, &err))
        request->route->handle(request);
    else
        reply_error(request, &err);
    request_unref(request);
}

void relay_start(void)
{
    peers_serve("relay", NULL, serve_relayed);
}

const struct route summary_routes[] = {
    {"GET", "/v1/cluster/summary", ACCESS_STATUS, .handle = get_summary,
     .query = "limit|cursor|wait"},
    {"GET", "/v1/cluster/nodes/{node}", ACCESS_STATUS, .handle = get_relayed, .query = "route"},
    {0},
};

/* Routes about transports, endpoints, probes and draining. */
#include "server/lanes/lanes.h"
#include "api/routes/routes.h"
#include "base/fields.h"

static void give_transports(void *request, json_t *transports, const struct error *err)
{
    if (err)
        reply_error(request, err);
    else
        reply_page(request, "transports", transports);
}

static void get_transports(struct request *request)
{
    lanes_await_transports((struct callback){give_transports, request});
}

static void get_endpoints(struct request *request)
{
    reply_page(request, "endpoints", lanes_endpoints());
}

static void post_probe(struct request *request)
{
    struct error err;
    const char *peer = "";
    int bandwidth = 0;
    json_t *body = request_json(request);
    if (!body)
        return;
    if (!fields_check(body, "peer|kind", "peer", &err) ||
        !field_text(body, "peer", NAME_SIZE - 1, &peer, &err) ||
        !field_choice(body, "kind", "latency|bandwidth", &bandwidth, &err))
        reply_error(request, &err);
    else if (request_hold(request))
        lanes_probe(peer, bandwidth ? "bandwidth" : "latency", reply_callback(request));
    json_decref(body);
}

static void post_drain(struct request *request)
{
    lanes_drain(DRAIN_SET, reply_callback(request));
}

static void delete_drain(struct request *request)
{
    lanes_drain(DRAIN_UNDO, reply_callback(request));
}

static void get_drain(struct request *request)
{
    reply_json(request, MHD_HTTP_OK, lanes_holds());
}

static void post_jobs(struct request *request)
{
    lanes_drain(DRAIN_READ_JOBS, reply_callback(request));
}

const struct route lane_routes[] = {
    {"GET", "/v1/transports", ACCESS_STATUS, .handle = get_transports, .query = "limit|cursor"},
    {"GET", "/v1/endpoints", ACCESS_STATUS, .handle = get_endpoints, .query = "limit|cursor"},
    {"POST", "/v1/probes", ACCESS_WRITE, .handle = post_probe},
    {"GET", "/v1/drain", ACCESS_STATUS, .handle = get_drain},
    {"POST", "/v1/drain/jobs", ACCESS_WRITE, .handle = post_jobs},
    {"POST", "/v1/drain", ACCESS_WRITE, .handle = post_drain},
    {"DELETE", "/v1/drain", ACCESS_WRITE, .handle = delete_drain},
    {0},
};

void describe_lanes(json_t *node)
{
    struct lane_stats stats = lanes_stats();
    json_object_update_new(node, lanes_holds());
    json_object_update_new(node, json_pack("{s{si sI si}}", "endpoints", "open", (int)stats.open,
                                           "max", (json_int_t)api_settings()->max_endpoints,
                                           "waiting", (int)stats.waiting));
}

bool lanes_are_ready(struct error *err)
{
    return lanes_ready(err);
}

/* Routes about the gateway itself. */
#include "api/routes/routes.h"
#include "base/clock.h"
#include "server/exports/exports.h"
#include "server/journal/journal.h"
#include "server/peers/peers.h"

#include <string.h>
#include <unistd.h>

extern const char openapi_yaml[];
extern const size_t openapi_yaml_size;

static double started_at;

__attribute__((constructor)) static void note_start(void)
{
    started_at = clock_wall();
}

static void get_health(struct request *request)
{
    reply_json(request, MHD_HTTP_OK, json_pack("{ss}", "status", "ok"));
}

static bool journal_is_ready(struct error *err)
{
    bool well = journal_is_well(err);
    err->code = STATUS_UNAVAILABLE;
    return well;
}

static void get_readiness(struct request *request)
{
    struct error err;
    if (journal_is_ready(&err) && fabric_is_ready(&err) && lanes_are_ready(&err))
        reply_json(request, MHD_HTTP_OK, json_pack("{ss}", "status", "ready"));
    else
        reply_error(request, &err);
}

static void get_spec(struct request *request)
{
    reply_text(request, MHD_HTTP_OK, "application/yaml", openapi_yaml, openapi_yaml_size);
}

static json_t *describe_caller(const struct request *request)
{
    struct actor actor;
    request_actor(request, NULL, &actor, &(struct error){0});
    const char *user = *actor.user ? actor.user : NULL;
    const char *access = request_may(request, ACCESS_WRITE)  ? "write"
                         : request_may(request, ACCESS_READ) ? "read"
                         : user                              ? "user"
                                                             : "status";
    return json_pack("{ss ss?}", "access", access, "user", user);
}

static void get_node(struct request *request)
{
    json_t *node = json_pack(
        "{ss ss si si so sb so}", "name", peers_self(), "version", PSMGATE_VERSION, "protocol",
        PROTOCOL_VERSION, "pid", (int)getpid(), "started_at", json_time(started_at), "simulated",
        strcmp(api_settings()->sysfs_root, "/sys") != 0, "exports", exports_describe(NULL));
    json_object_set_new(node, "caller", describe_caller(request));
    describe_lanes(node);
    describe_fabric(node);
    describe_names(node);
    reply_json(request, MHD_HTTP_OK, node);
}

const struct route node_routes[] = {
    {"GET", "/healthz", ACCESS_OPEN, .handle = get_health},
    {"GET", "/readyz", ACCESS_OPEN, .handle = get_readiness},
    {"GET", "/openapi.yaml", ACCESS_OPEN, .handle = get_spec},
    {"GET", "/v1/node", ACCESS_STATUS, .handle = get_node},
    {0},
};

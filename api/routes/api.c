#include "api/routes/api.h"

#include "api/http/http.h"
#include "api/routes/routes.h"

static const struct route *const tables[] = {
    resolve_routes, name_routes,   peer_routes,   transfer_routes,  node_routes,  event_routes,
    lane_routes,    fabric_routes, path_routes,   file_routes,      admin_routes, web_routes,
    cluster_routes, token_routes,  report_routes, link_test_routes, NULL,
};

bool api_start(const struct settings *settings, struct error *err)
{
    relay_start();
    api_show_settings(settings);
    return http_start(settings, tables, err) && streams_start(err);
}

bool api_open(void (*reload)(struct callback callback), struct error *err)
{
    admin_on_reload(reload);
    return http_open(err);
}

void api_close(void)
{
    http_close();
}

void api_stop(void)
{
    streams_stop();
    http_stop();
    api_show_settings(NULL);
}

void api_print_routes(FILE *out)
{
    static const char *const access_names[] = {"open", "status", "read", "write", "peer"};
    for (size_t i = 0; tables[i]; i++)
        for (const struct route *route = tables[i]; route->method; route++)
            fprintf(out, "%s %s %s%s %s\n", route->method, route->pattern,
                    access_names[route->access], route->for_users ? "+users" : "",
                    route->query ? route->query : "");
}

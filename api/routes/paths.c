/* Routes about paths and the subnet. */
#include "server/paths/paths.h"
#include "api/routes/routes.h"

#include <string.h>

static void get_paths(struct request *request)
{
    json_t *query = json_object();
    char names[] = PATH_PARAMETERS, *rest = names;
    bool failed = !query;
    for (const char *name; (name = strsep(&rest, "|"));)
        if (request_query(request, name))
            failed |= json_object_set_new(query, name, json_bytes(request_query(request, name)));
    if (failed) {
        json_decref(query);
        reply_fail(request, STATUS_NO_MEMORY, "out of memory");
        return;
    }
    paths_find(query, reply_callback(request));
}

static void get_subnet(struct request *request)
{
    paths_subnet(reply_callback(request));
}

static void reply_list(struct request *request, const char *plural, json_t *items,
                       const struct error *err)
{
    if (err)
        reply_error(request, err);
    else
        reply_page(request, plural, items);
}

static void give_nodes(void *request, json_t *items, const struct error *err)
{
    reply_list(request, "nodes", items, err);
}

static void get_nodes(struct request *request)
{
    paths_nodes((struct callback){give_nodes, request});
}

static void give_fabrics(void *request, json_t *items, const struct error *err)
{
    reply_list(request, "virtual_fabrics", items, err);
}

static void get_fabrics(struct request *request)
{
    paths_virtual_fabrics((struct callback){give_fabrics, request});
}

static void give_rescan(void *request, json_t *subnet, const struct error *err)
{
    if (err)
        reply_error(request, err);
    else
        reply_json(request, MHD_HTTP_ACCEPTED, subnet);
}

static void post_rescan(struct request *request)
{
    paths_rescan(request_query(request, "unit"), (struct callback){give_rescan, request});
}

const struct route path_routes[] = {
    {"GET", "/v1/paths", ACCESS_STATUS, .handle = get_paths, .query = PATH_PARAMETERS},
    {"GET", "/v1/subnet", ACCESS_STATUS, .handle = get_subnet},
    {"GET", "/v1/subnet/nodes", ACCESS_STATUS, .handle = get_nodes, .query = "limit|cursor"},
    {"GET", "/v1/subnet/virtual-fabrics", ACCESS_STATUS, .handle = get_fabrics,
     .query = "limit|cursor"},
    {"POST", "/v1/subnet/rescan", ACCESS_WRITE, .handle = post_rescan, .query = "unit"},
    {0},
};

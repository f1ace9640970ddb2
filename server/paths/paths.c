#include "server/paths/paths.h"

#include "base/fields.h"
#include "server/fabric/fabric.h"
#include "server/paths/acm/listener.h"
#include "server/paths/addresses.h"
#include "server/paths/cache/cache.h"
#include "server/paths/cache/describe.h"
#include "server/paths/common/hosts.h"
#include "server/paths/finder.h"

static const struct settings *settings;
static struct loop *loop;

static void resurvey(json_t *reregister, struct callback callback)
{
    (void)callback;
    struct error err;
    if (json_is_true(reregister))
        cache_rescan("", &err);
    else
        cache_resurvey();
}

/* Derived paths need no notice: each is worked out from the latest sample. */
static void link_changed(const struct link_event *event)
{
    loop_call(loop, resurvey, json_boolean(event->reregister), NO_CALLBACK);
}

bool paths_start(const struct settings *all, struct error *err)
{
    settings = all;
    if (settings->path_resolution == RESOLUTION_DERIVED &&
        (settings->publish || *settings->acm_socket))
        return fail(err, STATUS_INVALID,
                    "%s serves the SA's path records, so path_resolution must be auto or sa",
                    settings->publish ? "publish" : "acm_socket");
    loop = loop_start("paths", err);
    if (!loop || !hosts_start(settings, err) || !cache_start(loop, settings, err) ||
        !acm_start(loop, settings, err))
        return false;
    addresses_start(loop);
    fabric_listen(link_changed);
    return true;
}

void paths_stop(void)
{
    if (!loop)
        return;
    fabric_unlisten(link_changed);
    cache_stop();
    acm_stop();
    loop_stop(loop);
    addresses_stop();
    hosts_stop();
    loop_free(loop);
}

static void find(json_t *query, struct callback callback)
{
    finder_run(settings, query, callback);
}

void paths_find(json_t *query, struct callback callback)
{
    loop_call(loop, find, query, callback);
}

static void give_subnet(json_t *args, struct callback callback)
{
    (void)args;
    callback_ok(callback, describe_cache(settings));
}

void paths_subnet(struct callback callback)
{
    loop_call(loop, give_subnet, NULL, callback);
}

static void give_list(json_t *args, struct callback callback)
{
    struct error err;
    if (cache_has_content(&err))
        callback_ok(callback, json_is_true(args) ? describe_nodes() : describe_fabrics());
    else
        callback_error(callback, &err);
}

void paths_nodes(struct callback callback)
{
    loop_call(loop, give_list, json_true(), callback);
}

void paths_virtual_fabrics(struct callback callback)
{
    loop_call(loop, give_list, json_false(), callback);
}

static void rescan(json_t *args, struct callback callback)
{
    struct error err;
    if (!args) /* memory was short */
        callback_ok(callback, NULL);
    else if (cache_rescan(text_at(args, "unit"), &err))
        give_subnet(NULL, callback);
    else
        callback_error(callback, &err);
}

void paths_rescan(const char *unit, struct callback callback)
{
    loop_call(loop, rescan, json_pack("{so}", "unit", json_bytes(unit)), callback);
}

void paths_counts(json_t *counts)
{
    counters_describe(counts);
}

void paths_add_node_address(const char *node, json_t *object)
{
    struct address_entry entry = {0};
    struct error err;
    addresses_of_node(node, NULL, &entry, &err);
    addresses_refresh(node, settings->sa_check_interval, NO_CALLBACK);
    json_object_set_new(object, "lid", entry.lid ? json_integer(entry.lid) : json_null());
    json_object_set_new(object, "gid", json_gid(entry.gid));
}

#include "server/paths/paths.h"

bool paths_start(const struct settings *settings, struct error *err)
{
    (void)settings, (void)err;
    return true;
}

void paths_stop(void)
{
}

void paths_counts(json_t *counts)
{
    (void)counts;
}

void paths_add_node_address(const char *node, json_t *object)
{
    (void)node;
    json_object_update_new(object, json_pack("{snsn}", "lid", "gid"));
}

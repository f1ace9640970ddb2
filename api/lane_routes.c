#include "api/routes.h"

const struct route lane_routes[] = {{0}};

void describe_lanes(json_t *node)
{
    (void)node;
}

bool lanes_are_ready(struct error *err)
{
    (void)err;
    return true;
}

#include "api/routes.h"

const struct route fabric_routes[] = {{0}};

void describe_fabric(json_t *node)
{
    (void)node;
}

bool fabric_is_ready(struct error *err)
{
    (void)err;
    return true;
}

#include "api/routes.h"

const struct route name_routes[] = {{0}};

void describe_names(json_t *node)
{
    (void)node;
}

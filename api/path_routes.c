#include "api/routes.h"

const struct route path_routes[] = {{0}};

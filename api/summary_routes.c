#include "api/routes.h"

const struct route summary_routes[] = {{0}};

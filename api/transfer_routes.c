#include "api/routes.h"

const struct route transfer_routes[] = {{0}};

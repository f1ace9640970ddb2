/* Locations as people type them. The results are kept: see exit.h. */
#pragma once

#include <stdbool.h>

bool location_has_node(const char *location);
/* The absolute form of a path on this host. It keeps a last "/" or "/.", and a last symlink. */
const char *local_path(const char *path);
/* As the API takes it. One with no node is a path on this host, whose gateway it must be. */
const char *location_for_api(const char *location);
/* The same with no symlink resolved, so that the gateway sees each that a remove must not follow.
 */
const char *location_to_remove(const char *location);

#include "cli/locations.h"

#include "cli/client.h"
#include "cli/output.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

bool location_has_node(const char *location)
{
    return location[strcspn(location, ":/")] == ':';
}

/* Resolves as much of it as exists. */
static const char *resolved(const char *path)
{
    char real[PATH_MAX];
    if (realpath(*path ? path : ".", real))
        return text_printf("%s", real[1] ? real : "");
    if (!*path || !strcmp(path, "/"))
        quit_with(STATUS_NOT_FOUND, "cannot find the working folder: %s", strerror(errno));
    const char *slash = strrchr(path, '/');
    int length = !slash ? 0 : slash == path ? 1 : (int)(slash - path);
    return text_printf("%s/%s", resolved(text_printf("%.*s", length, path)),
                       slash ? slash + 1 : path);
}

const char *local_path(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (!*path)
        quit_with(STATUS_INVALID, "a path is empty");
    if (!strcmp(name, ".."))
        return text_printf("%s/.", resolved(path));
    return text_printf("%s/%s", resolved(text_printf("%.*s", (int)(name - path), path)), name);
}

const char *location_for_api(const char *location)
{
    if (location_has_node(location))
        return location;
    const char *path = local_path(location);
    const char *node = text_at(api_do((struct api_call){.path = "/v1/node"}), "name");
    if (!api_is_on_this_host())
        quit_with(STATUS_INVALID,
                  "'%.200s' has no node, and the gateway, %s, is on another host: write NODE:PATH",
                  location, node);
    return text_printf("%s:%s", node, path);
}

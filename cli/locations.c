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

static const char *on_this_node(const char *location, const char *path)
{
    const char *node = text_at(api_do((struct api_call){.path = "/v1/node"}), "name");
    if (!api_is_on_this_host())
        quit_with(STATUS_INVALID,
                  "'%.200s' has no node, and the gateway, %s, is on another host: write NODE:PATH",
                  location, node);
    return text_printf("%s:%s", node, path);
}

const char *location_for_api(const char *location)
{
    return location_has_node(location) ? location : on_this_node(location, local_path(location));
}

const char *location_to_remove(const char *location)
{
    const char *rest = location;
    if (location_has_node(location))
        return location;
    while (text_starts(rest, "./") || text_starts(rest, "../"))
        rest += strcspn(rest, "/") + strspn(strchr(rest, '/'), "/");
    char *trimmed = text_printf("%s", rest);
    for (size_t length = strlen(trimmed); length && trimmed[length - 1] == '/';)
        trimmed[--length] = '\0';
    const char *name = basename(trimmed);
    if (!*name || !strcmp(name, ".") || !strcmp(name, ".."))
        quit_with(STATUS_INVALID, "'%.200s' is not removed: name the folder itself", location);
    const char *start =
        *rest == '/' ? "" : resolved(text_printf("%.*s", (int)(rest - location), location));
    return on_this_node(location, text_printf("%s/%s", start, trimmed + (*rest == '/')));
}

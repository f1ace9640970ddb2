/* ls */
#include "cli/browse.h"

#include "cli/locations.h"
#include "cli/output.h"

#include <string.h>
#include <unistd.h>

static const char *listing_path(const char *export, const char *below)
{
    const char *path = text_printf("/v1/files%s", export);
    char *rest = text_printf("%s", below + strspn(below, "/"));
    for (const char *name; (name = strsep(&rest, "/"));)
        path = text_printf("%s/%s", path, url_part(name));
    return text_printf("%s?list=true&limit=10000", path);
}

static struct api_call call_for(const char *path, const char *node, double timeout)
{
    path = with_query(with_query(path, "node", node), "user", option_text("user"));
    return (struct api_call){.path = path, .timeout = timeout};
}

static bool starts_with_export(const json_t *exports, const char *path)
{
    path += strspn(path, "/");
    const char *first = text_printf("%.*s", (int)strcspn(path, "/"), path);
    for (size_t i = 0; i < json_array_size(exports); i++)
        if (!strcmp(text_at(json_array_get(exports, i), "name"), first))
            return true;
    return false;
}

/* An export's name comes first, with or without a slash before it. Then the path is absolute. */
json_t *browse(const char *location, size_t most, double timeout)
{
    char *rest = text_printf("%s", location);
    const char *node = location_has_node(rest) ? strsep(&rest, ":") : NULL, *path = rest;
    json_t *listed = api_list(call_for("/v1/files", node, timeout), "exports", SIZE_MAX);
    if (!rest[strspn(rest, "/")])
        return listed;
    bool absolute = !starts_with_export(member(listed, "exports"), rest) &&
                    (*rest == '/' || (!node && !access(rest, F_OK)));
    if (absolute && !node)
        path = strchr(location_for_api(rest), ':') + 1;
    return api_list(call_for(listing_path(absolute ? "/%2F" : "", path), node, timeout), "entries",
                    most);
}

static const char *as_access(const json_t *read_only)
{
    return json_is_true(read_only) ? "read-only" : "read-write";
}

static const char *as_name(const json_t *entry)
{
    const char *name = text_at(entry, "name");
    if (*text_at(entry, "target"))
        return text_printf("%s -> %s", name, text_at(entry, "target"));
    return strcmp(text_at(entry, "type"), "folder") ? name : text_printf("%s/", name);
}

static enum exit_status run_ls(char **operands)
{
    static const struct column exports[] = {{"EXPORT", .path = "name"},
                                            {"ACCESS", "read_only", .format = as_access},
                                            {"FREE", "bytes_free", as_size, true},
                                            {"SIZE", "bytes_total", as_size, true},
                                            {0}};
    static const struct column entries[] = {
        {"TYPE", .path = "type"},        {"MODE", .path = "mode"},
        {"SIZE", "size", as_size, true}, {"MODIFIED", "mtime", .format = as_time},
        {"NAME", "", .format = as_name}, {0}};
    json_t *found = browse(operands[0] ? operands[0] : "", SIZE_MAX, 0);
    if (shown_as_json(found))
        return EXIT_OK;
    if (member(found, "exports"))
        print_table(exports, member(found, "exports"));
    else
        print_table(entries, member(found, "entries"));
    return EXIT_OK;
}

const struct command ls_command = {
    .name = "ls",
    .operands = "[LOCATION]",
    .most = 1,
    .summary = "List a node's exports, or a folder in one",
    .details = "LOCATION is NODE: for its exports, NODE:EXPORT/PATH or NODE:/ABSOLUTE/PATH.\n"
               "Without NODE: it is on the gateway's own node. NODE may be a hostlist.",
    .examples = "ls\n"
                "ls b:\n"
                "ls b:scratch/run7",
    .options = {USER_OPTION},
    .run = run_ls,
    .nodes = NODES_IN_OPERAND,
};

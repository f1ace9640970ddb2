/* ls */
#include "cli/browse.h"

#include "cli/output.h"

#include <string.h>

json_t *browse(const char *location, size_t most, double timeout)
{
    char *rest = text_printf("%s", location);
    const char *node = rest[strcspn(rest, ":/")] == ':' ? strsep(&rest, ":") : NULL;
    const char *path = "/v1/files";
    rest += strspn(rest, "/");
    bool wants_exports = !*rest;
    for (const char *name; !wants_exports && (name = strsep(&rest, "/"));)
        path = text_printf("%s/%s", path, url_part(name));
    if (!wants_exports)
        path = text_printf("%s?list=true&limit=10000", path);
    return api_list((struct api_call){.path = with_query(path, "node", node), .timeout = timeout},
                    wants_exports ? "exports" : "entries", most);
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
    static const struct column exports[] = {
        {"EXPORT", .path = "name"}, {"ACCESS", "read_only", .format = as_access}, {0}};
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
    .details = "LOCATION is NODE: for a node's exports, or NODE:EXPORT/PATH. Without NODE: it\n"
               "is on the gateway's own node.",
    .examples = "ls\n"
                "ls b:\n"
                "ls b:scratch/run7",
    .run = run_ls,
};

#include "server/transfers/driver/locations.h"

#include "server/peers/peers.h"
#include "storage/confine.h"

#include <stdlib.h>
#include <string.h>

static bool parse(const char *text, struct strings *nodes, struct export_path *at,
                  struct error *err)
{
    const char *export = strchr(text, ':');
    size_t length = export ? strcspn(++export, "/") : 0;
    if (!export || !*export || export == text + 1)
        return fail(err, STATUS_INVALID,
                    "'%.200s' is not of the form node:export/path or node:/path", text);
    char *hostlist = strndup(text, (size_t)(export - 1 - text));
    bool expanded = hostlist ? hostlist_expand(hostlist, nodes, err) : fail_memory(err);
    free(hostlist);
    if (!expanded)
        return false;
    snprintf(at->export, sizeof at->export, "%.*s", (int)length, export);
    if (!length)
        COPY_TEXT(at->export, ABSOLUTE_PATH);
    else if (length >= sizeof at->export || !name_valid(at->export))
        return fail(err, STATUS_INVALID, "'%.*s' is not the name of an export",
                    length < 200 ? (int)length : 200, export);
    if (COPY_TEXT(at->path, export + length + (export[length] == '/')) >= PATH_MAX)
        return fail(err, STATUS_INVALID, "a path has at most %d bytes", PATH_MAX - 1);
    return path_clean(at->path, err);
}

bool locations_parse(const struct spec *spec, struct locations *locations, struct strings *nodes,
                     struct error *err)
{
    struct strings sources = {0};
    bool ok = parse(spec->source, &sources, &locations->source, err) &&
              (sources.count == 1 || fail(err, STATUS_INVALID, "name one node, not a list"));
    if (ok)
        COPY_TEXT(locations->source_node, sources.items[0]);
    strings_free(&sources);
    if (!ok)
        return fail_within(err, "source");
    if (!parse(spec->destination, nodes, &locations->destination, err))
        return fail_within(err, "destination");
    locations->broadcast = nodes->count > 1;
    locations->into_folder = strchr(spec->destination, '\0')[-1] == '/';
    return true;
}

bool locations_complete(struct locations *locations, const struct facts *source, struct error *err)
{
    char *path = locations->destination.path;
    bool adds = locations->into_folder && !source->folder;
    locations->into_folder = false;
    return !adds || path_join(path, path, basename(locations->source.path), err);
}

static bool add_destination(struct transfer *transfer, const struct locations *locations,
                            const char *node, struct error *err)
{
    const struct export_path *from = &locations->source, *to = &locations->destination;
    bool beside = !strcmp(node, locations->source_node) && !strcmp(from->export, to->export);
    /* "From n01 to n[01-64]" means to the others. */
    if (beside && locations->broadcast && !strcmp(from->path, to->path))
        return true;
    if (!peers_check(node, err))
        return fail_within(err, "destination");
    struct result *result = LIST_APPEND(transfer->destinations);
    if (result)
        string_set(&result->node, node);
    return (result && result->node) || fail_memory(err);
}

bool locations_accept(struct transfer *transfer, struct locations *locations, struct error *err)
{
    struct strings nodes = {0};
    bool ok = locations_parse(&transfer->spec, locations, &nodes, err) &&
              (peers_check(locations->source_node, err) || fail_within(err, "source"));
    for (size_t i = 0; ok && i < nodes.count; i++)
        ok = add_destination(transfer, locations, nodes.items[i], err);
    strings_free(&nodes);
    return ok && (transfer->destinations.count ||
                  fail(err, STATUS_INVALID, "destination: it names no node"));
}

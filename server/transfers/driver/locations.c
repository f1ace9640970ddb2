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

static bool take_one(const struct strings *names, char node[NAME_SIZE], struct error *err)
{
    if (names->count != 1)
        return fail(err, STATUS_INVALID, "name one node, not a list");
    snprintf(node, NAME_SIZE, "%s", names->items[0]);
    return true;
}

static bool arrange(struct locations *locations, struct strings *sources, struct strings *nodes,
                    struct error *err)
{
    locations->gathers = nodes->count == 1 && strstr(locations->destination.path, "{node}");
    if (!locations->gathers && sources->count > 1)
        return fail(
            err, STATUS_INVALID,
            "source: a list of nodes is a gather, whose destination must be on one node and "
            "hold {node} in its path");
    if (!locations->gathers)
        return take_one(sources, locations->source_node, err) || fail_within(err, "source");
    COPY_TEXT(locations->destination_node, nodes->items[0]);
    struct strings destination = *nodes;
    *nodes = *sources;
    *sources = destination;
    return true;
}

bool locations_parse(const struct spec *spec, struct locations *locations, struct strings *nodes,
                     struct error *err)
{
    struct strings sources = {0};
    *locations = (struct locations){0};
    bool ok = (!spec->source || parse(spec->source, &sources, &locations->source, err) ||
               fail_within(err, "source")) &&
              (parse(spec->destination, nodes, &locations->destination, err) ||
               fail_within(err, "destination")) &&
              (!spec->source || arrange(locations, &sources, nodes, err));
    strings_free(&sources);
    if (!ok)
        return false;
    locations->broadcast = !locations->gathers && nodes->count > 1;
    locations->into_folder = spec->source && strchr(spec->destination, '\0')[-1] == '/';
    if (!spec->source)
        locations->source = locations->destination;
    return true;
}

bool locations_for(const struct locations *all, const char *node, const struct facts *source,
                   struct locations *one, struct error *err)
{
    char *path = one->destination.path;
    *one = *all;
    if (!*one->source_node)
        COPY_TEXT(one->source_node, node);
    if (!*one->destination_node)
        COPY_TEXT(one->destination_node, node);
    if (all->gathers && !hostlist_fill(all->destination.path, node, path, PATH_MAX))
        return fail(err, STATUS_INVALID, "a path has at most %d bytes", PATH_MAX - 1);
    return !all->into_folder || !source || source->folder ||
           path_join(path, path, basename(all->source.path), err);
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
        return fail_within(err, "%s", locations->gathers ? "source" : "destination");
    struct result *result = LIST_APPEND(transfer->destinations);
    if (result)
        string_set(&result->node, node);
    return (result && result->node) || fail_memory(err);
}

bool locations_accept(struct transfer *transfer, struct locations *locations, struct error *err)
{
    struct strings nodes = {0};
    bool ok = locations_parse(&transfer->spec, locations, &nodes, err) &&
              (!*locations->source_node || peers_check(locations->source_node, err) ||
               fail_within(err, "source")) &&
              (!locations->gathers || peers_check(locations->destination_node, err) ||
               fail_within(err, "destination"));
    for (size_t i = 0; ok && i < nodes.count; i++)
        ok = add_destination(transfer, locations, nodes.items[i], err);
    strings_free(&nodes);
    return ok && (transfer->destinations.count ||
                  fail(err, STATUS_INVALID, "destination: it names no node"));
}

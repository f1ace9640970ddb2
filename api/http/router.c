/* From a request's target to its route, parameters and query. */
#include "api/http/exchange.h"
#include "base/fields.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const struct route *const *tables;

void router_set_tables(const struct route *const *given)
{
    tables = given;
}

struct span {
    char *start;
    size_t length;
};

/* The path is matched before it is decoded, so that %2F is never a separator. */
static bool matches(const char *pattern, char *path, struct span spans[MOST_PARAMS])
{
    for (size_t count = 0; *pattern;) {
        if (pattern[0] != '/' || pattern[1] != '{') {
            if (*pattern++ != *path++)
                return false;
            continue;
        }
        pattern = strchr(pattern, '}') + 1;
        bool rest = pattern[-2] == '.';
        if (*path == '/')
            path++;
        else if (*path || !rest)
            return false;
        size_t length = rest ? strlen(path) : strcspn(path, "/");
        if (!length && !rest)
            return false;
        spans[count++] = (struct span){path, length};
        path += length;
    }
    return !*path;
}

static bool decode(char *text, struct error *err)
{
    for (const char *at = text; (at = strchr(at, '%')); at++)
        if (!isxdigit((unsigned char)at[1]) || !isxdigit((unsigned char)at[2]))
            return fail(err, STATUS_INVALID, "a '%%' in a URL needs two hex digits: write %%25");
    size_t length = MHD_http_unescape(text);
    return length == strlen(text) || fail(err, STATUS_INVALID, "a URL may not hold %%00");
}

static bool split_query(struct request *request, char *query, struct error *err)
{
    for (char *at = query; at && *at; at++)
        if (*at == '+')
            *at = ' ';
    for (char *value; (value = strsep(&query, "&"));) {
        char *name = strsep(&value, "=");
        if (!*name)
            continue;
        if (!decode(name, err) || (value && !decode(value, err)) ||
            !choice_known(request->route->query ? request->route->query : "", name,
                          "query parameter", err))
            return false;
        if (request_query(request, name) || request->query_count == MOST_QUERY)
            return fail(err, STATUS_INVALID, "the query parameter '%s' is given twice", name);
        request->query[request->query_count].name = name;
        request->query[request->query_count++].value = value ? value : "";
    }
    return true;
}

static bool take_route(struct request *request, const struct route *route, const struct span *spans,
                       char *query, struct error *err)
{
    request->route = route;
    for (size_t i = 0; i < MOST_PARAMS && spans[i].start; i++) {
        spans[i].start[spans[i].length] = '\0';
        request->params[i] = spans[i].length ? spans[i].start : "";
        if (spans[i].length && !decode(spans[i].start, err))
            return false;
    }
    return access_check(request, err) && split_query(request, query, err);
}

bool route_request(struct request *request, struct error *err)
{
    if (strlen(request->target) > MOST_TARGET_BYTES)
        return fail(err, STATUS_TOO_LARGE, "the URL is longer than the limit of %d bytes",
                    MOST_TARGET_BYTES);
    char *query = request->target, *path = strsep(&query, "?"), allowed[64] = "";
    const char *method = strcmp(request->method, "HEAD") ? request->method : "GET";
    for (size_t i = 0; tables[i]; i++) {
        for (const struct route *route = tables[i]; route->method; route++) {
            struct span spans[MOST_PARAMS] = {0};
            if (!matches(route->pattern, path, spans))
                continue;
            if (!strcmp(route->method, method))
                return take_route(request, route, spans, query, err);
            size_t used = strlen(allowed);
            snprintf(allowed + used, sizeof allowed - used, "%s%s", used ? ", " : "",
                     route->method);
        }
    }
    if (!*allowed)
        return fail(err, STATUS_NOT_FOUND, "there is no route %.200s: see /openapi.yaml", path);
    reply_header(request, "Allow", allowed);
    return fail(err, STATUS_WRONG_METHOD, "%.200s takes %s", path, allowed);
}

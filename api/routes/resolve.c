/* Routes that resolve names, services and addresses. */
#include "api/routes/routes.h"
#include "base/fields.h"
#include "server/names/names.h"
#include "server/peers/peers.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_QUERIES = 1000
};

struct query {
    struct question_text text;
    const char *source;
    bool fresh;
    double wait;
};

static void resolve_source(const struct query *query, const char *source, struct callback callback)
{
    struct error err;
    int32_t service;
    if (query->text.name || query->text.address || (query->source && query->text.node))
        callback_fail(callback, STATUS_INVALID, "a source address goes only with 'service'");
    else if (service_parse(query->text.service, &service, &err))
        names_resolve_source(source, service, callback);
    else
        callback_error(callback, &err);
}

/* Either fills in `resolution` and returns true, or has the callback called. */
static bool resolve(const struct query *query, struct resolution *resolution,
                    struct callback callback)
{
    struct question question;
    struct error err;
    /* libfabric takes a source address in the place of the node. */
    if (query->source || (query->text.node && strchr(query->text.node, ':'))) {
        resolve_source(query, query->source ? query->source : query->text.node, callback);
    } else if (!question_parse(query->text, peers_self(), &question, &err)) {
        callback_error(callback, &err);
    } else {
        question.fresh = query->fresh;
        if (names_resolve_now(&question, resolution))
            return true;
        names_resolve(&question, query->wait, callback);
    }
    return false;
}

static bool read_options(struct request *request, struct query *query)
{
    return query_bool(request, "fresh", &query->fresh) && query_wait(request, &query->wait);
}

/* ---- One ---- */

static void reply_address(struct request *request, const char *address)
{
    char line[ADDRESS_SIZE + 1];
    int size = snprintf(line, sizeof line, "%.*s\n", ADDRESS_SIZE - 1, address);
    reply_text(request, MHD_HTTP_OK, "text/plain", line, (size_t)size);
}

static void give_address(void *request, json_t *result, const struct error *err)
{
    if (err)
        reply_error(request, err);
    else
        reply_address(request, text_at(result, "address"));
    json_decref(result);
}

/* Browsers' libraries send "application/json, text/plain": the one named first counts. */
static bool wants_bare_address(const struct request *request)
{
    const char *accept = request_header(request, "Accept");
    const char *plain = accept ? strcasestr(accept, "text/plain") : NULL;
    const char *json = plain ? strcasestr(accept, "application/json") : NULL;
    return plain && (!json || plain < json);
}

static void get_resolution(struct request *request)
{
    struct query query = {.text = {.name = request_query(request, "name"),
                                   .address = request_query(request, "address"),
                                   .node = request_query(request, "node"),
                                   .service = request_query(request, "service")},
                          .source = request_query(request, "source")};
    struct resolution resolution;
    bool bare = wants_bare_address(request);
    if (!read_options(request, &query) ||
        !resolve(&query, &resolution,
                 bare ? (struct callback){give_address, request} : reply_callback(request)))
        return;
    if (bare)
        reply_address(request, resolution.address);
    else
        reply_text(request, MHD_HTTP_OK, "application/json", resolution.text, resolution.size);
}

/* ---- Many ---- */

struct batch {
    struct request *request;
    size_t count;
    atomic_size_t pending;
    struct slot {
        struct batch *batch;
        json_t *result;
    } slots[];
};

static void count_down(struct batch *batch)
{
    if (--batch->pending)
        return;
    json_t *results = json_array();
    for (size_t i = 0; i < batch->count; i++)
        json_array_append_new(results, batch->slots[i].result);
    if (json_array_size(results) == batch->count) {
        reply_json(batch->request, MHD_HTTP_OK, json_pack("{so}", "results", results));
    } else {
        json_decref(results);
        callback_ok(reply_callback(batch->request), NULL);
    }
    free(batch);
}

static void fill_slot(void *arg, json_t *result, const struct error *err)
{
    struct slot *slot = arg;
    slot->result = err ? json_pack("{so}", "error", error_to_json(err)) : result;
    count_down(slot->batch);
}

static bool read_query(const json_t *item, struct query *query, char service[16], struct error *err)
{
    query->text.name = json_string_value(item);
    if (query->text.name)
        return true;
    int64_t number = -1;
    if (!fields_check(item, "name|address|node|service|source", "", err) ||
        !field_text(item, "name", LONGEST_NAME, &query->text.name, err) ||
        !field_text(item, "address", ADDRESS_SIZE, &query->text.address, err) ||
        !field_text(item, "node", LONGEST_NAME, &query->text.node, err) ||
        !field_text(item, "source", LONGEST_NAME, &query->source, err) ||
        !field_int(item, "service", 0, INT32_MAX, &number, err))
        return false;
    snprintf(service, 16, "%d", (int)number);
    query->text.service = number < 0 ? NULL : service;
    return true;
}

static void resolve_item(const json_t *item, struct query query, struct slot *slot)
{
    struct resolution resolution;
    struct error err;
    char service[16];
    if (!read_query(item, &query, service, &err))
        fill_slot(slot, NULL, &err);
    else if (resolve(&query, &resolution, (struct callback){fill_slot, slot}))
        fill_slot(slot, json_loads(resolution.text, 0, NULL), NULL);
}

static bool start_batch(struct request *request, const json_t *body, struct query options,
                        struct error *err)
{
    const json_t *queries = json_object_get(body, "queries");
    size_t count = json_array_size(queries);
    if (!fields_check(body, "queries", "queries", err))
        return false;
    if (!json_is_array(queries) || count > MOST_QUERIES)
        return fail(err, STATUS_INVALID, "'queries' must be an array of at most %d", MOST_QUERIES);
    struct batch *batch = calloc(1, sizeof *batch + count * sizeof *batch->slots);
    if (!batch)
        return fail_memory(err);
    batch->request = request;
    batch->count = count;
    batch->pending = count + 1;
    /* NOLINTBEGIN(clang-analyzer-unix.Malloc): the last count, and only it, frees the batch */
    for (size_t i = 0; i < count; i++) {
        batch->slots[i].batch = batch;
        resolve_item(json_array_get(queries, i), options, &batch->slots[i]);
    }
    count_down(batch);
    return true;
    /* NOLINTEND(clang-analyzer-unix.Malloc) */
}

static void post_resolutions(struct request *request)
{
    struct query options = {0};
    struct error err;
    json_t *body = read_options(request, &options) ? request_json(request) : NULL;
    if (body && !start_batch(request, body, options, &err))
        reply_error(request, &err);
    json_decref(body);
}

const struct route resolve_routes[] = {
    {"GET", "/v1/resolve", ACCESS_STATUS, .handle = get_resolution,
     .query = "name|node|service|address|source|wait|fresh"},
    {"POST", "/v1/resolve", ACCESS_STATUS, .handle = post_resolutions, .query = "wait|fresh"},
    {0},
};

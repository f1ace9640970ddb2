/* Routes that register and list names. */
#include "server/names/names.h"
#include "api/routes/routes.h"
#include "base/fields.h"
#include "server/peers/peers.h"

#include <inttypes.h>
#include <string.h>

#define SHORTEST_LEASE 0.1

void describe_names(json_t *node)
{
    json_t *counts = json_object();
    names_counts(counts);
    json_object_set(node, "names", json_object_get(counts, "entries"));
    json_object_set_new(node, "name_server", names_server_state());
    json_decref(counts);
}

static void list_names(struct request *request)
{
    int64_t limit = 1000;
    const char *node = request_query(request, "node");
    if (query_int(request, "limit", 1, LARGEST_NAME_PAGE, &limit))
        names_list(node ? node : peers_self(), request_query(request, "prefix"),
                   request_query(request, "cursor"), (size_t)limit, reply_callback(request));
}

static void add_etag(struct request *request, const json_t *entry)
{
    char etag[24];
    snprintf(etag, sizeof etag, "\"%" PRId64 "\"", int_at(entry, "generation"));
    if (int_at(entry, "generation"))
        reply_header(request, "ETag", etag);
}

static void give_entry(void *request, json_t *entry, const struct error *err)
{
    if (err) {
        reply_error(request, err);
        return;
    }
    add_etag(request, entry);
    reply_json(request, MHD_HTTP_OK, entry);
}

static void get_name(struct request *request)
{
    struct error err;
    if (name_check(request_param(request, 0), &err))
        names_get(request_param(request, 0), (struct callback){give_entry, request});
    else
        reply_error(request, &err);
}

static void give_change(void *request, json_t *result, const struct error *err)
{
    json_t *entry = json_incref(json_object_get(result, "entry"));
    bool created = bool_at(result, "created");
    json_decref(result);
    if (err) {
        reply_error(request, err);
    } else if (!entry) {
        reply_empty(request, MHD_HTTP_NO_CONTENT);
    } else {
        add_etag(request, entry);
        reply_json(request, created ? MHD_HTTP_CREATED : MHD_HTTP_OK, entry);
    }
}

/* Adds what the request says outside its body. */
static bool complete_change(const struct request *request, const char *action, json_t *change,
                            struct error *err)
{
    json_t *more = json_pack("{ss ss so so}", "action", action, "name", request_param(request, 0),
                             "if_match", json_bytes(request_header(request, "If-Match")),
                             "if_none_match", json_bytes(request_header(request, "If-None-Match")));
    bool ok = !json_object_update(change, more);
    json_decref(more);
    return ok || fail_memory(err);
}

/* Takes `change`, which has the fields of the body. */
static void send_change(struct request *request, const char *action, json_t *change)
{
    const char *name = request_param(request, 0);
    struct error err;
    /* A crashed libfabric program's entry may be cleared by hand. */
    bool may_touch = !name_is_generated(name) ||
                     (!strcmp(action, "delete") && text_starts(name, LIBFABRIC_PREFIX));
    bool ok = name_check(name, &err);
    if (ok && !may_touch)
        ok = fail(&err, STATUS_INVALID,
                  "the gateway keeps the names under " LIBFABRIC_PREFIX " and " GATEWAY_PREFIX
                  " itself: choose another");
    if (!ok || !complete_change(request, action, change, &err)) {
        json_decref(change);
        reply_error(request, &err);
        return;
    }
    names_change(change, (struct callback){give_change, request});
}

static bool check_ttl(const json_t *body, struct error *err)
{
    double ttl;
    return field_number(body, "ttl", SHORTEST_LEASE, LONGEST_LEASE, &ttl, err);
}

static bool check_metadata(json_t *body, struct error *err)
{
    json_t *metadata = json_object_get(body, "metadata");
    if (!metadata || json_is_null(metadata)) {
        json_object_del(body, "metadata");
        return true;
    }
    if (!json_is_object(metadata))
        return fail(err, STATUS_INVALID, "'metadata' must be an object");
    return json_dumpb(metadata, NULL, 0, JSON_COMPACT) <= MOST_METADATA_BYTES ||
           fail(err, STATUS_INVALID, "'metadata' is larger than the limit of %d bytes of JSON",
                MOST_METADATA_BYTES);
}

static bool check_registration(json_t *body, struct error *err)
{
    const char *address = "";
    char normal[ADDRESS_SIZE];
    int64_t service = 0;
    if (!fields_check(body, "address|service|ttl|metadata", "address", err) ||
        !field_text(body, "address", ADDRESS_SIZE, &address, err) ||
        !address_normalize(address, normal, err) ||
        !field_int(body, "service", 0, INT32_MAX, &service, err) || !check_ttl(body, err) ||
        !check_metadata(body, err))
        return false;
    return (!json_object_set_new(body, "address", json_string(normal)) &&
            !json_object_set_new(body, "service", json_integer(service))) ||
           fail_memory(err);
}

static bool check_renewal(json_t *body, struct error *err)
{
    return fields_check(body, "ttl", "", err) && check_ttl(body, err);
}

static void send_checked(struct request *request, const char *action, json_t *body,
                         bool (*check)(json_t *body, struct error *err))
{
    struct error err;
    if (!body)
        return;
    if (check(body, &err)) {
        send_change(request, action, body);
        return;
    }
    json_decref(body);
    reply_error(request, &err);
}

static void put_name(struct request *request)
{
    send_checked(request, "put", request_json(request), check_registration);
}

static void renew_name(struct request *request)
{
    size_t size;
    request_body(request, &size);
    if (size)
        send_checked(request, "renew", request_json(request), check_renewal);
    else
        send_change(request, "renew", json_object());
}

static void delete_name(struct request *request)
{
    send_change(request, "delete", json_object());
}

const struct route name_routes[] = {
    {"GET", "/v1/names", ACCESS_STATUS, .handle = list_names, .query = "prefix|node|limit|cursor"},
    {"GET", "/v1/names/{name...}", ACCESS_STATUS, .handle = get_name},
    {"PUT", "/v1/names/{name...}", ACCESS_WRITE, .handle = put_name},
    {"PATCH", "/v1/names/{name...}", ACCESS_WRITE, .handle = renew_name},
    {"DELETE", "/v1/names/{name...}", ACCESS_WRITE, .handle = delete_name},
    {0},
};

#include "server/paths/acm/service.h"

#include "base/text.h"
#include "server/paths/cache/cache.h"

static uint64_t totals[ACM_MAX_COUNTER];

static void count(const struct acm_exchange *exchange, int counter)
{
    totals[counter]++;
    if (exchange->endpoint.source)
        endpoint_counters(exchange->endpoint)[counter]++;
}

static void refuse(struct acm_exchange *exchange, uint8_t status)
{
    struct acm_reply reply;
    /* Clients list the endpoints by asking for one after another until that fails. */
    if (exchange->request.header.opcode == ACM_OP_RESOLVE || exchange->request.status) {
        count(exchange, status == ACM_STATUS_ENODATA ? ACM_CNTR_NODATA : ACM_CNTR_ERROR);
        counter_add(COUNTER_ACM_ERRORS, 1);
    }
    acm_reply_status(&reply, &exchange->request, status);
    exchange->done(exchange, &reply);
}

static uint8_t status_of(const struct error *err)
{
    switch (err->code) {
    case STATUS_NOT_FOUND:
        return ACM_STATUS_ENODATA;
    case STATUS_CONFLICT:
        return ACM_STATUS_EDESTADDR;
    case STATUS_TIMEOUT:
    case STATUS_BUSY:
        return ACM_STATUS_ETIMEDOUT;
    case STATUS_NO_MEMORY:
        return ACM_STATUS_ENOMEM;
    default:
        return ACM_STATUS_ENOTCONN;
    }
}

/* ---- Resolving ---- */

/* A client that gave no source is told one. librdmacm relies on that for IP addresses. */
static const char *chosen_source(const struct acm_exchange *exchange)
{
    uint16_t type = exchange->request.destination.type;
    if (!type || exchange->request.source.type)
        return NULL;
    struct acm_endpoint_info info;
    endpoint_describe(exchange->endpoint, &info);
    for (size_t i = 0; i < info.address_count; i++)
        if (acm_address_type(info.addresses[i]) == type)
            return info.addresses[i];
    return type == ACM_EP_INFO_ADDRESS_IP ? "0.0.0.0" : type == ACM_EP_INFO_NAME ? NULL : "::";
}

/* The record between the LIDs that the client named, if it named any. */
static const struct ibv_path_record *fitting_record(const struct acm_exchange *exchange)
{
    const struct ibv_path_record *wanted = &exchange->request.path;
    const struct group *group = exchange->lookup.group;
    for (const struct ibv_path_record *at = group->records; at < group->records + group->count;
         at++)
        if ((!wanted->slid || at->slid == wanted->slid) &&
            (!wanted->dlid || at->dlid == wanted->dlid))
            return at;
    return NULL;
}

/* Asks for two LIDs that no path of the cached group joins. False if they are not the ports'. */
static bool look_up_pair(struct acm_exchange *exchange)
{
    struct lookup *lookup = &exchange->lookup;
    const struct port_facts *port = &lookup->source->port;
    unsigned slid = be16toh(exchange->request.path.slid),
             dlid = be16toh(exchange->request.path.dlid);
    unsigned from = slid ? slid - port->lid : 0, to = dlid ? dlid - lookup->node->record.lid : 0;
    if (lookup->key.slid_offset || lookup->key.dlid_offset || !(from | to) ||
        (from | to) >> port->lmc)
        return false;
    lookup->key.slid_offset = (uint8_t)from;
    lookup->key.dlid_offset = (uint8_t)to;
    lookup_start(lookup);
    return true;
}

static void looked_up(struct lookup *lookup, const struct error *err)
{
    struct acm_exchange *exchange = (struct acm_exchange *)lookup;
    const struct ibv_path_record *record = err ? NULL : fitting_record(exchange);
    if (!err && !record && look_up_pair(exchange))
        return;
    if (exchange->request.destination.type && (lookup->asked_node || !err))
        count(exchange, lookup->asked_node ? ACM_CNTR_ADDR_QUERY : ACM_CNTR_ADDR_CACHE);
    if (lookup->asked_paths || !err)
        count(exchange, lookup->asked_paths ? ACM_CNTR_ROUTE_QUERY : ACM_CNTR_ROUTE_CACHE);
    if (!record) {
        refuse(exchange, err ? status_of(err) : ACM_STATUS_ENODATA);
        return;
    }
    struct ibv_path_record path = *record;
    struct acm_reply reply;
    if (exchange->request.path.service_id)
        path.service_id = exchange->request.path.service_id;
    acm_reply_path(&reply, &exchange->request, &path, chosen_source(exchange));
    exchange->done(exchange, &reply);
}

/* A name that the hosts file lacks may be a node description; an IP address is nothing else. */
static uint8_t find_destination(const struct acm_request *request, struct destination *destination)
{
    const struct acm_address *address = &request->destination;
    struct acm_endpoint own;
    if (request->path.dgid.global.interface_id)
        destination->gid = gid_from_bytes(request->path.dgid.raw);
    else if (request->path.dlid)
        destination->lid = be16toh(request->path.dlid);
    else if (hosts_find(address->text, &destination->gid))
        return ACM_STATUS_SUCCESS;
    else if (endpoint_with_address(address->text, &own))
        destination->gid = own.source->port.gid;
    else if (address->type == ACM_EP_INFO_NAME)
        COPY_TEXT(destination->name, address->text);
    else
        return ACM_STATUS_ENODATA;
    return destination->lid > LAST_UNICAST_LID ? ACM_STATUS_EDESTADDR : ACM_STATUS_SUCCESS;
}

static uint8_t find_source(struct acm_exchange *exchange)
{
    const struct acm_request *request = &exchange->request;
    const char *source = request->source.text;
    bool named = request->source.type && strcmp(source, "0.0.0.0") && strcmp(source, "::");
    if (named ? endpoint_with_address(source, &exchange->endpoint)
              : endpoint_for_path(&request->path, exchange->lookup.destination.gid,
                                  &exchange->endpoint))
        return ACM_STATUS_SUCCESS;
    struct error err;
    return cache_usable(&err) ? ACM_STATUS_ESRCADDR : ACM_STATUS_ENOTCONN;
}

static void resolve(struct acm_exchange *exchange)
{
    const struct acm_request *request = &exchange->request;
    struct lookup *lookup = &exchange->lookup;
    *lookup = (struct lookup){.fresh = request->ask_sa,
                              .hurry = request->no_delay && !request->ask_sa,
                              .done = looked_up};
    uint8_t status = find_destination(request, &lookup->destination);
    if (!status)
        status = find_source(exchange);
    if (request->path.pkey)
        exchange->endpoint.pkey = be16toh(request->path.pkey);
    count(exchange, ACM_CNTR_RESOLVE);
    lookup->source = exchange->endpoint.source;
    if (status || !lookup->source) {
        refuse(exchange, status);
        return;
    }
    uint64_t service_id = be64toh(request->path.service_id);
    lookup->key = service_id || exchange->endpoint.pkey
                      ? services_key(cache_services(), service_id, exchange->endpoint.pkey)
                      : services_key_of(cache_services(), lookup->source->owner->settings);
    lookup_start(lookup);
}

/* ---- Counters and endpoints ---- */

static void give_counters(struct acm_exchange *exchange)
{
    const struct acm_request *request = &exchange->request;
    size_t number = request->header.src_index;
    struct acm_endpoint endpoint = {0};
    if (number ? !endpoint_at(number - 1, 0, &endpoint)
               : request->source.type && !endpoint_with_address(request->source.text, &endpoint)) {
        refuse(exchange, ACM_STATUS_ESRCADDR);
        return;
    }
    struct acm_reply reply;
    acm_reply_counters(&reply, request, endpoint.source ? endpoint_counters(endpoint) : totals);
    exchange->done(exchange, &reply);
}

static void give_endpoint(struct acm_exchange *exchange)
{
    const struct acm_hdr *header = &exchange->request.header;
    struct acm_endpoint endpoint;
    if (!header->src_out || !endpoint_at(header->src_out - 1U, header->src_index, &endpoint)) {
        refuse(exchange, ACM_STATUS_EINVAL);
        return;
    }
    struct acm_endpoint_info info;
    struct acm_reply reply;
    endpoint_describe(endpoint, &info);
    acm_reply_endpoint(&reply, &exchange->request, &info);
    exchange->done(exchange, &reply);
}

void acm_serve(struct acm_exchange *exchange)
{
    counter_add(COUNTER_ACM_REQUESTS, 1);
    exchange->endpoint = (struct acm_endpoint){0};
    if (exchange->request.status)
        refuse(exchange, exchange->request.status);
    else if (exchange->request.header.opcode == ACM_OP_RESOLVE)
        resolve(exchange);
    else if (exchange->request.header.opcode == ACM_OP_PERF_QUERY)
        give_counters(exchange);
    else
        give_endpoint(exchange);
}

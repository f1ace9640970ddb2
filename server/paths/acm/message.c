#include "server/paths/acm/message.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <string.h>

#define ASK_SA (UINT32_C(1) << 31) /* the header's constant overflows an int */

/* Only resolve messages have their length in host order. */
static uint16_t wire_length(uint8_t opcode, uint16_t length)
{
    return (opcode & ACM_OP_MASK) == ACM_OP_RESOLVE ? length : htobe16(length);
}

static bool read_address(const struct acm_ep_addr_data *entry, struct acm_address *address)
{
    char name[ADDRESS_SIZE] = "";
    address->type = entry->type;
    switch (entry->type) {
    case ACM_EP_INFO_NAME:
        memcpy(name, entry->info.name, ACM_MAX_ADDRESS);
        address_normalise(name, address->text);
        return true;
    case ACM_EP_INFO_ADDRESS_IP:
        return inet_ntop(AF_INET, entry->info.addr, address->text, ADDRESS_SIZE);
    case ACM_EP_INFO_ADDRESS_IP6:
        return inet_ntop(AF_INET6, entry->info.addr, address->text, ADDRESS_SIZE);
    default:
        return false;
    }
}

static uint8_t read_entry(const struct acm_ep_addr_data *entry, struct acm_request *request)
{
    request->ask_sa |= (entry->flags & ASK_SA) != 0;
    request->no_delay |= (entry->flags & ACM_FLAGS_NODELAY) != 0;
    if (entry->type == ACM_EP_INFO_PATH) {
        request->path = entry->info.path;
        return ACM_STATUS_SUCCESS;
    }
    bool is_source = entry->flags & ACM_EP_FLAG_SOURCE;
    struct acm_address *address = is_source ? &request->source : &request->destination;
    if (!is_source && !(entry->flags & ACM_EP_FLAG_DEST))
        return ACM_STATUS_EINVAL;
    if (address->type)
        return is_source ? ACM_STATUS_ESRCADDR : ACM_STATUS_EDESTADDR;
    if (!read_address(entry, address))
        return is_source ? ACM_STATUS_ESRCTYPE : ACM_STATUS_EDESTTYPE;
    return *address->text ? ACM_STATUS_SUCCESS
           : is_source    ? ACM_STATUS_ESRCADDR
                          : ACM_STATUS_EDESTADDR;
}

static uint8_t read_body(const uint8_t *body, size_t size, struct acm_request *request)
{
    uint8_t opcode = request->header.opcode;
    if (opcode < ACM_OP_RESOLVE || opcode > ACM_OP_EP_QUERY || size % ACM_MSG_EP_LENGTH)
        return ACM_STATUS_EINVAL;
    for (size_t at = 0; at < size; at += ACM_MSG_EP_LENGTH) {
        struct acm_ep_addr_data entry;
        memcpy(&entry, body + at, sizeof entry);
        uint8_t status = read_entry(&entry, request);
        if (status)
            return status;
    }
    bool has_destination =
        request->destination.type || request->path.dlid || request->path.dgid.global.interface_id;
    return opcode != ACM_OP_RESOLVE || has_destination ? ACM_STATUS_SUCCESS : ACM_STATUS_EDESTTYPE;
}

enum acm_framing acm_parse(const uint8_t *bytes, size_t size, struct acm_request *request,
                           size_t *length)
{
    if (size < ACM_MSG_HDR_LENGTH)
        return ACM_INCOMPLETE;
    *request = (struct acm_request){0};
    memcpy(&request->header, bytes, ACM_MSG_HDR_LENGTH);
    *length = wire_length(request->header.opcode, request->header.length);
    if (request->header.version != ACM_VERSION || *length < ACM_MSG_HDR_LENGTH ||
        *length > LONGEST_ACM_REQUEST)
        return ACM_GARBAGE;
    if (size < *length)
        return ACM_INCOMPLETE;
    request->status = read_body(bytes + ACM_MSG_HDR_LENGTH, *length - ACM_MSG_HDR_LENGTH, request);
    return ACM_COMPLETE;
}

static uint16_t write_address(const char *text, union acm_ep_info *info)
{
    if (inet_pton(AF_INET, text, info->addr) == 1)
        return ACM_EP_INFO_ADDRESS_IP;
    if (inet_pton(AF_INET6, text, info->addr) == 1)
        return ACM_EP_INFO_ADDRESS_IP6;
    snprintf((char *)info->name, sizeof info->name, "%s", text);
    return ACM_EP_INFO_NAME;
}

uint16_t acm_address_type(const char *text)
{
    union acm_ep_info info;
    return write_address(text, &info);
}

static void append(struct acm_reply *reply, const void *data, size_t size)
{
    memcpy(reply->bytes + reply->size, data, size);
    reply->size += size;
    uint16_t length =
        wire_length(reply->bytes[offsetof(struct acm_hdr, opcode)], (uint16_t)reply->size);
    memcpy(reply->bytes + offsetof(struct acm_hdr, length), &length, sizeof length);
}

static void begin(struct acm_reply *reply, const struct acm_request *request, uint8_t status,
                  uint8_t count)
{
    struct acm_hdr header = {ACM_VERSION,
                             request->header.opcode | ACM_OP_ACK,
                             status,
                             {count},
                             .tid = request->header.tid};
    reply->size = 0;
    append(reply, &header, sizeof header);
}

void acm_reply_status(struct acm_reply *reply, const struct acm_request *request, uint8_t status)
{
    begin(reply, request, status, 0);
}

void acm_reply_path(struct acm_reply *reply, const struct acm_request *request,
                    const struct ibv_path_record *path, const char *source)
{
    struct acm_ep_addr_data entry = {
        .flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
        .type = ACM_EP_INFO_PATH,
        .info.path = *path,
    };
    begin(reply, request, ACM_STATUS_SUCCESS, 0);
    append(reply, &entry, sizeof entry);
    if (!source)
        return;
    entry = (struct acm_ep_addr_data){.flags = ACM_EP_FLAG_SOURCE};
    entry.type = write_address(source, &entry.info);
    append(reply, &entry, sizeof entry);
}

void acm_reply_counters(struct acm_reply *reply, const struct acm_request *request,
                        const uint64_t counters[ACM_MAX_COUNTER])
{
    begin(reply, request, ACM_STATUS_SUCCESS, ACM_MAX_COUNTER);
    for (size_t i = 0; i < ACM_MAX_COUNTER; i++)
        append(reply, &(uint64_t){htobe64(counters[i])}, sizeof(uint64_t));
}

void acm_reply_endpoint(struct acm_reply *reply, const struct acm_request *request,
                        const struct acm_endpoint_info *endpoint)
{
    struct acm_ep_config_data data = {
        .dev_guid = htobe64(endpoint->node_guid),
        .port_num = (uint8_t)endpoint->port,
        .phys_port_cnt = (uint8_t)endpoint->unit_ports,
        .pkey = htobe16(endpoint->pkey),
        .addr_cnt = htobe16((uint16_t)endpoint->address_count),
        .prov_name = "psmgate",
    };
    begin(reply, request, ACM_STATUS_SUCCESS, request->header.src_out);
    append(reply, &data, sizeof data);
    for (size_t i = 0; i < endpoint->address_count; i++) {
        char name[ACM_MAX_ADDRESS] = "";
        COPY_TEXT(name, endpoint->addresses[i]);
        append(reply, name, sizeof name);
    }
}

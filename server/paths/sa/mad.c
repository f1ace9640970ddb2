#include "server/paths/sa/mad.h"

#include "server/paths/common/rules.h"

#include <endian.h>
#include <infiniband/umad_sa.h>
#include <string.h>

#define BIT(n) (UINT64_C(1) << (n))

enum {
    OPA_VERSION = 0x80,
    ATTRIBUTE_FABRIC = 0x89,
    RESPONSE = UMAD_METHOD_RESP_MASK,
};

/* Offsets and sizes. */
enum {
    AT_BASE_VERSION = 0,
    AT_CLASS = 1,
    AT_CLASS_VERSION = 2,
    AT_METHOD = 3,
    AT_STATUS = 4,
    AT_TID_LOW = 12,
    AT_ATTRIBUTE = 16,
    AT_STRIDE = 44,
    AT_MASK = 48,
    HEADER_SIZE = 56,

    NODE_AT_LID = 0,
    NODE_AT_TYPE = 6,
    NODE_AT_NODE_GUID = 16,
    NODE_AT_GUID = 24,
    NODE_AT_PORT = 40,
    NODE_AT_DESCRIPTION = 44,
    NODE_SIZE = 108,

    SWITCH_AT_LID = 0,
    SWITCH_AT_TOP = 10,
    SWITCH_SIZE = 20,

    /* The LID that it is from, then that port's number and the other's. Omni-Path has wide LIDs. */
    LINK_AT_TO_LID = 4,
    LINK_SIZE = 8,
    OPA_LINK_AT_TO_LID = 8,
    OPA_LINK_SIZE = 12,

    FABRIC_AT_PKEY = 2,
    FABRIC_AT_NAME = 8,
    FABRIC_AT_SERVICE_ID = 72,
    FABRIC_AT_SL = 96,
    FABRIC_SIZE = 128,

    INFORM_AT_FIRST_LID = 16,
    INFORM_AT_GENERIC = 22,
    INFORM_AT_SUBSCRIBE = 23,
    INFORM_AT_TYPE = 24,
    INFORM_AT_TRAP = 26,
    INFORM_AT_QP = 28,
    INFORM_AT_RESPONSE_TIME = 31,
    INFORM_AT_PRODUCER = 33,
    INFORM_SIZE = 36,

    NOTICE_AT_TRAP = 4,
    NOTICE_AT_GID = 16,
    NOTICE_SIZE = 80,
};

/* Bits of the component masks, which say what a query matches on. */
enum {
    NODE_BY_LID = 0,
    NODE_BY_GUID = 8,
    NODE_BY_DESCRIPTION = 14,
    SWITCH_BY_LID = 0,
    LINK_BY_FROM_LID = 0,
    LINK_BY_FROM_PORT = 1,
    FABRIC_BY_SERVICE_ID = 4,
    PATH_BY_SERVICE_ID_HIGH = 0,
    PATH_BY_SERVICE_ID_LOW = 1,
    PATH_BY_DLID = 4,
    PATH_BY_SLID = 5,
    PATH_BY_REVERSIBLE = 11,
    PATH_BY_COUNT = 12,
    PATH_BY_PKEY = 13,
};

static void put(uint8_t *at, size_t size, uint64_t value)
{
    for (; size--; value >>= 8)
        at[size] = (uint8_t)value;
}

static uint64_t get(const uint8_t *at, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | at[i];
    return value;
}

static void get_name(const uint8_t *at, char name[DESCRIPTION_SIZE])
{
    memset(name, 0, DESCRIPTION_SIZE);
    memcpy(name, at, strnlen((const char *)at, DESCRIPTION_SIZE - 1));
}

/* ---- Requests ---- */

/* Returns the place of the record. */
static uint8_t *begin(struct sa_request *request, uint8_t method, uint16_t attribute, uint64_t mask)
{
    uint8_t *bytes = memset(request->bytes, 0, MAD_SIZE);
    bytes[AT_BASE_VERSION] = UMAD_BASE_VERSION;
    bytes[AT_CLASS] = UMAD_CLASS_SUBN_ADM;
    bytes[AT_CLASS_VERSION] = UMAD_SA_CLASS_VERSION;
    bytes[AT_METHOD] = method;
    put(bytes + AT_ATTRIBUTE, 2, attribute);
    put(bytes + AT_MASK, 8, mask);
    return bytes + HEADER_SIZE;
}

static void use_opa_format(struct sa_request *request)
{
    request->bytes[AT_BASE_VERSION] = request->bytes[AT_CLASS_VERSION] = OPA_VERSION;
}

void mad_ask_link(struct sa_request *request, uint16_t lid, int port_number, bool omni_path)
{
    size_t lid_size = omni_path ? 4 : 2;
    uint8_t *record = begin(request, UMAD_METHOD_GET, UMAD_SA_ATTR_LINK_REC,
                            BIT(LINK_BY_FROM_LID) | BIT(LINK_BY_FROM_PORT));
    put(record, lid_size, lid);
    record[lid_size] = (uint8_t)port_number;
    if (omni_path)
        use_opa_format(request);
}

void mad_ask_nodes(struct sa_request *request)
{
    begin(request, UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_NODE_REC, 0);
}

void mad_ask_node(struct sa_request *request, uint16_t lid, uint64_t guid, const char *description)
{
    int by = lid ? NODE_BY_LID : guid ? NODE_BY_GUID : NODE_BY_DESCRIPTION;
    uint8_t *record = begin(request, UMAD_METHOD_GET, UMAD_SA_ATTR_NODE_REC, BIT(by));
    put(record + NODE_AT_LID, 2, lid);
    put(record + NODE_AT_GUID, 8, guid);
    memcpy(record + NODE_AT_DESCRIPTION, description, strnlen(description, DESCRIPTION_SIZE - 1));
}

void mad_ask_switch(struct sa_request *request, uint16_t lid)
{
    uint8_t *record =
        begin(request, UMAD_METHOD_GET, UMAD_SA_ATTR_SWITCH_INFO_REC, BIT(SWITCH_BY_LID));
    put(record + SWITCH_AT_LID, 2, lid);
}

void mad_ask_path(struct sa_request *request, uint16_t slid, uint16_t dlid, uint64_t service_id,
                  uint16_t pkey)
{
    uint64_t mask =
        BIT(PATH_BY_DLID) | BIT(PATH_BY_SLID) | BIT(PATH_BY_REVERSIBLE) | BIT(PATH_BY_COUNT);
    if (service_id)
        mask |= BIT(PATH_BY_SERVICE_ID_HIGH) | BIT(PATH_BY_SERVICE_ID_LOW);
    if (pkey)
        mask |= BIT(PATH_BY_PKEY);
    struct ibv_path_record path = {
        .service_id = htobe64(service_id),
        .dlid = htobe16(dlid),
        .slid = htobe16(slid),
        .reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1,
        .pkey = htobe16(pkey),
    };
    memcpy(begin(request, UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC, mask), &path, sizeof path);
}

void mad_ask_fabrics(struct sa_request *request, uint64_t service_id)
{
    uint8_t *record = begin(request, UMAD_SA_METHOD_GET_TABLE, ATTRIBUTE_FABRIC,
                            service_id ? BIT(FABRIC_BY_SERVICE_ID) : 0);
    put(record + FABRIC_AT_SERVICE_ID, 8, service_id);
    use_opa_format(request);
}

void mad_subscribe(struct sa_request *request, uint16_t trap, bool subscribe)
{
    uint8_t *record = begin(request, UMAD_METHOD_SET, UMAD_ATTR_INFORM_INFO, 0);
    put(record + INFORM_AT_FIRST_LID, 2, 0xffff); /* every port */
    record[INFORM_AT_GENERIC] = 1;
    record[INFORM_AT_SUBSCRIBE] = subscribe;
    put(record + INFORM_AT_TYPE, 2, 0xffff); /* any */
    put(record + INFORM_AT_TRAP, 2, trap);
    put(record + INFORM_AT_QP, 3, 1);
    record[INFORM_AT_RESPONSE_TIME] = 18;   /* 4.096 us * 2^18: about a second */
    put(record + INFORM_AT_PRODUCER, 3, 4); /* a class manager */
}

void mad_set_tid(struct sa_request *request, uint32_t tid)
{
    put(request->bytes + AT_TID_LOW, 4, tid);
}

bool mad_asks_table(const struct sa_request *request)
{
    return request->bytes[AT_METHOD] == UMAD_SA_METHOD_GET_TABLE;
}

void mad_acknowledge(struct sa_request *receipt, const uint8_t *report, size_t size)
{
    memset(receipt->bytes, 0, MAD_SIZE);
    memcpy(receipt->bytes, report, size < MAD_SIZE ? size : MAD_SIZE);
    receipt->bytes[AT_METHOD] |= RESPONSE;
}

/* ---- Replies ---- */

static size_t record_size(uint16_t attribute, uint8_t version)
{
    switch (attribute) {
    case UMAD_SA_ATTR_NODE_REC:
        return NODE_SIZE;
    case UMAD_SA_ATTR_PATH_REC:
        return sizeof(struct ibv_path_record);
    case UMAD_SA_ATTR_SWITCH_INFO_REC:
        return SWITCH_SIZE;
    case UMAD_SA_ATTR_LINK_REC:
        return version == OPA_VERSION ? OPA_LINK_SIZE : LINK_SIZE;
    case ATTRIBUTE_FABRIC:
        return FABRIC_SIZE;
    case UMAD_ATTR_INFORM_INFO:
        return INFORM_SIZE;
    case UMAD_ATTR_NOTICE:
        return NOTICE_SIZE;
    default:
        return 0;
    }
}

static enum sa_outcome outcome_of(uint16_t status)
{
    if (status & UMAD_STATUS_BUSY || status == UMAD_SA_STATUS_NO_RESOURCES << 8)
        return SA_BUSY;
    if (status == UMAD_SA_STATUS_TOO_MANY_RECORDS << 8)
        return SA_TOO_MANY;
    if (status == UMAD_SA_STATUS_REQ_INVALID << 8 || status == UMAD_SA_STATUS_INVALID_GID << 8)
        return SA_INVALID;
    return !status || status == UMAD_SA_STATUS_NO_RECORDS << 8 ? SA_RECORDS : SA_REFUSED;
}

/* A table that lost its later segments still has status 0: only its length shows the loss. */
static bool measure_table(struct sa_packet *packet, size_t payload, size_t least)
{
    if (!payload)
        return true;
    if (packet->stride < least)
        return false;
    size_t rest = payload % packet->stride;
    if (rest && rest < least)
        packet->outcome = SA_CUT_SHORT;
    else
        packet->count = payload / packet->stride + (rest != 0);
    return true;
}

bool mad_parse(const uint8_t *bytes, size_t size, struct sa_packet *packet)
{
    if (size < HEADER_SIZE || bytes[AT_CLASS] != UMAD_CLASS_SUBN_ADM)
        return false;
    *packet = (struct sa_packet){
        .tid = (uint32_t)get(bytes + AT_TID_LOW, 4),
        .version = bytes[AT_CLASS_VERSION],
        .method = bytes[AT_METHOD],
        .attribute = (uint16_t)get(bytes + AT_ATTRIBUTE, 2),
        .status = (uint16_t)get(bytes + AT_STATUS, 2),
        .records = bytes + HEADER_SIZE,
        .stride = get(bytes + AT_STRIDE, 2) * 8,
    };
    packet->outcome = outcome_of(packet->status);
    size_t least = record_size(packet->attribute, packet->version), payload = size - HEADER_SIZE;
    if (!least || packet->status)
        return least != 0;
    if (packet->method == UMAD_SA_METHOD_GET_TABLE_RESP)
        return measure_table(packet, payload, least);
    packet->count = 1;
    packet->stride = least;
    return payload >= least && (packet->method == UMAD_METHOD_GET_RESP || mad_is_report(packet));
}

bool mad_is_report(const struct sa_packet *packet)
{
    return packet->method == UMAD_METHOD_REPORT;
}

static const uint8_t *record_at(const struct sa_packet *packet, uint16_t attribute, size_t index)
{
    bool there = packet->attribute == attribute && index < packet->count;
    return there ? packet->records + index * packet->stride : NULL;
}

static bool is_unicast(unsigned lid)
{
    return lid && lid <= LAST_UNICAST_LID;
}

bool mad_node(const struct sa_packet *packet, size_t index, struct node_record *node)
{
    const uint8_t *record = record_at(packet, UMAD_SA_ATTR_NODE_REC, index);
    if (!record)
        return false;
    node->lid = (uint16_t)get(record + NODE_AT_LID, 2);
    node->type = record[NODE_AT_TYPE];
    node->node_guid = get(record + NODE_AT_NODE_GUID, 8);
    node->guid = get(record + NODE_AT_GUID, 8);
    node->port_number = record[NODE_AT_PORT];
    get_name(record + NODE_AT_DESCRIPTION, node->description);
    return is_unicast(node->lid) && node->guid && node->type >= NODE_ADAPTER &&
           node->type <= NODE_ROUTER;
}

bool mad_top_lid(const struct sa_packet *packet, uint16_t *top)
{
    const uint8_t *record = record_at(packet, UMAD_SA_ATTR_SWITCH_INFO_REC, 0);
    *top = record ? (uint16_t)get(record + SWITCH_AT_TOP, 2) : 0;
    return is_unicast(*top);
}

bool mad_link(const struct sa_packet *packet, struct link_record *link)
{
    const uint8_t *record = record_at(packet, UMAD_SA_ATTR_LINK_REC, 0);
    if (!record)
        return false;
    bool opa = packet->version == OPA_VERSION;
    size_t lid_size = opa ? 4 : 2;
    uint64_t lid = get(record + (opa ? OPA_LINK_AT_TO_LID : LINK_AT_TO_LID), lid_size);
    *link = (struct link_record){(uint16_t)lid, record[lid_size + 1]};
    return is_unicast((unsigned)lid) && link->port_number;
}

bool mad_fabric(const struct sa_packet *packet, size_t index, struct fabric_record *fabric)
{
    const uint8_t *record = record_at(packet, ATTRIBUTE_FABRIC, index);
    if (!record)
        return false;
    fabric->index = (uint16_t)get(record, 2);
    fabric->pkey = (uint16_t)get(record + FABRIC_AT_PKEY, 2);
    fabric->sl = record[FABRIC_AT_SL] & 0x1f;
    get_name(record + FABRIC_AT_NAME, fabric->name);
    return fabric->pkey & PARTITION_MASK;
}

bool mad_path(const struct sa_packet *packet, struct ibv_path_record *path)
{
    const uint8_t *record = record_at(packet, UMAD_SA_ATTR_PATH_REC, 0);
    if (!record)
        return false;
    memcpy(path, record, sizeof *path);
    return is_unicast(be16toh(path->slid)) && is_unicast(be16toh(path->dlid)) &&
           path->sgid.global.interface_id && path->dgid.global.interface_id &&
           be16toh(path->pkey) & PARTITION_MASK && rule_mtu_bytes(path->mtu & 0x3f) &&
           path->rate & 0x3f;
}

bool mad_notice(const struct sa_packet *packet, uint16_t *trap, struct gid *gid)
{
    const uint8_t *record = record_at(packet, UMAD_ATTR_NOTICE, 0);
    if (!record || packet->version != UMAD_SA_CLASS_VERSION)
        return false;
    bool generic = record[0] & 0x80;
    *trap = (uint16_t)get(record + NOTICE_AT_TRAP, 2);
    *gid = gid_from_bytes(record + NOTICE_AT_GID);
    return generic && gid->guid &&
           (*trap == TRAP_PORT_IN_SERVICE || *trap == TRAP_PORT_OUT_OF_SERVICE);
}

static bool node_fits(const uint8_t *asked, const struct sa_packet *packet)
{
    struct node_record node;
    if (!mad_node(packet, 0, &node))
        return false;
    uint64_t lid = get(asked + NODE_AT_LID, 2), guid = get(asked + NODE_AT_GUID, 8);
    if (lid) /* The record has the base LID, and the largest LMC is 7. */
        return lid >= node.lid && lid - node.lid < 128;
    if (guid)
        return guid == node.guid;
    return !strncmp(node.description, (const char *)asked + NODE_AT_DESCRIPTION,
                    DESCRIPTION_SIZE - 1);
}

static bool path_fits(const uint8_t *asked, const struct sa_packet *packet)
{
    struct ibv_path_record wanted, path;
    memcpy(&wanted, asked, sizeof wanted);
    return mad_path(packet, &path) && path.slid == wanted.slid && path.dlid == wanted.dlid &&
           (!wanted.pkey || same_partition(be16toh(path.pkey), be16toh(wanted.pkey)));
}

bool mad_answers(const struct sa_request *request, const struct sa_packet *packet)
{
    const uint8_t *bytes = request->bytes;
    bool table = mad_asks_table(request);
    if (packet->method != (table ? UMAD_SA_METHOD_GET_TABLE_RESP : UMAD_METHOD_GET_RESP) ||
        packet->attribute != get(bytes + AT_ATTRIBUTE, 2))
        return false;
    if (packet->status)
        return true;
    if (packet->version != bytes[AT_CLASS_VERSION])
        return false;
    if (!table && packet->attribute == UMAD_SA_ATTR_NODE_REC)
        return node_fits(bytes + HEADER_SIZE, packet);
    return packet->attribute != UMAD_SA_ATTR_PATH_REC || path_fits(bytes + HEADER_SIZE, packet);
}

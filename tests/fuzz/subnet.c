/* Requests from ibacm's clients, and packets from the subnet administrator. */
#include "fuzz.h"

#include "server/paths/acm/message.h"
#include "server/paths/sa/mad.h"

static void check_reply(const struct acm_reply *reply, const struct acm_request *request)
{
    struct acm_hdr header;
    require(reply->size >= sizeof header && reply->size <= LONGEST_ACM_REPLY);
    memcpy(&header, reply->bytes, sizeof header);
    require(header.tid == request->header.tid && (header.opcode & ACM_OP_ACK));
    require(header.length == reply->size || be16toh(header.length) == reply->size);
}

static void answer_every_way(const struct acm_request *request)
{
    struct acm_reply reply;
    struct acm_endpoint_info endpoint = {.address_count = MOST_LISTED_ADDRESSES};
    for (size_t i = 0; i < MOST_LISTED_ADDRESSES; i++)
        endpoint.addresses[i] = request->destination.text;
    acm_reply_status(&reply, request, request->status);
    check_reply(&reply, request);
    acm_reply_path(&reply, request, &request->path, request->source.text);
    check_reply(&reply, request);
    acm_reply_counters(&reply, request, (uint64_t[ACM_MAX_COUNTER]){0});
    check_reply(&reply, request);
    acm_reply_endpoint(&reply, request, &endpoint);
    check_reply(&reply, request);
}

void fuzz_ibacm(const uint8_t *data, size_t size)
{
    struct acm_request request;
    enum acm_framing framing;
    size_t length;
    while ((framing = acm_parse(data, size, &request, &length)) == ACM_COMPLETE) {
        require(length >= ACM_MSG_HDR_LENGTH && length <= size && length <= LONGEST_ACM_REQUEST);
        require(memchr(request.source.text, 0, ADDRESS_SIZE) &&
                memchr(request.destination.text, 0, ADDRESS_SIZE));
        answer_every_way(&request);
        data += length;
        size -= length;
    }
    /* Else a client could fill its buffer and never be answered or dropped. */
    require(framing == ACM_GARBAGE || size < LONGEST_ACM_REQUEST);
}

static void read_records(const struct sa_packet *packet)
{
    struct node_record node;
    struct fabric_record fabric;
    for (size_t i = 0; i <= packet->count; i++) {
        if (mad_node(packet, i, &node))
            require(i < packet->count && node.lid && node.lid <= LAST_UNICAST_LID &&
                    memchr(node.description, 0, DESCRIPTION_SIZE));
        if (mad_fabric(packet, i, &fabric))
            require(i < packet->count && fabric.sl < 32 &&
                    memchr(fabric.name, 0, DESCRIPTION_SIZE));
    }
    uint16_t number;
    struct gid gid;
    if (mad_top_lid(packet, &number))
        require(number && number <= LAST_UNICAST_LID);
    if (mad_notice(packet, &number, &gid))
        require(gid.guid);
}

/* A good answer to a Get is taken to hold the record that was asked for. */
static void match_requests(const struct sa_packet *packet)
{
    struct sa_request request;
    struct ibv_path_record path;
    struct node_record node;
    bool good = !packet->status;
    mad_ask_path(&request, 1, 2, 0, DEFAULT_PARTITION);
    if (mad_answers(&request, packet) && good)
        require(mad_path(packet, &path) && be16toh(path.slid) == 1 && be16toh(path.dlid) == 2);
    for (int by = 0; by < 3; by++) {
        mad_ask_node(&request, by == 0 ? 5 : 0, by == 1 ? 9 : 0, by == 2 ? "n1" : "");
        if (mad_answers(&request, packet) && good)
            require(mad_node(packet, 0, &node) && (by != 1 || node.guid == 9));
    }
    mad_ask_nodes(&request);
    if (mad_answers(&request, packet))
        require(!mad_is_report(packet));
}

void fuzz_sa_replies(const uint8_t *data, size_t size)
{
    struct sa_packet packet;
    struct sa_request receipt;
    if (!mad_parse(data, size, &packet))
        return;
    require(packet.count <= size && (packet.outcome == SA_RECORDS || !packet.count));
    read_records(&packet);
    match_requests(&packet);
    if (mad_is_report(&packet))
        mad_acknowledge(&receipt, data, size);
}

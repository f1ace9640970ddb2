/* The messages of the ibacm protocol, as pure functions over bytes. Any thread. */
#pragma once

#include "server/paths/common/hosts.h"

#include <infiniband/acm.h>

enum {
    LONGEST_ACM_REQUEST = sizeof(struct acm_msg),
    MOST_LISTED_ADDRESSES = 32,
    LONGEST_ACM_REPLY = ACM_MSG_HDR_LENGTH + sizeof(struct acm_ep_config_data) +
                        MOST_LISTED_ADDRESSES * ACM_MAX_ADDRESS,
};

struct acm_address {
    uint16_t type;           /* ACM_EP_INFO_NAME, _ADDRESS_IP or _ADDRESS_IP6; 0 if absent */
    char text[ADDRESS_SIZE]; /* normalised */
};

struct acm_request {
    struct acm_hdr header;
    uint8_t status; /* other than success if the request cannot be served */
    struct acm_address source, destination;
    struct ibv_path_record path; /* zeroed if absent */
    bool ask_sa, no_delay;
};

struct acm_reply {
    size_t size;
    uint8_t bytes[LONGEST_ACM_REPLY];
};

struct acm_endpoint_info {
    uint64_t node_guid;
    int port, unit_ports;
    uint16_t pkey;
    size_t address_count;
    const char *addresses[MOST_LISTED_ADDRESSES];
};

enum acm_framing {
    ACM_INCOMPLETE,
    ACM_COMPLETE,
    ACM_GARBAGE, /* where the next message starts cannot be known */
};

/* Reads the first message of a stream. When it is complete, *length is the bytes that it took. */
enum acm_framing acm_parse(const uint8_t *bytes, size_t size, struct acm_request *request,
                           size_t *length);
/* The type that an address in text has. */
uint16_t acm_address_type(const char *text);

void acm_reply_status(struct acm_reply *reply, const struct acm_request *request, uint8_t status);
/* With the source address that was chosen, unless that is NULL. */
void acm_reply_path(struct acm_reply *reply, const struct acm_request *request,
                    const struct ibv_path_record *path, const char *source);
void acm_reply_counters(struct acm_reply *reply, const struct acm_request *request,
                        const uint64_t counters[ACM_MAX_COUNTER]);
void acm_reply_endpoint(struct acm_reply *reply, const struct acm_request *request,
                        const struct acm_endpoint_info *endpoint);

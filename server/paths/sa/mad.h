/*
 * The subnet administrator's packets (management datagrams), as pure functions over bytes.
 * Any thread.
 *
 * All but virtual fabrics and links use InfiniBand's format, which Omni-Path's SA also takes.
 */
#pragma once

#include "server/paths/common/destination.h"

#include <infiniband/sa.h>

enum {
    MAD_SIZE = 256,
    TRAP_PORT_IN_SERVICE = 64,
    TRAP_PORT_OUT_OF_SERVICE = 65,
};

enum node_type {
    NODE_ADAPTER = 1,
    NODE_SWITCH,
    NODE_ROUTER,
};

/* One port of a node. */
struct node_record {
    uint64_t guid, node_guid;
    uint16_t lid;
    uint8_t type, port_number;
    char description[DESCRIPTION_SIZE];
};

struct fabric_record {
    uint16_t index, pkey;
    int sl; /* -1 if unknown */
    char name[DESCRIPTION_SIZE];
};

/* The other end of a cable. */
struct link_record {
    uint16_t lid;
    uint8_t port_number;
};

struct sa_request {
    uint8_t bytes[MAD_SIZE];
};

enum sa_outcome {
    SA_RECORDS, /* perhaps none */
    SA_CUT_SHORT,
    SA_TOO_MANY,
    SA_BUSY,
    SA_INVALID, /* as some say of a port or a key that they do not know */
    SA_REFUSED,
};

/* Points into the bytes that it was parsed from. */
struct sa_packet {
    uint32_t tid; /* the low half: the kernel owns the other */
    uint8_t version, method;
    uint16_t attribute, status;
    enum sa_outcome outcome;
    const uint8_t *records;
    size_t count, stride;
};

void mad_ask_nodes(struct sa_request *request);
/* By the one of the three that is not 0 or "". */
void mad_ask_node(struct sa_request *request, uint16_t lid, uint64_t guid, const char *description);
void mad_ask_switch(struct sa_request *request, uint16_t lid);
/* The cable of a port. Omni-Path's SA answers only in its own format. */
void mad_ask_link(struct sa_request *request, uint16_t lid, int port_number, bool omni_path);
/* One reversible path. A service id or pkey of 0 is left to the SA. */
void mad_ask_path(struct sa_request *request, uint16_t slid, uint16_t dlid, uint64_t service_id,
                  uint16_t pkey);
/* The virtual fabrics that a service id matches; all of them for 0. */
void mad_ask_fabrics(struct sa_request *request, uint64_t service_id);
void mad_subscribe(struct sa_request *request, uint16_t trap, bool subscribe);
void mad_set_tid(struct sa_request *request, uint32_t tid);
bool mad_asks_table(const struct sa_request *request);

/* Takes a reply or a report of a known kind, if it is long enough for what it claims. */
bool mad_parse(const uint8_t *bytes, size_t size, struct sa_packet *packet);
bool mad_is_report(const struct sa_packet *packet);
/* Whether the packet is of the request's kind and, after a Get, holds a sound and fitting record.
 */
bool mad_answers(const struct sa_request *request, const struct sa_packet *packet);

/* Each reads a record, and returns false if there is none at `index` or it cannot be true. */
bool mad_node(const struct sa_packet *packet, size_t index, struct node_record *node);
/* The highest LID that a switch forwards. */
bool mad_top_lid(const struct sa_packet *packet, uint16_t *top);
bool mad_link(const struct sa_packet *packet, struct link_record *link);
bool mad_fabric(const struct sa_packet *packet, size_t index, struct fabric_record *fabric);
bool mad_path(const struct sa_packet *packet, struct ibv_path_record *path);
/* Of a report that a port has come or gone. */
bool mad_notice(const struct sa_packet *packet, uint16_t *trap, struct gid *gid);
/* The receipt for a report, without which the SA sends it again. */
void mad_acknowledge(struct sa_request *receipt, const uint8_t *report, size_t size);

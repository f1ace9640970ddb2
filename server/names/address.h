/* Fabric addresses in libfabric's forms. Pure functions; any thread. */
#pragma once

#include "base/status.h"

#include <stdint.h>

enum {
    ADDRESS_SIZE = 96
};

enum endpoint_type {
    ENDPOINT_REGULAR,
    ENDPOINT_SCALABLE,
    ENDPOINT_SOURCE
};

/* The psm2 provider's endpoint name: an epid, and a word whose low byte is the type. */
struct psm_address {
    uint64_t epid, rest;
};

/* Clears what is not part of an endpoint's identity. False if it is not an endpoint's address. */
bool psm_address_clean(struct psm_address *address);
/* Takes "fi_addr_psmx2://HEX:HEX", or an epid alone as "0xHEX". */
bool psm_address_parse(const char *text, struct psm_address *address);
void psm_address_format(struct psm_address address, char text[ADDRESS_SIZE]);
/* The process of a shared-memory endpoint; 0 for any other. */
int psm_address_pid(struct psm_address address);
/* What libfabric makes of "host:unit:port" and a service. Unit -1 and port 0 mean any. */
struct psm_address psm_address_source(int unit, unsigned port, uint32_t service);

/* Checks what a user typed, and gives the one spelling under which it is stored. */
bool address_normalize(const char *text, char normal[ADDRESS_SIZE], struct error *err);
/* {type, epid, lid, context, subcontext, shm_only, pid, scalable_id}; null unless it is PSM2's. */
json_t *address_decode(const char *text);

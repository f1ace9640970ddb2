/*
 * The two files that give ports names and IP addresses, in ibacm's formats: `acm_hosts_file` for
 * any port and `acm_address_file` for this node's. For the loop's thread, unless said otherwise.
 */
#pragma once

#include "base/settings.h"
#include "server/paths/common/gid.h"

enum {
    ADDRESS_SIZE = 65
};

/* A line of the address file. */
struct own_address {
    const char *address, *unit;
    int port;
    unsigned pkey; /* 0 for "default" */
};

/* Reads both, before the loop runs any of this. */
bool hosts_start(const struct settings *settings, struct error *err);
void hosts_stop(void);
/*
 * For a thread that may block: reads the files that have changed, for hosts_adopt. A file that has
 * gone bad is logged, and its last good content stays.
 */
json_t *hosts_reread(void);
void hosts_adopt(json_t *changed);

/* One spelling for each address: names in lower case, IP addresses as inet_ntop writes them. */
void address_normalise(const char *text, char address[ADDRESS_SIZE]);
/* These take and give normalised addresses. */
bool hosts_find(const char *address, struct gid *gid);
/* The n-th address that the hosts file gives a port, or NULL. */
const char *hosts_address_of(uint64_t guid, size_t n);
/* False past the last. */
bool hosts_own_address(size_t index, struct own_address *own);

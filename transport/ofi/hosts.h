/* Choosing a lane's local IP address by `ofi_address`. For the progress thread. */
#pragma once

#include "base/net.h"

/* The caller fills in the first two members, and zeroes the rest. */
struct host_choice {
    const char *wanted;    /* ofi_address; "" allows any */
    const char *preferred; /* the address that the peer's gateway talks to */
    char host[HOST_SIZE];  /* the best so far, or "" */
    int rank;
};

/* The preferred address is best, then IPv4, then IPv6. `address` may be NULL, or not IP. */
void host_consider(struct host_choice *choice, const struct sockaddr *address);
/* The same among all of this host's addresses. A plain address or a host name stands for itself. */
bool host_find(const char *wanted, const char *preferred, char host[HOST_SIZE], struct error *err);

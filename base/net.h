/* IP addresses. Any thread; resolving a name may block. */
#pragma once

#include "base/status.h"

#include <netinet/in.h>
#include <sys/socket.h>

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

enum {
    HOST_SIZE = 64
};

/* Resolves "host:port" or "[v6 address]:port". */
bool address_parse(const char *text, union address *address, struct error *err);
socklen_t address_size(const union address *address);
unsigned address_port(const union address *address);
/* The numeric host, without brackets; an IPv4-mapped address as IPv4. */
void address_host(const union address *address, char host[HOST_SIZE]);
bool address_is_loopback(const union address *address);

struct subnet {
    int family;
    unsigned bits;
    unsigned char bytes[sizeof(struct in6_addr)];
};

/* Reads "10.1.0.0/16" or "fd00::/64". */
bool subnet_parse(const char *text, struct subnet *subnet, struct error *err);
/* `host` is numeric. */
bool subnet_holds(const struct subnet *subnet, const char *host);

/* A non-blocking TCP listener that can bind again at once after a restart; -1 on failure. */
int address_listen(const union address *address, struct error *err);

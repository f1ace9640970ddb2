#include "base/net.h"

#include "base/file.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <string.h>

bool address_parse(const char *text, union address *address, struct error *err)
{
    char copy[300];
    COPY_TEXT(copy, text);
    char *host = copy, *port = strrchr(copy, ':');
    int64_t number;
    if (!port || port == copy || !parse_int(port + 1, &number) || number < 0 || number > 65535)
        return fail(err, STATUS_INVALID, "write '%.100s' as HOST:PORT, such as 127.0.0.1:7470",
                    text);
    if (*host == '[' && port[-1] == ']') {
        host++;
        port[-1] = '\0';
    }
    *port++ = '\0';
    if (host == copy && strchr(host, ':'))
        return fail(err, STATUS_INVALID, "put an IPv6 address in brackets, such as [::1]:7470");
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    int code = getaddrinfo(host, port, &hints, &found);
    if (code)
        return fail(err, code == EAI_AGAIN ? STATUS_UNAVAILABLE : STATUS_INVALID,
                    "cannot resolve '%.100s': %s", host, gai_strerror(code));
    *address = (union address){0};
    for (struct addrinfo *at = found; at && address->any.sa_family != AF_INET; at = at->ai_next)
        if (at == found || at->ai_family == AF_INET)
            memcpy(address, at->ai_addr, at->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

socklen_t address_size(const union address *address)
{
    return address->any.sa_family == AF_INET ? sizeof address->v4 : sizeof address->v6;
}

unsigned address_port(const union address *address)
{
    return ntohs(address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port);
}

void address_host(const union address *address, char host[HOST_SIZE])
{
    *host = '\0';
    if (address->any.sa_family == AF_INET)
        inet_ntop(AF_INET, &address->v4.sin_addr, host, HOST_SIZE);
    else if (address->any.sa_family != AF_INET6)
        return;
    else if (IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr))
        inet_ntop(AF_INET, &address->v6.sin6_addr.s6_addr[12], host, HOST_SIZE);
    else
        inet_ntop(AF_INET6, &address->v6.sin6_addr, host, HOST_SIZE);
}

bool address_is_loopback(const union address *address)
{
    char host[HOST_SIZE];
    address_host(address, host);
    return text_starts(host, "127.") || !strcmp(host, "::1");
}

bool subnet_parse(const char *text, struct subnet *subnet, struct error *err)
{
    char host[HOST_SIZE];
    const char *slash = strchr(text, '/');
    int64_t bits;
    snprintf(host, sizeof host, "%.*s", (int)strcspn(text, "/"), text);
    subnet->family = strchr(host, ':') ? AF_INET6 : AF_INET;
    if (!slash || inet_pton(subnet->family, host, subnet->bytes) != 1 ||
        !parse_int(slash + 1, &bits) || bits < 0 || bits > (subnet->family == AF_INET ? 32 : 128))
        return fail(err, STATUS_INVALID, "write a subnet as ADDRESS/BITS, such as 10.1.0.0/16");
    subnet->bits = (unsigned)bits;
    return true;
}

bool subnet_holds(const struct subnet *subnet, const char *host)
{
    unsigned char bytes[sizeof subnet->bytes];
    if (inet_pton(subnet->family, host, bytes) != 1)
        return false;
    for (unsigned bit = 0; bit < subnet->bits; bit++)
        if ((bytes[bit / 8] ^ subnet->bytes[bit / 8]) & 0x80 >> bit % 8)
            return false;
    return true;
}

int address_listen(const union address *address, struct error *err)
{
    int on = 1, fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (address->any.sa_family == AF_INET6) /* "::" takes IPv4 too, whatever the host's default */
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    if (fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) &&
        !bind(fd, &address->any, address_size(address)) && !listen(fd, SOMAXCONN))
        return fd;
    close_fd(&fd);
    char host[HOST_SIZE];
    address_host(address, host);
    fail_errno(err, "cannot listen on %s port %u", host, address_port(address));
    return -1;
}

/* An endpoint's address as text: "host:port" where the provider speaks IP, else its bytes in hex.
 */
#include "base/net.h"
#include "base/text.h"
#include "transport/ofi/endpoint.h"

#include <rdma/fi_cm.h>
#include <stdlib.h>
#include <string.h>

union name {
    union address ip;
    uint8_t bytes[TRANSPORT_ADDRESS_SIZE / 2 - 2];
};

static bool is_ip(const struct ofi_endpoint *self)
{
    return self->info->addr_format == FI_SOCKADDR_IN || self->info->addr_format == FI_SOCKADDR_IN6;
}

bool address_publish(struct ofi_endpoint *self, struct error *err)
{
    union name name;
    size_t size = sizeof name.bytes;
    char *text = self->endpoint.address, host[HOST_SIZE];
    if (!ofi_succeeded(fi_getname(&self->ep->fid, &name, &size), "fi_getname", err))
        return false;
    if (is_ip(self)) {
        address_host(&name.ip, host);
        snprintf(text, TRANSPORT_ADDRESS_SIZE, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host,
                 address_port(&name.ip));
        return true;
    }
    text += sprintf(text, "0x");
    for (size_t i = 0; i < size; i++)
        text += sprintf(text, "%02x", name.bytes[i]);
    return true;
}

static bool parse_ip(const struct ofi_endpoint *self, const char *text, union name *name)
{
    struct error ignored;
    int family = self->info->addr_format == FI_SOCKADDR_IN ? AF_INET : AF_INET6;
    const char *digits = family == AF_INET ? "0123456789.:" : "0123456789abcdef:[]";
    return !text[strspn(text, digits)] && address_parse(text, &name->ip, &ignored) &&
           name->ip.any.sa_family == family;
}

static bool parse_bytes(const char *text, union name *name)
{
    if (!text_starts(text, "0x"))
        return false;
    text += 2;
    size_t digits = strspn(text, "0123456789abcdef");
    if (text[digits] || !digits || digits % 2 || digits / 2 >= sizeof name->bytes)
        return false;
    for (size_t i = 0; i < digits / 2; i++)
        name->bytes[i] = (uint8_t)strtoul((char[]){text[2 * i], text[2 * i + 1], 0}, NULL, 16);
    return true;
}

bool address_insert(struct ofi_endpoint *self, const char *text, struct error *err)
{
    union name name;
    memset(&name, 0, sizeof name);
    bool valid = is_ip(self) ? parse_ip(self, text, &name) : parse_bytes(text, &name);
    if (valid && strcmp(text, self->endpoint.address) &&
        fi_av_insert(self->av, &name, 1, &self->peer, 0, NULL) == 1)
        return true;
    return fail(err, STATUS_INVALID, "'%.64s' is not the address of a peer of %s", text,
                self->endpoint.address);
}

#include "server/names/address.h"

#include "base/text.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define PSM_SCHEME "fi_addr_psmx2://"

enum {
    SOURCE_EPID = 0xffff
};

static unsigned bits(uint64_t word, unsigned first, unsigned count)
{
    return (unsigned)(word >> first & ((UINT64_C(1) << count) - 1));
}

bool psm_address_clean(struct psm_address *address)
{
    unsigned type = bits(address->rest, 0, 8);
    address->rest = type == ENDPOINT_SCALABLE ? bits(address->rest, 0, 16) : type;
    return address->epid && type <= ENDPOINT_SCALABLE;
}

static bool skip(const char **text, const char *prefix)
{
    bool found = !strncasecmp(*text, prefix, strlen(prefix));
    *text += found ? strlen(prefix) : 0;
    return found;
}

static bool take_hex(const char **text, uint64_t *value)
{
    skip(text, "0x");
    size_t digits = strspn(*text, "0123456789abcdefABCDEF");
    *value = strtoull(*text, NULL, 16);
    *text += digits;
    return digits >= 1 && digits <= 16;
}

bool psm_address_parse(const char *text, struct psm_address *address)
{
    *address = (struct psm_address){0};
    if (skip(&text, PSM_SCHEME))
        return take_hex(&text, &address->epid) && skip(&text, ":") &&
               take_hex(&text, &address->rest) && !*text;
    return !strncasecmp(text, "0x", 2) && take_hex(&text, &address->epid) && !*text;
}

void psm_address_format(struct psm_address address, char text[ADDRESS_SIZE])
{
    snprintf(text, ADDRESS_SIZE, PSM_SCHEME "%" PRIx64 ":%" PRIx64, address.epid, address.rest);
}

static bool is_shm_only(uint64_t epid)
{
    return bits(epid, 0, 3) == 2 && bits(epid, 3, 1);
}

int psm_address_pid(struct psm_address address)
{
    return is_shm_only(address.epid) ? (int)bits(address.epid, 32, 31) : 0;
}

struct psm_address psm_address_source(int unit, unsigned port, uint32_t service)
{
    return (struct psm_address){SOURCE_EPID, ENDPOINT_SOURCE | (uint64_t)(uint8_t)unit << 8 |
                                                 (uint64_t)port << 16 | (uint64_t)service << 32};
}

/* The addresses of libfabric's socket providers, which the ofi transport has too. */
static bool normalize_socket(const char *text, char normal[ADDRESS_SIZE])
{
    bool v6 = skip(&text, "fi_sockaddr_in6://[");
    if (!v6 && !skip(&text, "fi_sockaddr_in://"))
        return false;
    char host[INET6_ADDRSTRLEN];
    size_t length = strcspn(text, v6 ? "]" : ":");
    snprintf(host, sizeof host, "%.*s", (int)length, text);
    text += length;
    struct in6_addr binary;
    uint64_t port;
    int family = v6 ? AF_INET6 : AF_INET;
    if (length >= sizeof host || !skip(&text, v6 ? "]:" : ":") || !parse_u64(text, &port) ||
        !port || port > UINT16_MAX || inet_pton(family, host, &binary) != 1)
        return false;
    inet_ntop(family, &binary, host, sizeof host);
    snprintf(normal, ADDRESS_SIZE, v6 ? "fi_sockaddr_in6://[%s]:%u" : "fi_sockaddr_in://%s:%u",
             host, (unsigned)port);
    return true;
}

bool address_normalize(const char *text, char normal[ADDRESS_SIZE], struct error *err)
{
    char copy[2 * ADDRESS_SIZE];
    bool fits = (size_t)COPY_TEXT(copy, text) < sizeof copy;
    text = text_trim(copy);
    struct psm_address address;
    if (fits && normalize_socket(text, normal))
        return true;
    if (!fits || !psm_address_parse(text, &address))
        return fail(err, STATUS_INVALID,
                    "'%.100s' is not an address: write " PSM_SCHEME "50b02:0, an epid as 0x50b02, "
                    "or fi_sockaddr_in://10.0.0.1:4000",
                    text);
    if (psm_address_clean(&address)) {
        psm_address_format(address, normal);
        return true;
    }
    return fail(err, STATUS_INVALID, "the address '%s' %s", text,
                !address.epid ? "has epid 0, which no endpoint has"
                : address.rest == ENDPOINT_SOURCE
                    ? "is a source address: it picks a unit, and nobody can connect to it"
                    : "has an unknown type: its last byte is 0 (regular) or 1 (scalable)");
}

static json_t *number_if(bool known, unsigned number)
{
    return known ? json_integer(number) : json_null();
}

json_t *address_decode(const char *text)
{
    struct psm_address address;
    if (!psm_address_parse(text, &address))
        return json_null();
    uint64_t epid = address.epid;
    unsigned version = bits(epid, 0, 3);
    bool known = version == 1 || version == 2, shm = is_shm_only(epid), routed = known && !shm;
    bool scalable = bits(address.rest, 0, 8) == ENDPOINT_SCALABLE;
    return json_pack(
        "{ss so so so so so so so}", "type", scalable ? "scalable" : "regular", "epid",
        json_hex(epid), "lid", number_if(routed, bits(epid, 16, version == 1 ? 16 : 24)), "context",
        number_if(routed, bits(epid, 8, 8)), "subcontext", number_if(routed, bits(epid, 5, 3)),
        "shm_only", known ? json_boolean(shm) : json_null(), "pid",
        number_if(shm, (unsigned)psm_address_pid(address)), "scalable_id",
        number_if(scalable, bits(address.rest, 8, 8)));
}

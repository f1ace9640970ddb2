#include "transport/ofi/hosts.h"

#include "base/text.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <string.h>

static bool host_of(const struct sockaddr *address, char host[HOST_SIZE])
{
    *host = '\0';
    if (address)
        address_host((const union address *)address, host);
    return *host;
}

static bool is_on_interface(const char *host, const char *interface)
{
    struct ifaddrs *all;
    char other[HOST_SIZE];
    bool found = false;
    if (getifaddrs(&all) != 0)
        return false;
    for (const struct ifaddrs *at = all; at && !found; at = at->ifa_next)
        found = !strcmp(at->ifa_name, interface) && host_of(at->ifa_addr, other) &&
                !strcmp(other, host);
    freeifaddrs(all);
    return found;
}

static bool is_named(const char *host, const char *name)
{
    struct error ignored;
    union address address;
    char text[300], other[HOST_SIZE];
    snprintf(text, sizeof text, strchr(name, ':') ? "[%s]:0" : "%s:0", name);
    return address_parse(text, &address, &ignored) && host_of(&address.any, other) &&
           !strcmp(other, host);
}

static bool is_wanted(const char *host, const char *wanted)
{
    struct error ignored;
    struct subnet subnet;
    if (!*wanted)
        return true;
    if (strchr(wanted, '/'))
        return subnet_parse(wanted, &subnet, &ignored) && subnet_holds(&subnet, host);
    return if_nametoindex(wanted) ? is_on_interface(host, wanted) : is_named(host, wanted);
}

void host_consider(struct host_choice *choice, const struct sockaddr *address)
{
    char host[HOST_SIZE];
    /* A link-local address means nothing to the peer without the name of an interface. */
    if (!host_of(address, host) || text_starts(host, "fe80:") || !is_wanted(host, choice->wanted))
        return;
    int rank = !strcmp(host, choice->preferred) ? 3 : address->sa_family == AF_INET ? 2 : 1;
    if (rank > choice->rank) {
        choice->rank = rank;
        COPY_TEXT(choice->host, host);
    }
}

bool host_find(const char *wanted, const char *preferred, char host[HOST_SIZE], struct error *err)
{
    struct host_choice choice = {.wanted = wanted, .preferred = preferred};
    struct ifaddrs *all;
    if (!strchr(wanted, '/') && !if_nametoindex(wanted)) {
        snprintf(host, HOST_SIZE, "%s", wanted);
        return true;
    }
    if (getifaddrs(&all) != 0)
        return fail_errno(err, "cannot list this host's addresses");
    for (const struct ifaddrs *at = all; at; at = at->ifa_next)
        host_consider(&choice, at->ifa_addr);
    freeifaddrs(all);
    snprintf(host, HOST_SIZE, "%s", choice.host);
    return *host || fail(err, STATUS_NO_TRANSPORT,
                         "ofi_address is %.64s, and this host has no address there", wanted);
}

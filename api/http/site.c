#include "api/http/site.h"

#include "api/http/tls.h"
#include "base/text.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

enum {
    HOST_TEXT_SIZE = 256
};

/* The host of "host:port" or "[address]:port", without the dot that may end a full name. */
static void copy_host(const char *authority, char host[HOST_TEXT_SIZE])
{
    bool bracketed = *authority == '[';
    size_t length = strcspn(authority + bracketed, bracketed ? "]" : ":");
    if (length && authority[bracketed + length - 1] == '.')
        length--;
    if (length >= HOST_TEXT_SIZE)
        length = 0;
    memcpy(host, authority + bracketed, length);
    host[length] = '\0';
}

void site_describe(struct site *site, const struct settings *settings)
{
    char machine[HOST_NAME_MAX + 1] = "", listener[HOST_TEXT_SIZE];
    gethostname(machine, sizeof machine - 1);
    copy_host(settings->listen, listener);
    snprintf(site->own, sizeof site->own, "localhost,%s,%s,%s,%.*s", listener, settings->node_name,
             machine, (int)strcspn(machine, "."), machine);
    COPY_TEXT(site->allowed, settings->allowed_hosts);
}

static bool is_listed(const char *list, const char *host)
{
    size_t host_length = strlen(host);
    while (*(list += strspn(list, ", "))) {
        size_t length = strcspn(list, ", ");
        bool domain = text_starts(list, "*.");
        if (domain ? host_length >= length &&
                         !strncasecmp(list + 1, host + host_length - (length - 1), length - 1)
                   : host_length == length && !strncasecmp(list, host, length))
            return true;
        list += length;
    }
    return false;
}

static bool host_is_ours(const struct site *site, const char *authority)
{
    char host[HOST_TEXT_SIZE];
    struct in6_addr address;
    copy_host(authority, host);
    return is_listed(site->own, host) || inet_pton(AF_INET, host, &address) == 1 ||
           inet_pton(AF_INET6, host, &address) == 1 || is_listed(site->allowed, host) ||
           tls_covers(host);
}

static bool origin_is_ours(const struct site *site, const char *origin, const char *authority)
{
    const char *separator = strstr(origin, "://");
    if (!separator)
        return false;
    char host[HOST_TEXT_SIZE];
    copy_host(separator + 3, host);
    return (authority && !strcasecmp(separator + 3, authority)) || is_listed(site->allowed, host);
}

bool site_check(const struct site *site, const char *host, const char *origin,
                bool serves_strangers, struct error *err)
{
    if (host && (serves_strangers || *site->allowed) && !host_is_ours(site, host))
        return fail(err, STATUS_FOREIGN_HOST,
                    "'%.100s' is not a name of this gateway: use its address, or add the name to "
                    "allowed_hosts",
                    host);
    return !origin || origin_is_ours(site, origin, host) ||
           fail(err, STATUS_FOREIGN_ORIGIN,
                "a page from %.100s may not call this gateway: if that is its proxy, add the name "
                "to allowed_hosts",
                origin);
}

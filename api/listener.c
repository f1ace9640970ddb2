/* The listening socket. */
#include "api/exchange.h"
#include "base/file.h"
#include "base/net.h"

#include <limits.h>
#include <string.h>

bool listener_open(const struct settings *settings, struct listener *listener, struct error *err)
{
    union address address;
    if (!address_parse(settings->listen, &address, err))
        return fail_within(err, "listen");
    listener->fd = address_listen(&address, err);
    if (listener->fd < 0)
        return fail_within(err, "listen");
    listener->loopback = address_is_loopback(&address);

    char host[HOST_SIZE], path[PATH_MAX];
    getsockname(listener->fd, &address.any, &(socklen_t){sizeof address}); /* the port may be 0 */
    address_host(&address, host);
    if (!strcmp(host, "0.0.0.0") || !strcmp(host, "::"))
        COPY_TEXT(host, "127.0.0.1");
    snprintf(listener->url, sizeof listener->url,
             strchr(host, ':') ? "http://[%s]:%u" : "http://%s:%u", host, address_port(&address));
    snprintf(path, sizeof path, "%s/url", settings->state_dir);
    return file_replace(path, listener->url, 0644, err);
}

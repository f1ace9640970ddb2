#include "server/names/client.h"

#include "base/clock.h"
#include "base/fields.h"
#include "base/file.h"
#include "base/net.h"
#include "base/pool.h"
#include "server/names/entry.h"
#include "server/names/service.h"
#include "server/names/wire.h"
#include "server/peers/peers.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

enum {
    THREADS = 16,
    LONGEST_TARGET = 280
};

static json_t *hosts; /* {node: "host:port"}; never changes after the start */
static struct pool *pool;

static bool await(int fd, short events, double deadline)
{
    int milliseconds = (int)((deadline - clock_now()) * 1e3);
    errno = ETIMEDOUT;
    return milliseconds > 0 && poll(&(struct pollfd){fd, events, 0}, 1, milliseconds) > 0;
}

static bool exchange(int fd, const union address *server, double deadline,
                     struct wire_message *message, struct error *err)
{
    uint8_t bytes[WIRE_LONGEST];
    size_t size = wire_format(message, bytes);
    if (fd < 0 || (connect(fd, &server->any, address_size(server)) && errno != EINPROGRESS) ||
        !await(fd, POLLOUT, deadline) || send(fd, bytes, size, MSG_NOSIGNAL) != (ssize_t)size)
        return fail(err, STATUS_PEER_UNREACHABLE, "%s", strerror(errno));
    enum wire_outcome outcome = WIRE_SHORT;
    for (size = 0; outcome == WIRE_SHORT; outcome = wire_parse(bytes, size, message)) {
        ssize_t count =
            await(fd, POLLIN, deadline) ? recv(fd, bytes + size, sizeof bytes - size, 0) : -1;
        if (count <= 0)
            return fail(err, STATUS_PEER_UNREACHABLE, "%s",
                        count ? strerror(errno) : "it closed the connection");
        size += (size_t)count;
    }
    return (outcome == WIRE_COMPLETE && message->operation == WIRE_REPLY) ||
           fail(err, STATUS_BAD_REPLY, "its reply is not that of libfabric's psm2 provider");
}

static json_t *record_of(const char *node, const struct wire_message *reply)
{
    char name[KEY_SIZE], address[ADDRESS_SIZE];
    snprintf(name, sizeof name, LIBFABRIC_PREFIX "%s/%d", node, reply->service);
    psm_address_format(reply->address, address);
    json_t *record = name_record_new(name, address, reply->service, node, ORIGIN_LIBFABRIC, NULL);
    json_object_set_new(record, "registered_at", json_null());
    return record;
}

static void query(json_t *args, struct callback callback)
{
    const char *node = text_at(args, "node"), *target = text_at(hosts, node);
    struct wire_message message = {WIRE_QUERY, .service = (int32_t)int_at(args, "service")};
    union address server;
    struct error err;
    bool ok = address_parse(target, &server, &err);
    if (ok) {
        int fd = socket(server.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
        ok = exchange(fd, &server, number_at(args, "deadline"), &message, &err);
        close_fd(&fd);
    } else {
        err.code = STATUS_PEER_UNREACHABLE;
    }
    if (ok)
        callback_ok(callback, json_pack("{so}", "record",
                                        message.miss ? json_null() : record_of(node, &message)));
    else
        callback_fail(callback, err.code, "cannot ask the name server of %s at %s: %s", node,
                      target, err.detail);
}

bool name_host_known(const char *node)
{
    return json_object_get(hosts, node);
}

void name_host_find(const char *node, const char *key, struct callback callback)
{
    if (key_kind(key) != KEY_SERVICE) {
        callback_fail(callback, STATUS_INVALID, "%s runs no gateway: ask for a 'service' there",
                      node);
        return;
    }
    pool_call(pool, query,
              json_pack("{ss sI sf}", "node", node, "service",
                        (json_int_t)strtol(key + 1, NULL, 10), "deadline",
                        clock_now() + ASK_TIMEOUT),
              callback);
}

static bool add_host(const char *node, const char *target, unsigned port, struct error *err)
{
    struct error unknown;
    if (peers_check(node, &unknown) || name_host_known(node))
        return fail(err, STATUS_INVALID, "%s is a gateway, or is named twice", node);
    const char *colon = strrchr(target, ':');
    bool has_port = colon && !strchr(colon, ']');
    uint64_t given;
    if (!*target || colon == target || strlen(target) > LONGEST_TARGET ||
        (has_port && (!parse_u64(colon + 1, &given) || !given || given > UINT16_MAX)))
        return fail(err, STATUS_INVALID, "write NAME, NAME=HOST or NAME=HOST:PORT");
    return !json_object_set_new(
               hosts, node, has_port ? json_string(target) : json_sprintf("%s:%u", target, port)) ||
           fail(err, STATUS_INVALID, "the host is not valid text");
}

static bool add_item(const char *item, unsigned port, struct error *err)
{
    char *copy = strdup(item), *target = copy;
    if (!copy)
        return fail_memory(err);
    struct strings nodes = {0};
    bool ok = hostlist_expand(text_trim(strsep(&target, "=")), &nodes, err) &&
              (!target || nodes.count == 1 ||
               fail(err, STATUS_INVALID, "only a single name can be given a host"));
    for (size_t i = 0; ok && i < nodes.count; i++)
        ok = add_host(nodes.items[i], target ? text_trim(target) : nodes.items[i], port, err);
    strings_free(&nodes);
    free(copy);
    return ok || fail_within(err, "name_hosts: '%.100s'", item);
}

bool name_hosts_start(const struct settings *settings, struct error *err)
{
    hosts = json_object();
    for (size_t i = 0; i < settings->name_hosts.count; i++)
        if (!add_item(settings->name_hosts.items[i], wire_port(settings->uuid), err))
            return false;
    pool = pool_start("name-hosts", THREADS, err);
    return pool;
}

void name_hosts_stop(void)
{
    pool_stop(pool);
    json_decref(hosts);
}

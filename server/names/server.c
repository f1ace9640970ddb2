#include "server/names/server.h"

#include "base/audit.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/net.h"
#include "server/names/changes.h"
#include "server/names/registry.h"
#include "server/names/service.h"
#include "server/names/wire.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>
#include <utlist.h>

enum {
    MOST_SLOW_CLIENTS = 256,
    CLIENT_SECONDS = 5
};
#define BIND_INTERVAL 1.0
#define ACCEPT_PAUSE 0.1

struct client {
    struct watch watch;
    union address from;
    size_t size;
    uint8_t bytes[WIRE_LONGEST];
    struct timer deadline;
    struct client *prev, *next;
};

static struct listener {
    union address address;
    struct watch watch;
    struct timer timer;
    struct error fault; /* under `lock` */
} listeners[2];
static size_t listener_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct client *slow_clients; /* oldest first */
static size_t slow_count;

/* ---- Clients ---- */

static bool is_from_this_host(const struct client *client)
{
    union address local = {0};
    char ours[HOST_SIZE], theirs[HOST_SIZE];
    getsockname(client->watch.fd, &local.any, &(socklen_t){sizeof local});
    address_host(&local, ours);
    address_host(&client->from, theirs);
    if (address_is_loopback(&client->from) || !strcmp(ours, theirs))
        return true;
    log_warn("names", "%s tried to change an entry: only programs on this host may", theirs);
    return false;
}

static void reply_to_query(int fd, int32_t service)
{
    char key[KEY_SIZE];
    key_of_service(service, key);
    const struct entry *entry = registry_find_psm(key);
    struct wire_message reply = {WIRE_REPLY, .miss = !entry};
    if (entry) {
        reply.service = entry->service;
        reply.address = entry->psm;
    }
    uint8_t bytes[WIRE_LONGEST];
    name_counters.wire_queries++;
    /* With MSG_MORE the reply and the close that follows share one segment. */
    send(fd, bytes, wire_format(&reply, bytes), MSG_NOSIGNAL | MSG_MORE);
    shutdown(fd, SHUT_WR);
}

static void audit_change(const struct client *client, const struct wire_message *message)
{
    char host[HOST_SIZE], address[ADDRESS_SIZE];
    address_host(&client->from, host);
    psm_address_format(message->address, address);
    audit_record("name_server", json_pack("{ss ss si ss}", "client", host, "method",
                                          message->operation == WIRE_ADD ? "ADD" : "DELETE",
                                          "service", message->service, "address", address));
}

static bool obey(const struct client *client, const struct wire_message *message)
{
    if (message->operation == WIRE_QUERY) {
        reply_to_query(client->watch.fd, message->service);
        return true;
    }
    if (message->operation == WIRE_REPLY || !message->service || !is_from_this_host(client))
        return false;
    bool adds = message->operation == WIRE_ADD;
    *(adds ? &name_counters.wire_adds : &name_counters.wire_deletes) += 1;
    bool changed = adds ? changes_wire_add(message->service, message->address)
                        : changes_wire_delete(message->service, message->address);
    if (changed)
        audit_change(client, message);
    return changed || !adds;
}

/* Returns false while the command is not whole. */
static bool serve(struct client *client)
{
    ssize_t count =
        recv(client->watch.fd, client->bytes + client->size, WIRE_LONGEST - client->size, 0);
    if (count < 0 && errno == EAGAIN)
        return false;
    client->size += count > 0 ? (size_t)count : 0;
    struct wire_message message;
    enum wire_outcome outcome = wire_parse(client->bytes, client->size, &message);
    if (outcome == WIRE_SHORT && count > 0)
        return false;
    if (outcome != WIRE_COMPLETE || !obey(client, &message))
        name_counters.wire_refused++;
    return true;
}

static void end_slow_client(struct client *client)
{
    watch_cancel(names_loop, &client->watch);
    timer_cancel(names_loop, &client->deadline);
    close(client->watch.fd);
    DL_DELETE(slow_clients, client);
    slow_count--;
    free(client);
}

static void give_up_on(void *client)
{
    name_counters.wire_refused++;
    end_slow_client(client);
}

static void on_readable(void *client)
{
    if (serve(client))
        end_slow_client(client);
}

/* The oldest is closed, so that clients who never finish cannot keep a new one out. */
static bool keep_waiting(const struct client *started)
{
    if (slow_count == MOST_SLOW_CLIENTS)
        give_up_on(slow_clients);
    struct client *client = malloc(sizeof *client);
    if (!client)
        return false;
    struct error err;
    *client = *started;
    client->watch.arg = client;
    if (!watch_set(names_loop, &client->watch, EPOLLIN, &err)) {
        free(client);
        return false;
    }
    DL_APPEND(slow_clients, client);
    slow_count++;
    timer_set(names_loop, &client->deadline, CLIENT_SECONDS, give_up_on, client);
    return true;
}

/* ---- Listeners ---- */

static void listen_again(void *arg);

static void on_connection(void *arg)
{
    struct listener *listener = arg;
    struct client client = {.watch.ready = on_readable};
    client.watch.fd = accept4(listener->watch.fd, &client.from.any,
                              &(socklen_t){sizeof client.from}, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (client.watch.fd >= 0) {
        if (serve(&client) || !keep_waiting(&client))
            close(client.watch.fd);
    } else if (errno != EAGAIN && errno != ECONNABORTED) {
        log_warn("names", "the name server cannot accept a connection: %s", strerror(errno));
        watch_cancel(names_loop, &listener->watch);
        timer_set(names_loop, &listener->timer, ACCEPT_PAUSE, listen_again, listener);
    }
}

static bool open_listener(struct listener *listener, struct error *err)
{
    if (listener->watch.fd < 0)
        listener->watch.fd = address_listen(&listener->address, err);
    if (listener->watch.fd < 0) {
        err->code = errno == EADDRINUSE ? STATUS_CONFLICT : err->code;
        return false;
    }
    /* A connection is then handed over with its command, and a silent one stays in the kernel. */
    setsockopt(listener->watch.fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &(int){1}, sizeof(int));
    return watch_set(names_loop, &listener->watch, EPOLLIN, err);
}

static void listen_again(void *arg)
{
    struct listener *listener = arg;
    struct error err = {0};
    bool failed_before = listener->fault.code;
    if (!open_listener(listener, &err)) {
        timer_set(names_loop, &listener->timer, BIND_INTERVAL, listen_again, listener);
        if (!failed_before)
            log_warn("names",
                     "libfabric's name server is not served here: %s. The gateway carries on, and "
                     "takes the port when it can; name_server = no ends this",
                     err.detail);
    } else if (failed_before) {
        log_trace("names", "the name server now has port %u", address_port(&listener->address));
    }
    pthread_mutex_lock(&lock);
    listener->fault = err;
    pthread_mutex_unlock(&lock);
}

static bool add_listener(const char *host, unsigned port, struct error *err)
{
    char text[HOST_SIZE + 16];
    snprintf(text, sizeof text, "[%s]:%u", host, port);
    struct listener *listener = &listeners[listener_count++];
    listener->watch = (struct watch){-1, on_connection, listener};
    return address_parse(text, &listener->address, err);
}

bool name_server_prepare(const struct settings *settings, struct error *err)
{
    union address rest;
    char host[HOST_SIZE];
    if (!settings->name_server)
        return true;
    if (!address_parse(settings->listen, &rest, err))
        return false;
    address_host(&rest, host);
    unsigned port = wire_port(settings->uuid);
    /* libfabric programs register at localhost, whatever address others reach this host by. */
    bool has_loopback =
        address_is_loopback(&rest) || !strcmp(host, "0.0.0.0") || !strcmp(host, "::");
    return add_listener(host, port, err) && (has_loopback || add_listener("127.0.0.1", port, err));
}

void name_server_start(void)
{
    for (size_t i = 0; i < listener_count; i++)
        listen_again(&listeners[i]);
}

void name_server_stop(void)
{
    while (slow_clients)
        end_slow_client(slow_clients);
    for (struct listener *at = listeners; at < listeners + listener_count; at++) {
        timer_cancel(names_loop, &at->timer);
        watch_cancel(names_loop, &at->watch);
        close_fd(&at->watch.fd);
    }
}

json_t *names_server_state(void)
{
    pthread_mutex_lock(&lock);
    struct error fault = listeners[listeners[0].fault.code ? 0 : 1].fault;
    pthread_mutex_unlock(&lock);
    const char *state = !listener_count                 ? "off"
                        : !fault.code                   ? "listening"
                        : fault.code == STATUS_CONFLICT ? "port_taken"
                                                        : "failed";
    return json_pack("{ss si so}", "state", state, "port", (int)wire_port(names_settings->uuid),
                     "error", fault.code ? error_to_json(&fault) : json_null());
}

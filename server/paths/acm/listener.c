#include "server/paths/acm/listener.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "server/paths/acm/service.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>
#include <utlist.h>

enum {
    MOST_CLIENTS = 4096
};

/* Its requests are served one after another, so replies keep their order. */
struct client {
    struct acm_exchange exchange;
    struct watch watch;
    bool busy;   /* the exchange is in use */
    bool paused; /* not watched, while a request waits for the SA */
    bool broken;
    size_t held;
    uint8_t input[LONGEST_ACM_REQUEST];
    struct client *prev, *next;
};

static struct loop *loop;
static struct sockaddr_un address;
static struct watch listener = {.fd = -1};
static struct timer accept_timer;
static struct client *clients;
static size_t client_count;

static void drop(struct client *client)
{
    watch_cancel(loop, &client->watch);
    close(client->watch.fd);
    DL_DELETE(clients, client);
    client_count--;
    free(client);
}

static void serve_held(struct client *client)
{
    while (!client->busy && !client->broken) {
        size_t length;
        enum acm_framing framing =
            acm_parse(client->input, client->held, &client->exchange.request, &length);
        counter_add(COUNTER_ACM_ERRORS, framing == ACM_GARBAGE);
        client->broken = framing == ACM_GARBAGE;
        if (framing != ACM_COMPLETE)
            break;
        client->held -= length;
        memmove(client->input, client->input + length, client->held);
        client->busy = true;
        acm_serve(&client->exchange);
    }
    if (client->busy) {
        watch_cancel(loop, &client->watch);
        client->paused = true;
    } else if (client->broken) {
        drop(client);
    }
}

/* librdmacm reads a reply with one call. A client that lets replies pile up is dropped. */
static void send_reply(struct acm_exchange *exchange, const struct acm_reply *reply)
{
    struct client *client = (struct client *)exchange;
    struct error err;
    client->busy = false;
    client->broken =
        send(client->watch.fd, reply->bytes, reply->size, MSG_NOSIGNAL) != (ssize_t)reply->size;
    if (!client->paused)
        return;
    client->paused = false;
    client->broken |= !watch_set(loop, &client->watch, EPOLLIN, &err);
    serve_held(client);
}

static void read_client(void *arg)
{
    struct client *client = arg;
    ssize_t count = recv(client->watch.fd, client->input + client->held,
                         sizeof client->input - client->held, 0);
    if (count > 0)
        client->held += (size_t)count;
    client->broken = count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
    serve_held(client);
}

static void listen_now(void)
{
    struct error err;
    if (!watch_set(loop, &listener, EPOLLIN, &err))
        log_warn("paths", "acm_socket: %s", err.detail);
}

static void listen_again(void *arg)
{
    (void)arg;
    listen_now();
}

static void accept_client(void *arg)
{
    (void)arg;
    int fd = accept4(listener.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
        if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED)
            return;
        /* Out of descriptors: the socket stays readable, so watching it would spin. */
        log_warn("paths", "acm_socket cannot take a client: %m");
        watch_cancel(loop, &listener);
        timer_set(loop, &accept_timer, 1, listen_again, NULL);
        return;
    }
    struct client *client = client_count < MOST_CLIENTS ? calloc(1, sizeof *client) : NULL;
    if (!client) {
        log_warn("paths", "acm_socket refuses a client: the limit is %d", MOST_CLIENTS);
        close(fd);
        return;
    }
    struct error err;
    client->exchange.done = send_reply;
    client->watch = (struct watch){fd, read_client, client};
    DL_APPEND(clients, client);
    client_count++;
    if (!watch_set(loop, &client->watch, EPOLLIN, &err))
        drop(client);
}

/* A socket that nobody listens on is left from a crash. Anything else there is not ours. */
static bool clear_path(struct error *err)
{
    struct stat info;
    if (lstat(address.sun_path, &info))
        return true;
    if (!S_ISSOCK(info.st_mode))
        return fail(err, STATUS_CONFLICT, "it exists and is not a socket");
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool abandoned = probe >= 0 && connect(probe, (struct sockaddr *)&address, sizeof address) &&
                     errno == ECONNREFUSED;
    close_fd(&probe);
    if (!abandoned)
        return fail(err, STATUS_CONFLICT, "it is in use: stop ibacm or the other gateway");
    return !unlink(address.sun_path) || fail_errno(err, "cannot remove the old socket");
}

/* Every user's jobs resolve through it, as through ibacm's; its folder can narrow that. */
static bool open_socket(const char *path, struct error *err)
{
    address.sun_family = AF_UNIX;
    if (strlen(path) >= sizeof address.sun_path)
        return fail(err, STATUS_INVALID, "a socket's path has at most %zu bytes",
                    sizeof address.sun_path - 1);
    COPY_TEXT(address.sun_path, path);
    if (!clear_path(err))
        return false;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address)) {
        close_fd(&fd);
        return fail_errno(err, "cannot bind it");
    }
    listener = (struct watch){fd, accept_client, NULL};
    return (!chmod(path, 0666) && !listen(fd, SOMAXCONN)) || fail_errno(err, "cannot listen on it");
}

bool acm_start(struct loop *owner, const struct settings *settings, struct error *err)
{
    loop = owner;
    if (!*settings->acm_socket)
        return true;
    if (!open_socket(settings->acm_socket, err))
        return fail_within(err, "acm_socket %.200s", settings->acm_socket);
    loop_run(loop, listen_now);
    return true;
}

static void close_all(void)
{
    struct client *client, *next;
    DL_FOREACH_SAFE(clients, client, next) {
        drop(client);
    }
    timer_cancel(loop, &accept_timer);
    watch_cancel(loop, &listener);
    unlink(address.sun_path);
    close_fd(&listener.fd);
}

void acm_stop(void)
{
    if (listener.fd >= 0)
        loop_run(loop, close_all);
}

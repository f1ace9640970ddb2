#include "api/http/daemons.h"

#include "api/http/connections.h"
#include "api/http/exchange.h"
#include "api/http/handshakes.h"
#include "api/http/tls.h"
#include "base/file.h"
#include "base/loop.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    /* libmicrohttpd clears this much for each request: 128 KiB cost an eighth of a look-up. */
    CONNECTION_MEMORY = 32 << 10,
    ROUNDS = 16 /* of the daemon, before the loop's messages get a turn */
};

/* Those of the network listener, then that of the Unix socket. */
static struct daemon {
    struct loop *loop;
    struct MHD_Daemon *handle;
    struct watch watch, bell;
    double handshake_timeout; /* 0 without TLS */
    struct timer timer;
} * daemons;
static size_t count, network_count;

static struct daemon *own_daemon(void)
{
    struct daemon *daemon = daemons;
    while (!loop_is_current(daemon->loop))
        daemon++;
    return daemon;
}

static void run(void *arg)
{
    struct daemon *daemon = arg;
    MHD_UNSIGNED_LONG_LONG milliseconds = 0;
    for (int round = 0; round < ROUNDS && !milliseconds; round++) {
        MHD_run(daemon->handle);
        handshakes_park();
        if (MHD_get_timeout(daemon->handle, &milliseconds) != MHD_YES)
            return;
    }
    timer_set(daemon->loop, &daemon->timer, (double)milliseconds / 1e3, run, daemon);
}

static void on_bell(void *arg)
{
    eventfd_t rings;
    eventfd_read(((struct daemon *)arg)->bell.fd, &rings);
    run(arg);
}

void daemons_resume(struct MHD_Connection *connection)
{
    const struct daemon *daemon = daemons;
    while (daemon->handle !=
           MHD_get_connection_info(connection, MHD_CONNECTION_INFO_DAEMON)->daemon)
        daemon++;
    MHD_resume_connection(connection);
    eventfd_write(daemon->bell.fd, 1);
}

static void on_notice(void *arg, struct MHD_Connection *connection, void **state,
                      enum MHD_ConnectionNotificationCode code)
{
    const struct daemon *daemon = arg;
    handshake_end(*state);
    connection_notify(connection, state, code);
    if (code == MHD_CONNECTION_NOTIFY_STARTED && daemon->handshake_timeout != 0)
        handshake_begin(daemon->loop, connection, daemon->handshake_timeout);
}

static struct error watch_fault;

static void watch_daemon(void)
{
    struct daemon *daemon = own_daemon();
    if (watch_set(daemon->loop, &daemon->watch, EPOLLIN, &watch_fault))
        watch_set(daemon->loop, &daemon->bell, EPOLLIN, &watch_fault);
}

static void add_connection(json_t *args, struct callback callback)
{
    struct daemon *daemon = own_daemon();
    int fd = (int)json_integer_value(args);
    struct sockaddr_storage client;
    socklen_t size = sizeof client;
    if (getpeername(fd, (void *)&client, &size) == 0)
        MHD_add_connection(daemon->handle, fd, (void *)&client, size);
    else
        close(fd);
    callback_ok(callback, json_null());
}

/* A connection that has started counts itself from then on. */
static void on_handed_over(void *fd, json_t *result, const struct error *err)
{
    (void)result;
    if (err)
        close((int)(intptr_t)fd);
    connections_add(-1);
}

void daemons_take(int fd, bool local)
{
    static size_t turn;
    struct daemon *daemon = &daemons[local ? network_count : turn++ % network_count];
    json_t *args = json_integer(fd);
    if (!args) {
        close(fd);
        return;
    }
    connections_add(1);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the pointer only carries the number */
    struct callback callback = {on_handed_over, (void *)(intptr_t)fd};
    loop_call(daemon->loop, add_connection, args, callback);
}

static bool start_daemon(struct daemon *daemon, const struct settings *settings, bool tls,
                         struct error *err)
{
    daemon->bell = (struct watch){eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), on_bell, daemon};
    daemon->handshake_timeout = tls ? settings->http_idle_timeout : 0;
    struct MHD_OptionItem tls_options[] = {{MHD_OPTION_HTTPS_CERT_CALLBACK, 0, tls_retrieve},
                                           {MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES},
                                           {MHD_OPTION_END, 0, NULL}};
    daemon->handle = MHD_start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME |
            (tls ? MHD_USE_TLS : 0),
        0, NULL, NULL, server_on_request, NULL, MHD_OPTION_CONNECTION_LIMIT, UINT_MAX,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)settings->http_idle_timeout,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY, MHD_OPTION_URI_LOG_CALLBACK,
        server_on_target, NULL, MHD_OPTION_NOTIFY_COMPLETED, server_on_completed, NULL,
        MHD_OPTION_NOTIFY_CONNECTION, on_notice, daemon,
#if MHD_VERSION >= 0x00097300 /* without it, libmicrohttpd does not use sendfile on our threads */
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
#endif
        MHD_OPTION_ARRAY, tls ? tls_options : &tls_options[2], MHD_OPTION_END);
    if (!daemon->handle)
        return fail_errno(err, "cannot start the HTTP server");
    int epoll = MHD_get_daemon_info(daemon->handle, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    daemon->watch = (struct watch){epoll, run, daemon};
    daemon->loop = loop_start("http", err);
    if (!daemon->loop)
        return false;
    loop_run(daemon->loop, watch_daemon);
    *err = watch_fault;
    return !watch_fault.code;
}

bool daemons_start(const struct settings *settings, struct error *err)
{
    network_count = (size_t)settings->http_threads;
    size_t wanted = network_count + (*settings->unix_socket != '\0');
    daemons = calloc(wanted, sizeof *daemons);
    bool ok = daemons || fail_memory(err);
    for (; ok && count < wanted; count++)
        ok = start_daemon(&daemons[count], settings,
                          *settings->tls_cert_file && count < network_count, err);
    return ok;
}

static void nothing(void)
{
}

void daemons_wait(void)
{
    for (size_t i = 0; i < count; i++)
        if (daemons[i].loop)
            loop_run(daemons[i].loop, nothing);
}

/* The last run takes in the connections that were resumed. */
static void finish(void)
{
    handshakes_end_all();
    MHD_run(own_daemon()->handle);
}

void daemons_stop(void)
{
    for (size_t i = 0; i < count; i++) {
        if (daemons[i].loop) {
            loop_run(daemons[i].loop, finish);
            loop_stop(daemons[i].loop);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (daemons[i].handle)
            MHD_stop_daemon(daemons[i].handle);
        loop_free(daemons[i].loop);
        close_fd(&daemons[i].bell.fd);
    }
    free(daemons);
    count = 0;
}

#include "api/http/handshakes.h"

#include "api/http/daemons.h"

#include <gnutls/gnutls.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <utlist.h>

struct handshake {
    struct handshake *prev, *next;
    struct loop *loop;
    struct MHD_Connection *handle;
    struct connection *connection;
    struct watch watch;
    struct timer deadline;
    bool is_parked;
};

static _Thread_local struct handshake *running, *parked;

static void unpark(void *arg)
{
    struct handshake *handshake = arg;
    watch_cancel(handshake->loop, &handshake->watch);
    DL_DELETE(parked, handshake);
    DL_APPEND(running, handshake);
    handshake->is_parked = false;
    daemons_resume(handshake->handle);
}

static void give_up(void *arg)
{
    shutdown(((struct handshake *)arg)->watch.fd, SHUT_RDWR);
}

void handshake_begin(struct loop *loop, struct MHD_Connection *handle, double timeout)
{
    struct connection *connection = connection_of(handle);
    struct handshake *handshake = connection ? malloc(sizeof *handshake) : NULL;
    if (!handshake)
        return;
    *handshake = (struct handshake){.loop = loop,
                                    .handle = handle,
                                    .connection = connection,
                                    .watch = {connection->fd, unpark, handshake}};
    connection->handshake = handshake;
    DL_APPEND(running, handshake);
    timer_set(loop, &handshake->deadline, timeout, give_up, handshake);
}

void handshake_end(struct connection *connection)
{
    struct handshake *handshake = connection ? connection->handshake : NULL;
    if (!handshake)
        return;
    if (handshake->is_parked)
        unpark(handshake);
    timer_cancel(handshake->loop, &handshake->deadline);
    DL_DELETE(running, handshake);
    connection->handshake = NULL;
    free(handshake);
}

static void park(struct handshake *handshake)
{
    struct error ignored;
    gnutls_session_t session =
        MHD_get_connection_info(handshake->handle, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session;
    uint32_t awaited = gnutls_record_get_direction(session) ? EPOLLOUT : EPOLLIN;
    if (!watch_set(handshake->loop, &handshake->watch, awaited, &ignored))
        return;
    MHD_suspend_connection(handshake->handle);
    DL_DELETE(running, handshake);
    DL_APPEND(parked, handshake);
    handshake->is_parked = true;
}

void handshakes_park(void)
{
    struct handshake *handshake, *after;
    DL_FOREACH_SAFE(running, handshake, after) {
        park(handshake);
    }
}

void handshakes_end_all(void)
{
    struct handshake *handshake, *after;
    DL_FOREACH_SAFE(parked, handshake, after) {
        unpark(handshake);
    }
    DL_FOREACH_SAFE(running, handshake, after) {
        handshake_end(handshake->connection);
    }
}

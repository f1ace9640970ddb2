/*
 * The open connections and their limit. Any thread, unless said otherwise.
 *
 * A connection is busy while it carries a request that was let in, and otherwise idle: also while
 * its client sends headers or a JSON body, however slowly. At the limit the longest idle is closed,
 * so that no number of such clients keeps others out.
 */
#pragma once

#include "base/settings.h"

#include <microhttpd.h>
#include <sys/socket.h>

struct connection {
    struct connection *prev, *next; /* among the idle; `prev` is NULL otherwise */
    double idle_since;
    bool busy;
    struct handshake *handshake; /* until its first request, if it has TLS */
    int fd;
    bool local; /* on the Unix socket */
    struct ucred user;
    size_t group_count;
    gid_t groups[];
};

void connections_start(const struct settings *settings);
/* max_connections, or less if the limit on open files is low. */
int connections_limit(void);

/* For the acceptor: counts those that it has accepted, and those that then came to nothing. */
int connections_count(void);
void connections_add(int change);
/* Closes the connection that has been idle longest, unless even that one has only just come. */
void connections_evict(void);
void connections_set_starved(bool starved);
/* Whether the process is out of descriptors, so that connections run on the reserve. */
bool connections_starved(void);

/* The rest is for the connection's own HTTP thread. */

/* libmicrohttpd's notice that a connection has started or closed. */
void connection_notify(struct MHD_Connection *handle, void **state,
                       enum MHD_ConnectionNotificationCode code);
/* NULL if memory was short. */
struct connection *connection_of(struct MHD_Connection *handle);
/* Fails with BUSY if the limit's worth of connections are busy already. */
bool connection_set_busy(struct connection *connection, struct error *err);
void connection_set_idle(struct connection *connection);
bool connection_has_group(const struct connection *connection, gid_t group);

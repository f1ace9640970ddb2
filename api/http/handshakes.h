/*
 * libmicrohttpd 0.9.75 spins on a TLS connection that is in mid-handshake, so one silent client
 * would cost a core. Until its first request, such a connection is therefore suspended whenever
 * its socket has nothing for it. Each HTTP thread calls these for its own connections.
 */
#pragma once

#include "api/http/connections.h"
#include "base/loop.h"

/* The connection is closed unless a request begins within `timeout` seconds. */
void handshake_begin(struct loop *loop, struct MHD_Connection *handle, double timeout);
/* For a connection that has begun a request, or closed. It may be NULL. */
void handshake_end(struct connection *connection);
/* After each run of the daemon. */
void handshakes_park(void);
/* Before the daemon stops. */
void handshakes_end_all(void);

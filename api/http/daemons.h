/*
 * The HTTP threads: each is a loop that drives one libmicrohttpd daemon. For the main thread.
 *
 * The library's own threads are not used, because in 0.9.75 one that finds exactly 128 connections
 * ready goes back to sleep without serving them.
 */
#pragma once

#include "base/settings.h"

#include <microhttpd.h>

bool daemons_start(const struct settings *settings, struct error *err);
/* For the acceptor's thread. Takes the descriptor. `local` is true for the Unix socket. */
void daemons_take(int fd, bool local);
/* Any thread. Resumes a suspended connection, and wakes its thread. */
void daemons_resume(struct MHD_Connection *connection);
/* Returns once each thread has left the callback that it was in. */
void daemons_wait(void);
/* No connection may be suspended. */
void daemons_stop(void);

/*
 * The thread that accepts connections. libmicrohttpd would leave clients waiting in silence at
 * its limit, or when descriptors run out; this makes room, so that each gets an answer and health
 * checks pass. For the main thread.
 */
#pragma once

#include "api/http/listener.h"

bool acceptor_start(const struct listeners *listeners, struct error *err);
void acceptor_stop(void);

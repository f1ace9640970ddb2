/* The listening sockets. For the main thread. */
#pragma once

#include "base/settings.h"

struct listeners {
    int network; /* `listen` */
    int local;   /* `unix_socket`, or -1 */
    bool loopback;
    char url[160]; /* for clients on this host; also written to STATE_DIR/url */
};

bool listeners_open(struct listeners *listeners, const struct settings *settings,
                    struct error *err);
void listeners_close(struct listeners *listeners, const struct settings *settings);

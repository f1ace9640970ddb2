/* What the tests of the core share. */
#pragma once

#include "tests/harness/harness.h"

/* A gateway that starts no worker. */
struct gateway *bare_gateway(const char *name);
/* Writes a file of mode 0600 in the test's folder, and returns its path. */
const char *secret_file(const char *name, const char *secret);
/* Writes the gateway's INI file, and names it in the flags. */
void configure(struct gateway *gateway, const char *format, ...) PRINTF(2, 3);
struct response reload(const struct gateway *gateway);
/* Makes `from` call its peer `to`, and returns what that peer's /v1/node gave. */
struct response ask_peer(const struct gateway *from, const char *to);
size_t occurrences(const char *text, const char *part);

/* A call as docs/protocol.md describes it, made without the gateway's code. */
struct peer_call {
    const char *key; /* the harness's if NULL */
    const char *to;  /* the gateway's name if NULL */
    int protocol;    /* 1 if 0 */
    const char *instance;
    uint64_t sequence;
    const char *method, *body; /* "ping" and "{}" if NULL */
    const char *from;          /* "tester" if NULL */
};
char *hmac_hex(const char *key, const char *head, const char *body);
struct call signed_call(const struct gateway *gateway, struct peer_call call);
/* The number of the gateway's present run. */
const char *instance_of(const struct gateway *gateway);

/* A TCP connection that has sent `text`. It is closed when the test ends. */
int connect_and_send(const struct gateway *gateway, const char *text);
/* Makes the gateway see the end of the connection. */
void hang_up(int fd);
/* Reads until `part` has come, or the end of the connection. */
char *read_until(int fd, const char *part);
bool is_closed(int fd);
/* Moves the test into a network with nothing but loopback, until it ends. Skips it if need be. */
void enter_own_network(void);

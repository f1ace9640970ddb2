/* What the tests of the name service share. For the test's main thread. */
#pragma once

#include "tests/harness/harness.h"

#define ADDRESS "fi_addr_psmx2://50b02:0"
#define OTHER_ADDRESS "fi_addr_psmx2://60c02:0"

/* A gateway that starts no worker. */
struct gateway *names_gateway(const char *name);
/* Gateways n0, n1, ..., each a peer of all the others. None is started. */
void names_cluster(struct gateway **nodes, size_t count);

/* `more` is further members of the body, such as ", 'ttl': 5". */
json_t *put_name(const struct gateway *gateway, const char *name, const char *address,
                 const char *more);
struct response delete_name(const struct gateway *gateway, const char *name);
/* The address that a query of /v1/resolve gives, or the code of its problem. */
const char *resolved(const struct gateway *gateway, const char *query);
/* Makes a request with curl in the background, and returns the file that gets the reply. */
const char *get_later(const struct gateway *gateway, const char *path);
/* A member of the gateway's counters of names, such as "lookups". */
int64_t name_count(const struct gateway *gateway, const char *counter);

/* A port that nothing on this host uses, and a UUID that leads libfabric to it. */
struct wire_port {
    int number;
    const char *uuid;
};
struct wire_port wire_port_new(void);
/* Turns the gateway's name server on, at a new port. */
struct wire_port serve_wire(struct gateway *gateway);

/* Sockets on test_host(), which the caller closes. */
int wire_connect(int port);
int wire_listen(int port);
/* Sends bytes given in hex, which may have spaces. */
void wire_send(int fd, const char *hex);
/* All that arrives until the other side closes, in hex. Closes the socket. */
const char *wire_read(int fd);
/* One command on a connection of its own. */
const char *wire(int port, const char *hex);

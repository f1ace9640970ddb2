/*
 * Queries to the SA through one port, with time-outs, retries and a limit on those in flight.
 * Only a sound reply to a query that still waits gets through. For the loop's thread.
 */
#pragma once

#include "base/settings.h"
#include "server/paths/sa/device.h"

struct sa_client;

/* The caller holds it, zeroed but for the first three members, until `done` is called. */
struct sa_query {
    struct sa_request request;
    /* Called once, never from inside sa_client_send, with a reply or with an error. */
    void (*done)(struct sa_query *query, const struct sa_packet *reply, const struct error *err);
    bool optional; /* an SA may drop it, so silence does not show that the SA is away */

    struct sa_client *client;
    uint32_t tid; /* 0 while no packet is out */
    unsigned silences, refusals;
    bool garbled;
    struct timer timer;
    struct sa_query *prev, *next;
};

struct sa_hooks {
    void (*trap)(void *arg, uint16_t trap, struct gid gid);
    void (*overflow)(void *arg);
    /* After each reply (with NULL), and when the SA has fallen silent. */
    void (*presence)(void *arg, const struct error *silence);
    void *arg;
};

struct sa_client *sa_client_open(struct loop *loop, const struct settings *settings,
                                 const struct port_facts *port, struct sa_hooks hooks,
                                 struct error *err);
/* No query may be left. */
void sa_client_close(struct sa_client *client);
struct device *sa_client_device(const struct sa_client *client);

void sa_client_send(struct sa_client *client, struct sa_query *query);
/* Ends every query with `err`. */
void sa_client_abort(struct sa_client *client, const struct error *err);

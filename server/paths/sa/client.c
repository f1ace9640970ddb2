#include "server/paths/sa/client.h"

#include "base/clock.h"
#include "base/text.h"
#include "server/paths/common/counters.h"

#include <stdlib.h>
#include <utlist.h>

enum {
    TABLE_PATIENCE = 4,
    MOST_BUSY_REPLIES = 8,
};

struct sa_client {
    struct loop *loop;
    const struct settings *settings;
    const struct port_facts *port;
    struct sa_hooks hooks;
    struct device *device;
    struct sa_query *flying, *queued;
    int64_t flying_count;
    uint32_t last_tid;
    double heard_at;
};

static void timed_out(void *arg);

static double patience(const struct sa_query *query)
{
    bool long_reply = mad_asks_table(&query->request) && !query->optional;
    return query->client->settings->sa_timeout * (long_reply ? TABLE_PATIENCE : 1);
}

/*
 * Each attempt has a new transaction id, so a reply to an earlier one counts as late. A packet
 * that cannot be sent is treated as one that is lost.
 */
static void transmit(void *arg)
{
    struct sa_query *query = arg;
    struct sa_client *client = query->client;
    double timeout = patience(query);
    client->last_tid = client->last_tid % UINT32_MAX + 1;
    query->tid = client->last_tid;
    mad_set_tid(&query->request, query->tid);
    counter_add(COUNTER_QUERIES, 1);
    device_send(client->device, &query->request, timeout);
    timer_set(client->loop, &query->timer, timeout, timed_out, query);
}

static void launch_queued(struct sa_client *client)
{
    while (client->queued && client->flying_count < client->settings->sa_queries) {
        struct sa_query *query = client->queued;
        DL_DELETE(client->queued, query);
        DL_APPEND(client->flying, query);
        client->flying_count++;
        transmit(query);
    }
}

void sa_client_send(struct sa_client *client, struct sa_query *query)
{
    query->client = client;
    DL_APPEND(client->queued, query);
    launch_queued(client);
}

static void finish(struct sa_query *query, const struct sa_packet *reply, const struct error *err)
{
    struct sa_client *client = query->client;
    timer_cancel(client->loop, &query->timer);
    DL_DELETE(client->flying, query);
    client->flying_count--;
    launch_queued(client);
    query->done(query, reply, err);
}

void sa_client_abort(struct sa_client *client, const struct error *err)
{
    struct sa_query *all = client->flying, *query, *next;
    DL_CONCAT(all, client->queued);
    client->flying = client->queued = NULL;
    client->flying_count = 0;
    DL_FOREACH_SAFE(all, query, next) {
        timer_cancel(client->loop, &query->timer);
        query->done(query, NULL, err);
    }
}

static void give_up(struct sa_query *query)
{
    struct sa_client *client = query->client;
    const struct port_facts *port = client->port;
    struct error err;
    if (query->garbled) {
        error_set(&err, STATUS_BAD_REPLY, "the SA at LID %u sends replies that cannot be true",
                  port->sm_lid);
        finish(query, NULL, &err);
        return;
    }
    counter_add(COUNTER_TIMEOUTS, 1);
    error_set(&err, STATUS_TIMEOUT,
              "the SA at LID %u did not answer %u queries from %s port %d: check that a subnet "
              "manager runs",
              port->sm_lid, query->silences, port->unit, port->number);
    if (query->optional || clock_now() - client->heard_at < patience(query) * query->silences) {
        finish(query, NULL, &err);
        return;
    }
    /* The SA has replied to nothing, so the queued queries fail now instead of timing out. */
    client->hooks.presence(client->hooks.arg, &err);
    sa_client_abort(client, &err);
}

static void timed_out(void *arg)
{
    struct sa_query *query = arg;
    if (++query->silences > query->client->settings->sa_retries) {
        give_up(query);
        return;
    }
    counter_add(COUNTER_RETRIES, 1);
    transmit(query);
}

/* The wait is random, so that a cluster's gateways do not all come back together. */
static void back_off(struct sa_query *query)
{
    struct sa_client *client = query->client;
    counter_add(COUNTER_BUSY, 1);
    if (++query->refusals >= MOST_BUSY_REPLIES) {
        struct error err;
        error_set(&err, STATUS_BUSY, "the SA at LID %u stays busy: try again later",
                  client->port->sm_lid);
        finish(query, NULL, &err);
        return;
    }
    query->tid = 0;
    double share = (double)(random_u64() % 1000) / 1000;
    timer_set(client->loop, &query->timer, client->settings->sa_timeout * share, transmit, query);
}

static void take_reply(struct sa_client *client, const struct sa_packet *reply)
{
    struct sa_query *query;
    DL_SEARCH_SCALAR(client->flying, query, tid, reply->tid);
    if (!query || !reply->tid) {
        counter_add(COUNTER_LATE_PACKETS, 1);
        return;
    }
    if (!mad_answers(&query->request, reply)) {
        counter_add(COUNTER_BAD_PACKETS, 1);
        query->garbled = true;
        return;
    }
    client->heard_at = clock_now();
    client->hooks.presence(client->hooks.arg, NULL);
    if (reply->outcome == SA_BUSY)
        back_off(query);
    else
        finish(query, reply, NULL);
}

static void take_packet(void *arg, const uint8_t *bytes, size_t size, uint16_t from_lid)
{
    struct sa_client *client = arg;
    struct sa_packet packet;
    /* The manager may use any LID of its LMC group; any other port could be an impostor. */
    bool from_manager = from_lid >> client->port->lmc == client->port->sm_lid >> client->port->lmc;
    if (!from_manager || !mad_parse(bytes, size, &packet)) {
        counter_add(COUNTER_BAD_PACKETS, 1);
        return;
    }
    if (!mad_is_report(&packet)) {
        take_reply(client, &packet);
        return;
    }
    struct sa_request receipt;
    mad_acknowledge(&receipt, bytes, size);
    device_send(client->device, &receipt, 0);
    uint16_t trap;
    struct gid gid;
    if (mad_notice(&packet, &trap, &gid))
        client->hooks.trap(client->hooks.arg, trap, gid);
}

static void overflowed(void *arg)
{
    struct sa_client *client = arg;
    client->hooks.overflow(client->hooks.arg);
}

struct sa_client *sa_client_open(struct loop *loop, const struct settings *settings,
                                 const struct port_facts *port, struct sa_hooks hooks,
                                 struct error *err)
{
    struct sa_client *client = malloc(sizeof *client);
    if (!client) {
        fail_memory(err);
        return NULL;
    }
    *client = (struct sa_client){loop, settings, port, hooks, .last_tid = (uint32_t)random_u64()};
    client->device = device_open(loop, port, settings->sa_subscribe,
                                 (struct device_hooks){take_packet, overflowed, client}, err);
    if (client->device)
        return client;
    free(client);
    return NULL;
}

void sa_client_close(struct sa_client *client)
{
    device_close(client->device);
    free(client);
}

struct device *sa_client_device(const struct sa_client *client)
{
    return client->device;
}

/* The ofi module: one of libfabric's reliable tagged endpoints, from opening to closing. */
#include "transport/ofi/endpoint.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

enum {
    GREETING_CHANNEL = TRANSPORT_CHANNELS
};

bool ofi_succeeded(ssize_t code, const char *what, struct error *err)
{
    return code >= 0 || fail(err, STATUS_LANE_FAILED, "%s: %s", what, fi_strerror((int)-code));
}

/* ---- Sleeping ---- */

/*
 * `net`, which is `tcp` in 1.18.0, has an empty fi_trywait, so its descriptor stays readable; its
 * wait set does the job. fi_version does not tell 1.18.0 from the later 1.18s.
 */
static bool needs_wait_set(const struct fi_info *info)
{
    const char *name = info->fabric_attr->prov_name;
    return !strcmp(name, "net") || (!strcmp(name, "tcp") && fi_version() == FI_VERSION(1, 18));
}

static bool may_sleep(struct ofi_endpoint *self)
{
    if (self->wait_set)
        return fi_wait(self->wait_set, 0) == -FI_ETIMEDOUT;
    return self->arrival_fd < 0 ||
           fi_trywait(self->fabric, &(struct fid *){&self->cq->fid}, 1) == 0;
}

/* Not fi_cq_sread: it counts in milliseconds, and can miss an fi_cq_signal as it falls asleep. */
static void wait_for_work(struct endpoint *endpoint, double seconds)
{
    struct ofi_endpoint *self = (struct ofi_endpoint *)endpoint;
    struct pollfd fds[] = {{self->wake_fd, POLLIN, 0}, {self->arrival_fd, POLLIN, 0}};
    struct timespec timeout = clock_timespec(seconds);
    bool idle = may_sleep(self);
    self->sleeping = true;
    if (idle && !self->woken)
        ppoll(fds, COUNT_OF(fds), &timeout, NULL);
    self->sleeping = false;
    atomic_exchange(&self->woken, false);
    if (fds[0].revents)
        eventfd_read(self->wake_fd, &(eventfd_t){0});
}

static void wake(struct endpoint *endpoint)
{
    struct ofi_endpoint *self = (struct ofi_endpoint *)endpoint;
    if (!atomic_exchange(&self->woken, true) && self->sleeping)
        eventfd_write(self->wake_fd, 1);
}

static bool wakes_on_arrival(const struct endpoint *endpoint)
{
    return ((const struct ofi_endpoint *)endpoint)->arrival_fd >= 0;
}

/* ---- Connecting ---- */

/* libfabric connects on first use. A greeting each way finds out now whether the lane works. */
static bool greet(struct ofi_endpoint *self, struct error *err)
{
    struct endpoint *endpoint = &self->endpoint;
    struct message greeting = {.channel = GREETING_CHANNEL, .buffer = self->pool};
    enum transport_result posted = TRANSPORT_AGAIN, sent = TRANSPORT_AGAIN;
    int finished = 0;
    for (double start = clock_now(); clock_now() < start + self->options->conn_timeout;) {
        struct completion done[2];
        if (posted == TRANSPORT_AGAIN)
            posted = tagged_receive(endpoint, &greeting, err);
        if (posted == TRANSPORT_DONE && sent == TRANSPORT_AGAIN)
            sent = tagged_send(endpoint, &greeting, err);
        if (posted == TRANSPORT_FAILED || sent == TRANSPORT_FAILED)
            return false;
        int count = tagged_poll(endpoint, done, COUNT_OF(done), err);
        if (count < 0)
            return false;
        if ((finished += count) == 2)
            return true;
        clock_sleep(fmin(fmax(100e-6, (clock_now() - start) / 8), 0.01));
    }
    return fail(err, STATUS_LANE_FAILED,
                "no answer within conn_timeout (%g s): is that port open in the firewall?",
                self->options->conn_timeout);
}

static bool connect_peer(struct endpoint *endpoint, const char *address, struct error *err)
{
    struct ofi_endpoint *self = (struct ofi_endpoint *)endpoint;
    return address_insert(self, address, err) &&
           (greet(self, err) || fail_within(err, "cannot connect to %s", address));
}

/* ---- Describing and closing ---- */

static void describe(const struct endpoint *endpoint, json_t *object)
{
    const struct ofi_endpoint *self = (const struct ofi_endpoint *)endpoint;
    json_object_update_new(object, json_pack("{ss ss? s{sI sI}}", "provider",
                                             self->info->fabric_attr->prov_name, "domain",
                                             self->info->domain_attr->name, "sent", "inject",
                                             self->injected, "tagged", self->sent));
}

static void finish_sends(struct ofi_endpoint *self)
{
    struct error err;
    struct completion unwanted[16];
    double deadline = clock_now() + self->options->timeout;
    while (self->unfinished_sends && clock_now() < deadline &&
           tagged_poll(&self->endpoint, unwanted, COUNT_OF(unwanted), &err) >= 0)
        clock_sleep(100e-6);
}

static void close_endpoint(struct endpoint *endpoint, bool graceful)
{
    struct ofi_endpoint *self = (struct ofi_endpoint *)endpoint;
    if (graceful)
        finish_sends(self);
    /* Each of these starts with its fid. */
    void *parts[] = {self->ep, self->mr,     self->cq,    self->wait_set,
                     self->av, self->domain, self->fabric};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i])
            fi_close(parts[i]);
    fi_freeinfo(self->info);
    close_fd(&self->wake_fd);
    free(self);
}

static const struct endpoint_ops ops = {
    .connect = connect_peer,
    .inject = tagged_inject,
    .send = tagged_send,
    .receive = tagged_receive,
    .poll = tagged_poll,
    .wait = wait_for_work,
    .wake = wake,
    .wakes_on_arrival = wakes_on_arrival,
    .describe = describe,
    .close = close_endpoint,
};

/* ---- Opening ---- */

/* A provider that cannot wake us is polled, like PSM2. */
static bool open_queue(struct ofi_endpoint *self, struct error *err)
{
    struct fi_cq_attr attr = {
        .size = COUNT_OF(self->operations), .format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_FD};
    if (needs_wait_set(self->info) &&
        fi_wait_open(self->fabric, &(struct fi_wait_attr){FI_WAIT_FD, 0}, &self->wait_set) == 0) {
        attr.wait_obj = FI_WAIT_SET;
        attr.wait_set = self->wait_set;
    }
    if (fi_cq_open(self->domain, &attr, &self->cq, NULL) != 0) {
        attr.wait_obj = FI_WAIT_NONE;
        return ofi_succeeded(fi_cq_open(self->domain, &attr, &self->cq, NULL), "fi_cq_open", err);
    }
    struct fid *waitable = self->wait_set ? &self->wait_set->fid : &self->cq->fid;
    if (fi_control(waitable, FI_GETWAIT, &self->arrival_fd) != 0)
        self->arrival_fd = -1;
    return true;
}

static bool enable(struct ofi_endpoint *self, struct error *err)
{
    int code = fi_enable(self->ep);
    if (code == -FI_EINVAL)
        return fail(err, STATUS_INVALID,
                    "fi_enable: the device refuses the size of its queues: lower universe_size");
    return ofi_succeeded(code, "fi_enable", err);
}

static bool open_parts(struct ofi_endpoint *self, struct error *err)
{
    struct fi_info *info = self->info;
    struct fi_av_attr table = {.type = info->domain_attr->av_type, .count = 1};
    return ofi_succeeded(fi_fabric(info->fabric_attr, &self->fabric, NULL), "fi_fabric", err) &&
           ofi_succeeded(fi_domain(self->fabric, info, &self->domain, NULL), "fi_domain", err) &&
           ofi_succeeded(fi_av_open(self->domain, &table, &self->av, NULL), "fi_av_open", err) &&
           open_queue(self, err) &&
           ofi_succeeded(fi_endpoint(self->domain, info, &self->ep, NULL), "fi_endpoint", err) &&
           ofi_succeeded(fi_ep_bind(self->ep, &self->av->fid, 0), "fi_ep_bind", err) &&
           ofi_succeeded(fi_ep_bind(self->ep, &self->cq->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind",
                         err) &&
           enable(self, err);
}

/* Once, and with no remote access. A provider's own rendezvous may add some: hence a secret key. */
static bool register_pool(struct ofi_endpoint *self, size_t size, struct error *err)
{
    const struct fi_domain_attr *domain = self->info->domain_attr;
    uint64_t key = random_u64() >> (domain->mr_key_size < sizeof key ? 33 : 1);
    int code =
        fi_mr_reg(self->domain, self->pool, size, FI_SEND | FI_RECV, 0, key, 0, &self->mr, NULL);
    if (!code && domain->mr_mode & FI_MR_ENDPOINT &&
        !(code = fi_mr_bind(self->mr, &self->ep->fid, 0)))
        code = fi_mr_enable(self->mr);
    return ofi_succeeded(code, "cannot register the lane's buffers (see `ulimit -l`)", err);
}

static bool start(struct ofi_endpoint *self, const struct lane_options *lane, struct error *err)
{
    const struct transport_options *options = self->options;
    char host[HOST_SIZE];
    if ((self->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return fail_errno(err, "eventfd");
    if (!(self->info = provider_offer(options->ofi_address, lane->host, host, err)))
        return false;
    if (!open_parts(self, err) || !register_pool(self, lane->pool_size, err) ||
        !address_publish(self, err))
        return fail_within(err, "cannot open an endpoint of %s on %s",
                           self->info->fabric_attr->prov_name, host);
    size_t most = self->info->tx_attr->inject_size, wanted = options->inject_size;
    self->endpoint.inject_size = wanted < most ? wanted : most;
    for (size_t i = 0; i < COUNT_OF(self->operations); i++) {
        self->operations[i].next_free = self->free;
        self->free = &self->operations[i];
    }
    return true;
}

static struct endpoint *open_endpoint(const struct transport_options *options,
                                      const struct lane_options *lane, struct error *err)
{
    struct ofi_endpoint *self = calloc(1, sizeof *self);
    if (!self) {
        (void)fail_memory(err);
        return NULL;
    }
    self->endpoint.ops = &ops;
    self->options = options;
    self->lane_key = lane->key;
    self->pool = lane->pool;
    self->arrival_fd = -1;
    if (start(self, lane, err))
        return &self->endpoint;
    close_endpoint(&self->endpoint, false);
    return NULL;
}

TRANSPORT_MODULE = {.abi = TRANSPORT_ABI, .load = provider_load, .open = open_endpoint};

/* What the files of the ofi module share. For the progress thread. */
#pragma once

#include "base/net.h"
#include "transport/transport.h"

#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <stdatomic.h>

/* A send or a receive that the provider holds. */
struct operation {
    struct fi_context2 scratch; /* the provider's, under FI_CONTEXT and FI_CONTEXT2 */
    struct operation *next_free;
    void *context;
    bool is_send;
};

struct ofi_endpoint {
    struct endpoint endpoint;
    const struct transport_options *options;
    uint64_t lane_key;
    void *pool;

    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_wait *wait_set; /* where fi_trywait is empty */
    struct fid_ep *ep;
    struct fid_mr *mr;
    fi_addr_t peer;

    int arrival_fd; /* the provider's; -1 if it has none */
    int wake_fd;
    atomic_bool sleeping, woken;

    struct operation operations[2 * TRANSPORT_CHANNELS * TRANSPORT_MOST_POSTED], *free;
    unsigned unfinished_sends;
    json_int_t injected, sent;
};

/* Whether `code` is success. If not, fails with `what` and libfabric's text for it. */
bool ofi_succeeded(ssize_t code, const char *what, struct error *err);

/* ---- provider.c ---- */

bool provider_load(const struct transport_options *options, const char *device,
                   struct transport_info *info, struct error *err);
/*
 * The loaded provider's offer for an endpoint. One that speaks IP is bound to `host`, which is
 * chosen by ofi_address (`wanted`) and the address that the peer's gateway talks to.
 */
struct fi_info *provider_offer(const char *wanted, const char *api_host, char host[HOST_SIZE],
                               struct error *err);

/* ---- address.c ---- */

bool address_publish(struct ofi_endpoint *self, struct error *err);
bool address_insert(struct ofi_endpoint *self, const char *text, struct error *err);

/* ---- tagged.c ---- */

transport_post_fn tagged_inject, tagged_send, tagged_receive;
int tagged_poll(struct endpoint *endpoint, struct completion *completions, int most,
                struct error *err);

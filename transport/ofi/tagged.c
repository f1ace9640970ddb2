/*
 * Tagged messages. A receive matches only the peer's address and a tag that holds the lane's key,
 * so whoever else reaches the endpoint's port is never heard.
 */
#include "transport/ofi/endpoint.h"

#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>

static uint64_t tag_of(const struct ofi_endpoint *self, const struct message *message)
{
    /* A provider keeps the bits above its format's highest for itself. */
    uint64_t format = self->info->ep_attr->mem_tag_format;
    uint64_t usable = format ? UINT64_MAX >> __builtin_clzll(format) : UINT64_MAX;
    return (self->lane_key << 2 | message->channel) & usable;
}

static enum transport_result result_of(ssize_t code, const char *what, struct error *err)
{
    if (code == -FI_EAGAIN)
        return TRANSPORT_AGAIN;
    return ofi_succeeded(code, what, err) ? TRANSPORT_DONE : TRANSPORT_FAILED;
}

enum transport_result tagged_inject(struct endpoint *endpoint, const struct message *message,
                                    struct error *err)
{
    struct ofi_endpoint *self = (struct ofi_endpoint *)endpoint;
    ssize_t code = fi_tinjectdata(self->ep, message->buffer, message->length, message->data,
                                  self->peer, tag_of(self, message));
    self->injected += !code;
    return result_of(code, "cannot send", err);
}

static enum transport_result post(struct ofi_endpoint *self, const struct message *message,
                                  bool is_send, struct error *err)
{
    struct operation *operation = self->free;
    if (!operation)
        return TRANSPORT_AGAIN;
    void *region = fi_mr_desc(self->mr);
    uint64_t tag = tag_of(self, message);
    ssize_t code = is_send ? fi_tsenddata(self->ep, message->buffer, message->length, region,
                                          message->data, self->peer, tag, operation)
                           : fi_trecv(self->ep, message->buffer, message->length, region,
                                      self->peer, tag, 0, operation);
    if (!code) {
        self->free = operation->next_free;
        operation->context = message->context;
        operation->is_send = is_send;
        self->unfinished_sends += is_send;
        self->sent += is_send;
    }
    return result_of(code, is_send ? "cannot send" : "cannot post a receive", err);
}

enum transport_result tagged_send(struct endpoint *endpoint, const struct message *message,
                                  struct error *err)
{
    return post((struct ofi_endpoint *)endpoint, message, true, err);
}

enum transport_result tagged_receive(struct endpoint *endpoint, const struct message *message,
                                     struct error *err)
{
    return post((struct ofi_endpoint *)endpoint, message, false, err);
}

static struct completion finish(struct ofi_endpoint *self, const struct fi_cq_tagged_entry *entry)
{
    struct operation *operation = entry->op_context;
    operation->next_free = self->free;
    self->free = operation;
    if (!operation->is_send)
        return (struct completion){operation->context, entry->len,
                                   entry->data & TRANSPORT_DATA_MASK};
    self->unfinished_sends--;
    return (struct completion){.context = operation->context};
}

int tagged_poll(struct endpoint *endpoint, struct completion *completions, int most,
                struct error *err)
{
    struct ofi_endpoint *self = (struct ofi_endpoint *)endpoint;
    struct fi_cq_tagged_entry entries[16];
    size_t wanted = (size_t)most < COUNT_OF(entries) ? (size_t)most : COUNT_OF(entries);
    ssize_t count = fi_cq_read(self->cq, entries, wanted);
    if (count == -FI_EAGAIN)
        return 0;
    struct fi_cq_err_entry fault = {0};
    if (count == -FI_EAVAIL && fi_cq_readerr(self->cq, &fault, 0) == 1)
        count = fault.err ? -abs(fault.err) : -FI_EOTHER;
    if (!ofi_succeeded(count, "a message failed", err))
        return -1;
    for (ssize_t i = 0; i < count; i++)
        completions[i] = finish(self, &entries[i]);
    return (int)count;
}

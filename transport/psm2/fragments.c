/*
 * Bulk data as a pipeline of active messages. Each fragment names the receive that it belongs to
 * and its place there, in the two arguments that fit in a packet's header.
 */
#include "transport/psm2/endpoint.h"

#include <string.h>

static bool is_receive(const struct receive *receive, unsigned channel, uint32_t number)
{
    return receive->posted && receive->message.channel == channel && receive->number == number;
}

static struct receive *find_receive(struct psm2_endpoint *self, unsigned channel, uint32_t number)
{
    if (self->filling && is_receive(self->filling, channel, number))
        return self->filling;
    for (size_t i = 0; i < COUNT_OF(self->receives); i++)
        if (is_receive(&self->receives[i], channel, number))
            return self->filling = &self->receives[i];
    return NULL;
}

static int on_fragment(psm2_am_token_t token, psm2_amarg_t *args, int count, void *bytes,
                       uint32_t length, void *context)
{
    (void)token;
    struct psm2_endpoint *self = context;
    struct receive *receive = count == 2 ? find_receive(self, args[0].u32w0, args[0].u32w1) : NULL;
    if (!receive || args[1].u32w0 > receive->message.length ||
        (size_t)args[1].u32w1 + length > args[1].u32w0) {
        self->stray_fragment = true;
        return 0;
    }
    memcpy((char *)receive->message.buffer + args[1].u32w1, bytes, length);
    receive->expected = args[1].u32w0;
    receive->filled += length;
    return 0;
}

bool fragments_start(struct psm2_endpoint *self, struct error *err)
{
    struct psm2_am_parameters limits;
    size_t size;
    psm2_error_t code = psm2_am_get_parameters(self->ep, &limits, sizeof limits, &size);
    if (code == PSM2_OK) {
        self->fragment_size = limits.max_request_short;
        code = psm2_am_register_handlers_2(self->ep, &(psm2_am_handler_2_fn_t){on_fragment}, 1,
                                           &(void *){self}, &self->fragment_handler);
    }
    return psm2_succeeded(code, "cannot set up active messages", err);
}

/* libpsm2's limit for an active message follows the context's credits, and may pass the MTU. */
bool fragments_fit_path(struct psm2_endpoint *self, struct error *err)
{
    uint32_t packet_size;
    psm2_info_query_arg_t args[] = {{.mq = self->mq},
                                    {.epaddr = self->peer},
                                    {.mstq = PSM2_INFO_QUERY_THRESH_IPS_PIO_FRAG_SIZE}};
    if (!psm2_succeeded(psm2_info_query(PSM2_INFO_QUERY_THRESH, &packet_size, COUNT_OF(args), args),
                        "cannot learn the path's MTU", err))
        return false;
    if (packet_size < self->fragment_size)
        self->fragment_size = packet_size;
    return true;
}

bool fragments_send(struct psm2_endpoint *self, const struct message *message, struct error *err)
{
    psm2_amarg_t args[2] = {{.u32w0 = message->channel, .u32w1 = self->sent[message->channel]},
                            {.u32w0 = (uint32_t)message->length}};
    psm2_error_t code = PSM2_OK;
    for (size_t at = 0; at < message->length && code == PSM2_OK; at += self->fragment_size) {
        size_t left = message->length - at;
        args[1].u32w1 = (uint32_t)at;
        code = psm2_am_request_short(self->peer, (psm2_handler_t)self->fragment_handler, args, 2,
                                     (char *)message->buffer + at,
                                     left < self->fragment_size ? left : self->fragment_size,
                                     PSM2_AM_FLAG_NOREPLY, NULL, NULL);
    }
    return psm2_succeeded(code, "cannot send an active message", err);
}

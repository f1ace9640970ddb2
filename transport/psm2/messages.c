/*
 * Tagged messages. The 96 bits of a tag are laid out as libfabric's psm2 provider does it:
 *
 *            word 0       word 1                 word 2
 *   tag60    32 of tag    4 flags, 28 of tag     32 of data
 *   tag64    32 of tag    32 of tag              4 flags, 28 of data
 *
 * The tag proper is the lane's key above two bits of channel.
 */
#include "transport/psm2/endpoint.h"

enum {
    GOODBYE_CHANNEL = TRANSPORT_CHANNELS,
    FLAG_MARKER = 1, /* the payload travels as fragments */
    FLAG_SHIFT = 28,
};

static psm2_mq_tag_t pack(const struct psm2_endpoint *self, uint64_t tag, uint32_t flags,
                          uint32_t data)
{
    uint32_t low = (uint32_t)tag, high = (uint32_t)(tag >> 32);
    if (self->tag60)
        return (psm2_mq_tag_t){{low, flags << FLAG_SHIFT | (high & TRANSPORT_DATA_MASK), data}};
    return (psm2_mq_tag_t){{low, high, flags << FLAG_SHIFT | data}};
}

static psm2_mq_tag_t tag_of(const struct psm2_endpoint *self, const struct message *message,
                            uint32_t flags)
{
    return pack(self, self->lane_key << 2 | message->channel, flags, message->data);
}

static uint32_t flags_of(const struct psm2_endpoint *self, const psm2_mq_tag_t *tag)
{
    return (self->tag60 ? tag->tag1 : tag->tag2) >> FLAG_SHIFT;
}

static bool post(struct psm2_endpoint *self, const struct message *message, void *context,
                 struct error *err)
{
    psm2_mq_req_t request;
    psm2_mq_tag_t tag = tag_of(self, message, 0), selector = pack(self, UINT64_MAX, 0, 0);
    return psm2_succeeded(psm2_mq_irecv2(self->mq, PSM2_MQ_ANY_ADDR, &tag, &selector, 0,
                                         message->buffer, (uint32_t)message->length, context,
                                         &request),
                          "cannot post a receive", err);
}

bool messages_start(struct psm2_endpoint *self, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(self->receives); i++) {
        self->receives[i].next_free = self->free;
        self->free = &self->receives[i];
    }
    return post(self, &(struct message){.channel = GOODBYE_CHANNEL}, &self->peer_left, err);
}

enum transport_result messages_receive(struct endpoint *endpoint, const struct message *message,
                                       struct error *err)
{
    struct psm2_endpoint *self = (struct psm2_endpoint *)endpoint;
    struct receive *receive = self->free;
    if (!receive)
        return TRANSPORT_AGAIN;
    self->free = receive->next_free;
    *receive = (struct receive){
        .message = *message, .number = self->posted[message->channel]++, .posted = true};
    return post(self, message, receive, err) ? TRANSPORT_DONE : TRANSPORT_FAILED;
}

static bool has_peer(const struct psm2_endpoint *self, struct error *err)
{
    return self->peer || fail(err, STATUS_LANE_FAILED, "the peer has closed its endpoint");
}

static psm2_error_t send_now(struct psm2_endpoint *self, const struct message *message)
{
    psm2_mq_tag_t tag = tag_of(self, message, 0);
    return psm2_mq_send2(self->mq, self->peer, 0, &tag, message->buffer, (uint32_t)message->length);
}

enum transport_result messages_inject(struct endpoint *endpoint, const struct message *message,
                                      struct error *err)
{
    struct psm2_endpoint *self = (struct psm2_endpoint *)endpoint;
    if (!has_peer(self, err) || !psm2_succeeded(send_now(self, message), "cannot send", err))
        return TRANSPORT_FAILED;
    self->sent[message->channel]++;
    self->counts.inject++;
    return TRANSPORT_DONE;
}

void messages_say_goodbye(struct psm2_endpoint *self)
{
    send_now(self, &(struct message){.channel = GOODBYE_CHANNEL});
}

/*
 * A marker keeps a fragmented message's place among the tagged ones, so the receiver need not know
 * the sender's `tagged_rma`. It is synchronous, so that such a send completes when it has arrived.
 */
enum transport_result messages_send(struct endpoint *endpoint, const struct message *message,
                                    struct error *err)
{
    struct psm2_endpoint *self = (struct psm2_endpoint *)endpoint;
    bool marker = !self->options->tagged_rma && message->length > TRANSPORT_EAGER_SIZE;
    if (!has_peer(self, err) || (marker && !fragments_send(self, message, err)))
        return TRANSPORT_FAILED;

    psm2_mq_req_t request;
    psm2_mq_tag_t tag = tag_of(self, message, marker ? FLAG_MARKER : 0);
    psm2_error_t code = psm2_mq_isend2(
        self->mq, self->peer, marker ? PSM2_MQ_FLAG_SENDSYNC : 0, &tag, message->buffer,
        marker ? 0 : (uint32_t)message->length, message->context, &request);
    if (!psm2_succeeded(code, "cannot send", err))
        return TRANSPORT_FAILED;
    self->sent[message->channel]++;
    self->unfinished_sends++;
    if (marker)
        self->counts.active_messages++;
    else if (message->length > self->rendezvous_above)
        self->counts.rendezvous++;
    else
        self->counts.eager++;
    return TRANSPORT_DONE;
}

static struct completion finish(struct psm2_endpoint *self, struct receive *receive, size_t length)
{
    receive->posted = receive->marked = false;
    receive->next_free = self->free;
    self->free = receive;
    return (struct completion){receive->message.context, length, receive->message.data};
}

/* On a fabric, a marker may overtake its fragments. */
static int finish_marked(struct psm2_endpoint *self, struct completion *completions, int most)
{
    int count = 0;
    for (size_t i = 0; self->awaiting_fragments && count < most && i < COUNT_OF(self->receives);
         i++) {
        struct receive *receive = &self->receives[i];
        if (!receive->marked || !receive->expected || receive->filled < receive->expected)
            continue;
        self->awaiting_fragments--;
        completions[count++] = finish(self, receive, receive->expected);
    }
    return count;
}

static void let_go_of_peer(struct psm2_endpoint *self)
{
    psm2_error_t outcome;
    if (self->peer)
        psm2_ep_disconnect2(self->ep, 1, &self->peer, NULL, &outcome, PSM2_EP_DISCONNECT_GRACEFUL,
                            1000000000);
    self->peer = NULL;
    self->peer_left = true;
}

/* Returns whether the caller has a completion to see. */
static bool settle(struct psm2_endpoint *self, const psm2_mq_status2_t *status,
                   struct completion *completion)
{
    if (status->context == &self->peer_left) {
        let_go_of_peer(self);
        return false;
    }
    struct receive *receive = status->context;
    if (!receive || (uintptr_t)receive - (uintptr_t)self->receives >= sizeof self->receives) {
        self->unfinished_sends--;
        *completion = (struct completion){.context = status->context};
        return true;
    }
    receive->message.data = status->msg_tag.tag2 & TRANSPORT_DATA_MASK;
    if (flags_of(self, &status->msg_tag) & FLAG_MARKER) {
        receive->marked = true;
        self->awaiting_fragments++;
        return false;
    }
    *completion = finish(self, receive, status->nbytes);
    return true;
}

int messages_poll(struct endpoint *endpoint, struct completion *completions, int most,
                  struct error *err)
{
    struct psm2_endpoint *self = (struct psm2_endpoint *)endpoint;
    int count = 0;
    while (count < most) {
        psm2_mq_req_t request;
        psm2_error_t code = psm2_mq_ipeek2(self->mq, &request, NULL);
        if (code == PSM2_MQ_NO_COMPLETIONS)
            break;
        psm2_mq_status2_t status = {0};
        if (code == PSM2_OK)
            code = psm2_mq_test2(&request, &status);
        if (!psm2_succeeded(code == PSM2_OK ? status.error_code : code, "a message failed", err))
            return -1;
        count += settle(self, &status, &completions[count]);
    }
    if (self->stray_fragment) {
        error_set(err, STATUS_LANE_FAILED, "a message failed: it fits no posted receive");
        return -1;
    }
    return count + finish_marked(self, completions + count, most - count);
}

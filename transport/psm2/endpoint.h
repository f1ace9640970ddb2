/* What the files of the psm2 module share. For the progress thread. */
#pragma once

#include "transport/doorbell.h"
#include "transport/transport.h"

#include <psm2.h>
#include <psm2_am.h>
#include <psm2_mq.h>

/* A posted receive. A bulk message may fill it as fragments, and then a marker stands for it. */
struct receive {
    struct receive *next_free;
    struct message message;
    uint32_t number; /* within its channel */
    bool posted, marked;
    size_t expected, filled; /* bytes of fragments */
};

struct psm2_endpoint {
    struct endpoint endpoint;
    const struct transport_options *options;
    uint64_t lane_key;
    bool tag60;
    struct doorbell bell;

    psm2_ep_t ep;
    psm2_mq_t mq;
    psm2_epid_t epid;
    psm2_epaddr_t peer; /* NULL before connecting, and after the peer's goodbye */
    uint64_t rendezvous_above;
    int fragment_handler;
    size_t fragment_size;

    struct receive receives[TRANSPORT_CHANNELS * TRANSPORT_MOST_POSTED], *free, *filling;
    uint32_t posted[TRANSPORT_CHANNELS], sent[TRANSPORT_CHANNELS];
    unsigned unfinished_sends;
    unsigned awaiting_fragments; /* receives whose marker came first */
    bool stray_fragment, peer_left;
    struct {
        json_int_t inject, eager, rendezvous, active_messages;
    } counts;
};

/* Whether `code` is success. If not, fails with `what` and libpsm2's own words. */
bool psm2_succeeded(psm2_error_t code, const char *what, struct error *err);

/* ---- port.c: what sysfs says of a unit. What cannot be read there passes. ---- */

/* Fails with LANE_FAILED if the link is down, and with INVALID for a setting that cannot work. */
bool port_is_usable(const struct transport_options *options, int unit, struct error *err);
/* Fails with BUSY. libpsm2's own answer is of no use, as it remembers the first for ever. */
bool port_has_free_context(const struct transport_options *options, int unit, struct error *err);

/* ---- messages.c ---- */

bool messages_start(struct psm2_endpoint *self, struct error *err);
transport_post_fn messages_inject, messages_send, messages_receive;
int messages_poll(struct endpoint *endpoint, struct completion *completions, int most,
                  struct error *err);
/* Asks the peer to let go of this endpoint. */
void messages_say_goodbye(struct psm2_endpoint *self);

/* ---- fragments.c: bulk data as active messages ---- */

bool fragments_start(struct psm2_endpoint *self, struct error *err);
/* Makes fragments no longer than a packet to the connected peer on an adapter. */
bool fragments_fit_path(struct psm2_endpoint *self, struct error *err);
/* Sends the bytes of the channel's next message. The buffer is free on return. */
bool fragments_send(struct psm2_endpoint *self, const struct message *message, struct error *err);

/* What a gateway tells a peer about itself when a lane is set up. Any thread. */
#pragma once

#include "base/codec.h"
#include "base/settings.h"
#include "base/text.h"
#include "server/lanes/keys.h"
#include "transport/transport.h"

#define TRANSPORT_HFI "psm2/hfi"
#define TRANSPORT_SHM "psm2/shm"
#define TRANSPORT_VERBS "ofi/verbs"

/* What the two ends of a PSM2 lane must share. */
struct identity {
    char uuid[64];
    int64_t uid;
    bool sys_admin;
    char host[128]; /* the same for two processes that share a kernel, /dev/shm and their pids */
};

struct offered_transport {
    char name[TRANSPORT_NAME_SIZE];      /* ofi */
    char transport[TRANSPORT_NAME_SIZE]; /* ofi/net; "" until it has been loaded */
    bool available;
    bool wanted; /* the settings and the hardware say that it should be available */
    char reason[sizeof((struct error){0}.detail)]; /* why it is not */
    bool may_return;                               /* that reason may pass by itself */
};

enum {
    NO_UNIT = -1
};

struct offered_unit {
    int unit;
    uint64_t subnet; /* 0 if unknown */
    enum contexts {
        CONTEXTS_FREE,
        CONTEXTS_IDLE, /* none is free, but an idle lane can give way */
        CONTEXTS_BUSY
    } contexts;
    bool suspect; /* a lane to this peer has lately failed to open or connect on it */
};

/* Free it with codec_clear. */
struct offer {
    char node[NAME_SIZE];
    int protocol;
    struct identity identity;
    LIST_OF(offered_transport) transports; /* best first */
    int tag_layout, copy_mode;
    bool tagged_rma;
    int64_t chunk_size;
    int encrypt_lanes;
    bool serves_tls;
    struct key_share share; /* only the asker's offer has one */
    LIST_OF(offered_unit)
    units;               /* for psm2/hfi, the next in turn first. Release 410dccf lists none */
    char link_down[256]; /* why one more is not listed; or "" */
};

extern const struct codec identity_codec, offer_codec;

struct identity identity_read(const struct settings *settings);
/* This gateway's offer, as yet without transports. */
struct offer offer_from_settings(const struct settings *settings);
/* NULL if the offer does not list it. */
struct offered_transport *offer_find(const struct offer *offer, const char *name);
/* Marks a transport as not available. It may return if the code is UNAVAILABLE. */
void offer_withdraw(struct offered_transport *entry, const struct error *why);
/* Whether packets can pass between two units, as far as is known. */
bool units_meet(const struct offered_unit *one, const struct offered_unit *other);
/* Release 410dccf has only its words to tell a link that is down from a lasting lack. */
bool reason_names_a_link(const char *reason);

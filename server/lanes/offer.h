/* What a gateway tells a peer about itself when a lane is set up. Any thread. */
#pragma once

#include "base/codec.h"
#include "base/settings.h"
#include "base/text.h"
#include "transport/transport.h"

#define TRANSPORT_HFI "psm2/hfi"
#define TRANSPORT_SHM "psm2/shm"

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
};

extern const struct codec identity_codec, offer_codec;

struct identity identity_read(const struct settings *settings);
/* This gateway's offer, as yet without transports. */
struct offer offer_from_settings(const struct settings *settings);
/* NULL if the offer does not list it. */
struct offered_transport *offer_find(const struct offer *offer, const char *name);

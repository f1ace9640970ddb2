/* What two gateways must agree on before their workers may meet. Any thread. */
#pragma once

#include "server/lanes/offer.h"

struct agreement {
    char name[TRANSPORT_NAME_SIZE];      /* of the transport, as offers list it: ofi */
    char transport[TRANSPORT_NAME_SIZE]; /* ofi/net */
    char fallback[400];                  /* why a better one is not used; or "" */
    bool may_return;                     /* that may pass by itself */
    int tag_layout;
    int copy_mode; /* AUTO until the workers have tried cross-memory access */
    int64_t chunk_size;
    bool encrypted;
    char why_clear[200]; /* if one end would have it encrypted; or "" */
};

extern const struct codec agreement_codec;

/* Takes the best transport that both can use. Fails with MISMATCH or NO_TRANSPORT, or with
 * UNAVAILABLE if one may return. */
bool agreement_reach(const struct offer *ours, const struct offer *theirs,
                     struct agreement *agreement, struct error *err);
/* The part of that which the asker does itself if the peer is too old to. Fails with MISMATCH. */
bool agreement_on_encryption(const struct offer *ours, const struct offer *theirs,
                             struct agreement *agreement, struct error *err);

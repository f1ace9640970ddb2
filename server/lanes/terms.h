/* What two gateways must agree on before their workers may meet. */
#pragma once

#include "transport/transport.h"

struct terms {
    char kind[TRANSPORT_NAME_SIZE];      /* ofi */
    char transport[TRANSPORT_NAME_SIZE]; /* ofi/net */
    char fallback[400];                  /* why a better one is not used; or "" */
    int tag_layout;
    int copy_mode; /* AUTO until the workers have tried cross-memory access */
    int64_t chunk_size;
};

/* Any thread. See lanes_identity. */
json_t *identity_describe(const struct settings *settings);
/* What this gateway can do and insists on. Takes `transports`, from kinds_describe. */
json_t *terms_offer(const struct settings *settings, json_t *transports);
/* Takes the best transport that both can use. Fails with MISMATCH or NO_TRANSPORT. */
bool terms_agree(const json_t *ours, const json_t *theirs, struct terms *terms, struct error *err);

json_t *terms_to_json(const struct terms *terms);
bool terms_from_json(const json_t *object, struct terms *terms, struct error *err);

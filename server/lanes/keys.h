/*
 * Agreeing on the secret of an encrypted lane. Each end sends a share in the signed set-up, and
 * both derive the secret from the shares and a cluster key. Any thread.
 */
#pragma once

#include "base/codec.h"
#include "server/peers/peers.h"

/* Nothing in it is secret. */
struct key_share {
    char nonce[DERIVED_SIZE]; /* "" from release 410dccf, which cannot encrypt */
    /* They tell which cluster keys this end has, since there are two while the key is changed. */
    char key_ids[CLUSTER_KEYS][DERIVED_SIZE];
};

extern const struct codec key_share_codec;

bool key_share_make(struct key_share *share, struct error *err);
bool keys_agree(const struct key_share *asker, const struct key_share *asked,
                char secret[DERIVED_SIZE], struct error *err);

#include "server/lanes/keys.h"

#include "base/secret.h"

#include <string.h>

#define KEY_ID "psmgate lane key id 1"

CODEC(key_share, FIELD(key_share, nonce), FIELD_NAMED(key_share, key_ids[0], "key_id"),
      FIELD_NAMED(key_share, key_ids[1], "second_key_id"));

bool key_share_make(struct key_share *share, struct error *err)
{
    char random[SECRET_SIZE];
    secret_make(random);
    *share = (struct key_share){0};
    memcpy(share->nonce, random, sizeof share->nonce - 1);
    for (unsigned key = 0; key < CLUSTER_KEYS; key++)
        peers_derive(key, share->nonce, KEY_ID, share->key_ids[key]);
    return *share->key_ids[0] || fail(err, STATUS_LANE_FAILED, "cannot derive a lane's key");
}

/* Where a share lists one of our cluster keys; CLUSTER_KEYS if it does not. */
static unsigned rank_of(const struct key_share *share, unsigned key)
{
    char id[DERIVED_SIZE];
    unsigned rank = peers_derive(key, share->nonce, KEY_ID, id) ? 0 : CLUSTER_KEYS;
    while (rank < CLUSTER_KEYS && strcmp(share->key_ids[rank], id))
        rank++;
    return rank;
}

/* Both ends take the first of the asker's keys that the other has too. */
bool keys_agree(const struct key_share *asker, const struct key_share *asked,
                char secret[DERIVED_SIZE], struct error *err)
{
    char salt[2 * DERIVED_SIZE];
    snprintf(salt, sizeof salt, "%s %s", asker->nonce, asked->nonce);
    for (unsigned rank = 0; rank < CLUSTER_KEYS; rank++)
        for (unsigned key = 0; key < CLUSTER_KEYS; key++)
            if (rank_of(asker, key) == rank && rank_of(asked, key) < CLUSTER_KEYS)
                return peers_derive(key, salt, "psmgate lane secret 1", secret) ||
                       fail(err, STATUS_LANE_FAILED, "cannot derive a lane's key");
    return fail(err, STATUS_LANE_FAILED, "the cluster key changed while the lane was set up");
}

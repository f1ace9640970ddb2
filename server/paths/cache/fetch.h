/*
 * Brings single entries of a source's table up to date. Whoever wants what is already being
 * fetched waits for that, so the SA is asked once. For the loop's thread.
 */
#pragma once

#include "server/paths/cache/source.h"

enum {
    MOST_FETCHES = 8192,
    MOST_REFRESHED_GROUPS = MOST_NODE_GROUPS + MOST_SERVICES + 2,
};

/*
 * `waiter` may be NULL. When it is told no error, the table holds what the SA said, which may be
 * nothing. These return false, and never call it, if the source can take no more.
 */
bool fetch_node(struct source *source, const struct destination *destination,
                struct waiter *waiter);
bool fetch_group(struct source *source, const struct node *node, struct group_key key,
                 struct waiter *waiter);
/* Why they returned false. */
void fetch_refusal(const struct source *source, struct error *err);

/* The groups that are kept current for a node: the configured ones, and those once looked up. */
size_t keys_to_refresh(const struct source *source, const struct node *node,
                       struct group_key keys[MOST_REFRESHED_GROUPS]);
/* The virtual fabric of a service id that scans cover, or NULL. */
const struct fabric_record *fabric_of_service(const struct source *source, uint64_t service_id);

/*
 * Which nodes to ask about a key. Each name and address has three index nodes, chosen by rendezvous
 * hashing, so every node with the same list of peers chooses the same ones. A node tells them which
 * keys it holds; the entry itself stays with it. For the names loop.
 */
#pragma once

#include "base/callback.h"

enum {
    INDEX_NODES = 3
};

void index_nodes_start(void);
void index_nodes_stop(void);

/* Their names, which may include this node's. They last until the loop's next turn. */
size_t index_nodes_of(const char *key, const char *index_nodes[INDEX_NODES]);

/* Delays a callback until the index nodes that can be reached have recorded a change. */
struct held_reply;
struct held_reply *held_reply_new(void);
/* Takes `result` and `held`, which may be NULL. */
void held_reply_send(struct held_reply *held, struct callback callback, json_t *result);

/* Tells a key's index nodes whether this node holds it now. `held` may be NULL. */
void index_nodes_announce(const char *key, struct held_reply *held);
/* Takes {node}, a peer that has restarted and may have lost what it was told. */
call_fn index_nodes_on_restart;

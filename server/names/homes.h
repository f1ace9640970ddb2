/*
 * Who to ask about a key. Each name and address has three "homes" among the nodes, chosen by
 * rendezvous hashing, which every node with the same list of peers works out alike. A node tells
 * the homes which keys it holds; the entry itself stays with it. For the names loop.
 */
#pragma once

#include "base/callback.h"

enum {
    HOMES = 3
};

void homes_start(void);
void homes_stop(void);

/* The homes' names, this node's perhaps among them; they last until the loop's next turn. */
size_t homes_of(const char *key, const char *homes[HOMES]);

/* Holds an answer back until the homes that can be reached have heard of a change. */
struct receipt;
struct receipt *receipt_new(void);
/* Takes `result` and the receipt, which may be NULL. */
void receipt_answer(struct receipt *receipt, struct callback callback, json_t *result);

/* Tells a key's homes whether this node holds it now. `receipt` may be NULL. */
void homes_announce(const char *key, struct receipt *receipt);
/* Takes {node}, a peer that has restarted and may have lost what it was told. */
call_fn homes_on_restart;

/* Ordinary users as callers: looking them up, and their personal tokens. Any thread. */
#pragma once

#include "base/actor.h"
#include "base/pool.h"
#include "base/settings.h"

enum {
    TOKEN_SIZE = 320,
    LONGEST_TOKEN_SECONDS = 30 * 86400
};

bool users_start(const struct settings *settings, struct error *err);
void users_stop(void);

/* The user database may be slow, so it is asked on a thread of its own. The caller holds this. */
struct user_lookup {
    struct job job;     /* the caller sets `done` */
    struct actor actor; /* with a name or a uid; it gets the other if the user is known */
    struct error err;   /* its code is set if this node would not act as that user */
};
void users_look_up(struct user_lookup *lookup);

/* A token is a user's name and uid and two times, signed with the cluster key. */
void token_make(const struct actor *actor, double expires_at, char token[TOKEN_SIZE]);
bool token_is_personal(const char *token);
/* Fails with UNAUTHORIZED if it is altered, expired or revoked. */
bool token_read(const char *token, struct actor *actor, struct error *err);
/* Ends the user's tokens so far, on every peer. Gives {user, unreached}: those are told later. */
void tokens_revoke(const char *user, struct callback callback);

/* For users.c. */
bool tokens_start(struct error *err);
void tokens_stop(void);

/* What passes through this node now, whoever drives it. Any thread. */
#pragma once

#include "worker/messages/messages.h"

struct passage {
    uint64_t transfer;
    char *driver, *user, *peer, *location;
    enum transfer_kind kind;
    enum passing_role {
        PASSING_SENDS,
        PASSING_RELAYS,
        PASSING_RECEIVES,
        PASSING_REMOVES
    } role;
};

struct passing {
    const char *viewer; /* the one user whose attempts are listed, or "" */
    LIST_OF(passage) attempts;
};
extern const struct codec passing_codec;

void passing_add(struct passing *list, const struct attempt_plan *plan, enum passing_role role,
                 const char *peer, const char *export, const char *path);

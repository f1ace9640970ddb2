/*
 * Acting as a user. This is all of psmgate that needs privilege: CAP_SETUID and CAP_SETGID.
 *
 * One thread at a time takes the user's file system ids and groups, and gives up every capability
 * that overrides a mode or a quota. So the kernel decides each access. The real and effective ids
 * stay the gateway's, so the user can neither signal nor trace it. Any thread that may block.
 */
#pragma once

#include "base/actor.h"
#include "base/settings.h"

#include <sys/types.h>

enum {
    MOST_GROUPS = 1024
};

struct user {
    uid_t uid;
    gid_t gid;
    int group_count;
    gid_t groups[MOST_GROUPS];
};

/* Fails, with the remedy, if this process lacks the two capabilities. */
bool user_can_be_entered(struct error *err);
/* Sets the actor's name from its uid. */
bool user_find_name(struct actor *actor, const char *node, struct error *err);
/* Looks the actor's name up. Fails with FORBIDDEN if this node does not know it, or refuses it. */
bool user_find(const struct actor *actor, const struct settings *settings, struct user *user,
               struct error *err);

/* Until user_leave, which is safe at any time. `user` must live that long. NULL does nothing. */
bool user_enter(const struct user *user, struct error *err);
void user_leave(void);
/* Brackets work in the state folder, which only the gateway may reach. Both keep errno. */
const struct user *user_pause(void);
void user_resume(const struct user *paused);

/* Who owns the files that this thread makes. */
uid_t user_present_uid(void);
/* Whether this thread may make names in an open folder. Sets errno. */
bool user_may_write(int folder);

/*
 * Gateways with user exports, and real users: alice and bob, who are in the group `project`, and
 * carol. They exist only in the test's mount namespace, so the test needs root.
 */
#pragma once

#include "tests/copying/copying.h"

enum {
    ALICE = 41001,
    BOB,
    CAROL,
    PROJECT = 41100,
    GATEWAY = 470
};

/*
 * cluster_new, with "data" as a user export that holds a private folder for each user and a shared
 * `project`, and "own" as an ordinary export. The gateways run as the packaged unit with its
 * drop-in does: as a system user with two capabilities.
 */
struct cluster cluster_for_users(const char *hostlist);
/* Shell words that run a command as that user, with psmgate pointed at the gateway's socket. */
char *as(const char *user, const struct gateway *gateway);
/* Runs `psmgate WORDS` so, expects the exit status, and returns all that it printed. */
char *run_as(int status, const char *user, const struct gateway *gateway, const char *words, ...)
    PRINTF(4, 5);
/* The gateway as the user reaches it over HTTP, with a personal token. */
struct gateway *seen_by(const char *user, const struct gateway *gateway);
/* Makes a path, and all below it, the user's. */
void give_to(const char *user, const char *path);
/* "owner:group mode" */
char *ownership(const char *path);

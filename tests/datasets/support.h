/* What the tests of mirrors, verifies, removes and gathers share. */
#pragma once

#include "tests/faultyfs/faultyfs.h"

#define MIRROR "'delete':true,'existing':'update'"

/* A transfer's changes, sorted, as "change node path" lines. They are read in pages of `limit`. */
char *changes_of(const struct gateway *gateway, const json_t *transfer, int limit);
/* Runs shell commands in a folder of the gateway's export, which is made first. */
char *shell_in(const struct gateway *gateway, const char *folder, const char *commands);
/* Every path below the gateway's export, sorted, each followed by a space. */
char *paths_of(const struct gateway *gateway);
struct response post_remove(const struct gateway *gateway, const char *location,
                            const char *options);

/*
 * The default state folder: psmgate/NODE under XDG_STATE_HOME, as a home may be shared by all
 * nodes. Earlier releases kept their state in psmgate/ itself; the first node to start takes that
 * over. Any thread that may block.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

void state_folder_default(const char *node, char folder[PATH_MAX]);
/*
 * For a gateway that is about to use the default. Takes an earlier release's folder if it is free,
 * and leaves a note for state_folder_of_host. The default may differ afterwards.
 */
void state_folder_claim(const char *node);
/* The folder of the gateway that last started on this host, whatever its node's name. */
bool state_folder_of_host(char folder[PATH_MAX]);

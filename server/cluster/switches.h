/* Finding the switches on which several troubled nodes hang. Pure functions; any thread. */
#pragma once

#include <jansson.h>

/* Notes a finding or a cause of a node in `switches`, an object that is empty at first. */
void switches_note(json_t *switches, const char *node, const json_t *finding);
/* Takes `switches`. [{code, severity, description, guid, nodes, summary, remedy}] */
json_t *switches_suspected(json_t *switches);

/* What `why` shares with other commands. */
#pragma once

#include <jansson.h>

/* Prints each switch on which several troubled nodes hang. */
void print_switches(const json_t *findings);

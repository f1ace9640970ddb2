/* Running a command for each node of a hostlist, with equal answers folded together. */
#pragma once

#include "cli/command.h"

/* With one node or none, it only runs the command. The status is the worst of the nodes'. */
enum exit_status run_on_each_node(const struct command *command, char **operands);

/* The client commands. They use only the public REST API, and all run on the main thread. */
#pragma once

/* Takes the program's whole command line and returns its exit status. */
int cli_main(int argc, char **argv);
/* The part of the man page that is made from the table of commands. */
void cli_print_manual(void);

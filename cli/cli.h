/* The client commands. They use only the public REST API. */
#pragma once

/* Takes the program's whole command line and returns its exit status. */
int cli_main(int argc, char **argv);

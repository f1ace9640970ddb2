/* `psmgate init`: one folder of configuration and secrets that serves every node of a cluster. */
#pragma once

/* Takes the words after "init", and returns the exit status. */
int init_main(int argc, char **argv);

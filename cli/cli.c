#include "cli/cli.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

int cli_main(int argc, char **argv)
{
    if (argc > 1 && !strcmp(argv[1], "--version")) {
        puts("psmgate " PSMGATE_VERSION);
        return 0;
    }
    bool asked = argc > 1 && !strcmp(argv[1], "--help");
    fputs("Usage: psmgate serve [--help] [--SETTING VALUE]...\n", asked ? stdout : stderr);
    return asked ? 0 : 2;
}

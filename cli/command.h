/* The table of commands, which drives parsing, --help, the man page and completion. */
#pragma once

#include "cli/exit.h"

#include <stdint.h>

struct cli_option {
    const char *name;
    char letter;
    const char *value; /* NULL for a switch; else a placeholder, or the choices as "a|b" */
    const char *help;
};

struct command {
    const char *name;
    const char *operands; /* as in the usage line; completion reads the placeholders */
    size_t fewest, most;
    const char *summary;
    const char *details;                      /* lines of 78 columns at most; may be NULL */
    const char *examples;                     /* one a line, each without "psmgate" */
    struct cli_option options[24];            /* ends with an empty row */
    enum exit_status (*run)(char **operands); /* NULL-terminated; NULL if main() runs the command */
    enum {
        ONE_NODE,
        NODES_IN_OPTION, /* --node may be a hostlist */
        NODES_IN_OPERAND
    } nodes;
    /* Reports a failure and gives the exit status, where a monitor fixes its own. Optional. */
    int (*report_failure)(const char *detail);
};

extern const struct command cp_command, transfers_command, cancel_command, retry_command,
    ls_command, units_command, paths_command, resolve_command, names_command, peers_command,
    probe_command, drain_command, doctor_command, check_command, config_command, reload_command,
    ping_command, token_command, why_command, linktest_command, sync_command, verify_command,
    rm_command;

/* Ends with NULL. */
extern const struct command *const commands[];
extern const struct cli_option common_options[];

#define FOR_EACH_COMMAND(each)                                                                     \
    for (const struct command *const *(each) = commands; *(each); (each)++)
#define FOR_EACH_OPTION(each, options)                                                             \
    for (const struct cli_option *(each) = (options); (each)->name; (each)++)
#define NODES_OPTION                                                                               \
    {                                                                                              \
        "node", 0, "NODES", "Ask these peers, a hostlist, through the gateway."                    \
    }
#define USER_OPTION                                                                                \
    {                                                                                              \
        "user", 0, "NAME", "For an administrator: act for this user."                              \
    }
#define NODE_OPTION                                                                                \
    {                                                                                              \
        "node", 0, "NODE", "Ask this peer, through the gateway."                                   \
    }

/* NULL if there is none. */
const struct command *command_find(const char *name);
/* The index of the first word from `first` on that is neither a common option nor its value. */
int skip_common_options(int first, int argc, char **argv);

/* Reads the options, wherever they stand, and returns the other words. `command` may be NULL. */
char **options_parse(const struct command *command, int argc, char **argv);
bool option_given(const char *name);
/* The last value, or NULL. */
const char *option_text(const char *name);
void option_replace(const char *name, const char *value);
/* Every value, as an array, or NULL. */
json_t *option_list(const char *name);
/* Each gives `otherwise` for an option that is absent, and quits on a bad value. */
int64_t option_int(const char *name, int64_t min, int64_t max, int64_t otherwise);
int64_t option_rate(const char *name, int64_t otherwise);
double option_seconds(const char *name, double otherwise);

void print_overview(FILE *out);
void print_help(const struct command *command);
/* Prints what may follow: `line` is the command line up to the cursor. */
void complete(const char *line);

#include "cli/cli.h"

#include "cli/command.h"
#include "cli/each_node.h"
#include "cli/output.h"

#include <errno.h>
#include <string.h>

static const struct command serve_command = {
    .name = "serve",
    .operands = "[--SETTING VALUE]...",
    .summary = "Run this node's gateway",
    .details = "psmgate serve --help lists the settings.",
    .examples = "serve --export data=/srv/data --peer b=http://127.0.0.1:7471",
};

static const struct command init_command = {
    .name = "init",
    .operands = "HOSTLIST [OPTION]...",
    .summary = "Write a configuration, a key and tokens for a cluster",
    .details = "psmgate init --help lists the options.",
    .examples = "init 'n[01-64]'",
};

const struct command *const commands[] = {&cp_command,        &sync_command,
                                          &verify_command,    &rm_command,
                                          &transfers_command, &cancel_command,
                                          &retry_command,     &ls_command,
                                          &resolve_command,   &names_command,
                                          &units_command,     &paths_command,
                                          &peers_command,     &probe_command,
                                          &linktest_command,  &why_command,
                                          &doctor_command,    &check_command,
                                          &ping_command,      &drain_command,
                                          &config_command,    &token_command,
                                          &reload_command,    &serve_command,
                                          &init_command,      NULL};

const struct command *command_find(const char *name)
{
    FOR_EACH_COMMAND(command)
        if (!strcmp((*command)->name, name))
            return *command;
    return NULL;
}

static const struct command *command_named(const char *name)
{
    const char *names = "help";
    struct error err;
    FOR_EACH_COMMAND(command)
        names = text_printf("%s|%s", names, (*command)->name);
    if (!choice_known(names, name, "command", &err))
        quit(&err);
    return command_find(name);
}

static enum exit_status help(const char *topic)
{
    const struct command *command = topic ? command_named(topic) : NULL;
    if (command)
        print_help(command);
    else
        print_overview(stdout);
    return EXIT_OK;
}

static enum exit_status run(const struct command *command, int argc, char **argv)
{
    if (!command->run)
        quit_with(STATUS_INVALID, "put '%s' first: it has options of its own", command->name);
    quit_through(command->report_failure);
    char **operands = options_parse(command, argc, argv) + 1;
    size_t count = (size_t)(argv + argc - operands);
    if (option_given("help"))
        return help(command->name);
    if (option_given("json"))
        quit_in_json();
    if (count < command->fewest || count > command->most)
        quit_with(STATUS_INVALID, "too %s arguments. Usage: psmgate %s [OPTION]... %s",
                  count < command->fewest ? "few" : "many", command->name, command->operands);
    return run_on_each_node(command, operands);
}

static enum exit_status dispatch(int argc, char **argv)
{
    if (argc == 2 && !strcmp(argv[1], "--version")) {
        puts("psmgate " PSMGATE_VERSION);
        return EXIT_OK;
    }
    if (argc == 3 && !strcmp(argv[1], "--complete")) {
        complete(argv[2]);
        return EXIT_OK;
    }
    int at = skip_common_options(1, argc, argv);
    if (at < argc) {
        const struct command *command = command_named(argv[at]);
        return command ? run(command, argc, argv) : help(argv[at + 1]);
    }
    options_parse(NULL, argc, argv);
    print_overview(option_given("help") ? stdout : stderr);
    return option_given("help") ? EXIT_OK : EXIT_BAD_USAGE;
}

int cli_main(int argc, char **argv)
{
    output_start();
    enum exit_status status = dispatch(argc, argv);
    if (fflush(stdout) || ferror(stdout))
        quit_with(STATUS_IO, "cannot write the output: %s", strerror(errno));
    return (int)status;
}

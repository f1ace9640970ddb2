/* --help and the man page, both from the table of commands. */
#include "cli/cli.h"
#include "cli/command.h"

#include <string.h>

enum {
    HELP_COLUMN = 26
};

static const char *option_form(const struct cli_option *option)
{
    return text_printf("%s--%s%s%s", option->letter ? text_printf("-%c, ", option->letter) : "",
                       option->name, option->value ? " " : "", option->value ? option->value : "");
}

static const char *usage(const struct command *command)
{
    return text_printf("psmgate %s%s%s%s", command->name, command->run ? " [OPTION]..." : "",
                       *command->operands ? " " : "", command->operands);
}

static void print_options(FILE *out, const char *title, const struct cli_option *options)
{
    if (options->name)
        fprintf(out, "\n%s:\n", title);
    FOR_EACH_OPTION(option, options) {
        int used = fprintf(out, "  %s", option_form(option));
        bool fits = used + 2 <= HELP_COLUMN;
        fprintf(out, "%s%*s%s\n", fits ? "" : "\n", HELP_COLUMN - (fits ? used : 0), "",
                option->help);
    }
}

void print_overview(FILE *out)
{
    fputs("Usage: psmgate COMMAND [OPTION]... [ARGUMENT]...\n\n"
          "Copies files between the nodes of a cluster, resolves names to fabric\n"
          "addresses, and reports on the fabric.\n\nCommands:\n",
          out);
    FOR_EACH_COMMAND(command)
        fprintf(out, "  %-11s%s\n", (*command)->name, (*command)->summary);
    print_options(out, "Options of every client command", common_options);
    fputs("\nThe local gateway and its token are found without help. PSMGATE_URL and\n"
          "PSMGATE_TOKEN name others.\n\n"
          "Exit status: 0 done, 1 failed, 2 bad usage, 3 not found, 4 not allowed,\n"
          "5 no gateway, 130 interrupted. check and ping have their own.\n\n"
          "Examples:\n"
          "  psmgate cp a:data/run7 'n[01-64]:scratch/run7'\n"
          "  psmgate peers\n"
          "  psmgate cp --help\n",
          out);
}

void print_help(const struct command *command)
{
    printf("Usage: %s\n\n%s.\n", usage(command), command->summary);
    if (command->details)
        printf("\n%s\n", command->details);
    print_options(stdout, "Options", command->options);
    if (command->run)
        print_options(stdout, "Options of every client command", common_options);
    puts("\nExamples:");
    for (char *rest = text_printf("%s", command->examples), *line; (line = strsep(&rest, "\n"));)
        printf("  psmgate %s\n", line);
}

/* Keeps what a reader would paste from turning into typographic dashes and quotes. */
static void print_roff(const char *request, const char *text)
{
    fputs(request, stdout);
    for (const char *at = text; *at; at++) {
        const char *escape = *at == '-'    ? "\\-"
                             : *at == '\'' ? "\\(aq"
                             : *at == '\\' ? "\\e"
                                           : NULL;
        if (escape)
            fputs(escape, stdout);
        else
            putchar(*at);
    }
    putchar('\n');
}

static void print_roff_options(const struct cli_option *options)
{
    FOR_EACH_OPTION(option, options) {
        print_roff(".TP\n.B ", option_form(option));
        print_roff("", option->help);
    }
}

void cli_print_manual(void)
{
    puts(".SH OPTIONS\nEvery client command takes these, before or after its name.");
    print_roff_options(common_options);
    puts(".SH COMMANDS");
    FOR_EACH_COMMAND(each) {
        const struct command *command = *each;
        print_roff(".SS ", usage(command));
        print_roff("", text_printf("%s.", command->summary));
        if (command->details)
            print_roff("", command->details);
        print_roff_options(command->options);
        puts(".PP\n.RS\n.EX");
        for (char *rest = text_printf("%s", command->examples), *line;
             (line = strsep(&rest, "\n"));)
            print_roff("psmgate ", line);
        puts(".EE\n.RE");
    }
}

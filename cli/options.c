/* The command line's options. */
#include "cli/command.h"

#include <getopt.h>
#include <inttypes.h>
#include <string.h>

enum {
    MOST_OPTIONS = 32,
    FIRST_CODE = 256 /* getopt's codes for options that have no letter */
};

const struct cli_option common_options[] = {
    {"json", 'j', NULL, "Print the gateway's JSON, for scripts."},
    {"url", 0, "URL", "The gateway: http://, https:// or unix:/PATH."},
    {"token-file", 0, "FILE", "The file that holds the token."},
    {"ca-file", 0, "FILE", "The certificates to trust, for https."},
    {"config", 0, "FILE", "The local gateway's INI file, to find it by."},
    {"state-dir", 0, "DIR", "The local gateway's state folder, likewise."},
    {"timeout", 0, "TIME", "How long to wait for an answer (60s)."},
    {"help", 'h', NULL, "Explain the command."},
    {0},
};

static json_t *given;

struct parser {
    const struct cli_option *options[MOST_OPTIONS];
    struct option longs[MOST_OPTIONS + 1];
    const char *letters, *names;
    int count;
};

static void add_options(struct parser *parser, const struct cli_option *options)
{
    FOR_EACH_OPTION(option, options) {
        parser->longs[parser->count] =
            (struct option){option->name, option->value ? required_argument : no_argument, NULL,
                            option->letter ? option->letter : FIRST_CODE + parser->count};
        parser->options[parser->count++] = option;
        parser->names = text_printf("%s|--%s", parser->names, option->name);
        if (option->letter)
            parser->letters =
                text_printf("%s%c%s", parser->letters, option->letter, option->value ? ":" : "");
    }
}

static const struct cli_option *option_by_code(const struct parser *parser, int code)
{
    for (int i = 0; i < parser->count; i++)
        if (parser->longs[i].val == code)
            return parser->options[i];
    return NULL;
}

static _Noreturn void refuse(const struct parser *parser, const char *word)
{
    const struct cli_option *option = option_by_code(parser, optopt);
    struct error err;
    if (option)
        quit_with(STATUS_INVALID, "--%s %s", option->name,
                  option->value ? text_printf("needs a value: %s", option->value)
                                : "takes no value");
    if (optopt)
        quit_with(STATUS_INVALID, "unknown option '-%c': see --help", optopt);
    choice_known(parser->names + 1, text_printf("%.*s", (int)strcspn(word, "="), word), "option",
                 &err);
    quit(&err);
}

static void record(const struct cli_option *option, const char *value)
{
    if (option->value && strchr(option->value, '|') && choice_index(option->value, value) < 0)
        quit_with(STATUS_INVALID, "--%s takes %s, not '%.64s'", option->name, option->value, value);
    if (!json_object_get(given, option->name))
        json_object_set_new(given, option->name, json_array());
    json_array_append_new(json_object_get(given, option->name),
                          json_string_nocheck(option->value ? value : ""));
}

char **options_parse(const struct command *command, int argc, char **argv)
{
    struct parser parser = {.letters = ":", .names = ""};
    given = kept(json_object());
    if (command)
        add_options(&parser, command->options);
    add_options(&parser, common_options);
    for (int code; (code = getopt_long(argc, argv, parser.letters, parser.longs, NULL)) != -1;) {
        const struct cli_option *option = option_by_code(&parser, code);
        if (!option)
            refuse(&parser, argv[optind - 1]);
        record(option, optarg);
    }
    return argv + optind;
}

int skip_common_options(int first, int argc, char **argv)
{
    for (; first < argc && *argv[first] == '-'; first++) {
        FOR_EACH_OPTION(option, common_options) {
            if (option->value && !strcmp(argv[first], text_printf("--%s", option->name))) {
                first++;
                break;
            }
        }
    }
    return first;
}

void option_replace(const char *name, const char *value)
{
    json_object_set_new(given, name, json_pack("[s]", value));
}

bool option_given(const char *name)
{
    return json_object_get(given, name);
}

const char *option_text(const char *name)
{
    const json_t *values = json_object_get(given, name);
    return json_string_value(json_array_get(values, json_array_size(values) - 1));
}

json_t *option_list(const char *name)
{
    const json_t *values = json_object_get(given, name);
    json_t *list = values ? kept(json_array()) : NULL;
    for (size_t i = 0; i < json_array_size(values); i++)
        json_array_append_new(list, json_bytes(json_string_value(json_array_get(values, i))));
    return list;
}

int64_t option_int(const char *name, int64_t min, int64_t max, int64_t otherwise)
{
    const char *text = option_text(name);
    if (text && (!parse_int(text, &otherwise) || otherwise < min || otherwise > max))
        quit_with(STATUS_INVALID, "--%s takes a whole number from %" PRId64 " to %" PRId64, name,
                  min, max);
    return otherwise;
}

int64_t option_rate(const char *name, int64_t otherwise)
{
    const char *text = option_text(name);
    struct error err;
    if (text && !parse_rate(text, &otherwise, &err))
        quit_with(STATUS_INVALID, "--%s: %s", name, err.detail);
    return otherwise;
}

double option_seconds(const char *name, double otherwise)
{
    const char *text = option_text(name);
    if (text && (!parse_seconds(text, &otherwise) || otherwise <= 0 || otherwise > 365 * 86400))
        quit_with(STATUS_INVALID, "--%s takes a time of up to a year, such as 30s, 5m or 2h", name);
    return otherwise;
}

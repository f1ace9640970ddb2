/* Completion for shells. cli/psmgate.bash passes the line, and quotes what comes back. */
#include "cli/browse.h"
#include "cli/output.h"

#include "base/settings.h"

#include <string.h>

enum {
    MOST_WORDS = 256,
    MOST_CANDIDATES = 10000,
    PATIENCE_SECONDS = 2
};

static const char *current; /* the word under the cursor */

static int give_up(const char *detail)
{
    (void)detail;
    return EXIT_OK;
}

/* A name that cannot be shown as it is cannot be put on a command line either. */
static void offer(const char *word)
{
    if (text_starts(word, current) && !strcmp(word, printable(word)))
        say("%s", word);
}

static void offer_choices(const char *choices)
{
    for (char *rest = text_printf("%s", choices), *word; (word = strsep(&rest, "|"));)
        offer(word);
}

static void offer_each(const json_t *items, const char *key, const char *before, const char *after)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        bool folder = !strcmp(text_at(item, "type"), "folder");
        offer(text_printf("%s%s%s", before, text_at(item, key), folder ? "/" : after));
    }
}

static void offer_list(const char *plural, const char *key, const char *after, size_t most)
{
    struct api_call call = {.path = text_printf("/v1/%s", plural), .timeout = PATIENCE_SECONDS};
    offer_each(member(api_list(call, plural, most), plural), key, "", after);
}

static void offer_locations(void)
{
    const char *slash = strrchr(current, '/'), *end = slash ? slash : strchr(current, ':');
    if (!end) {
        json_t *self = api_do((struct api_call){.path = "/v1/node", .timeout = PATIENCE_SECONDS});
        offer(text_printf("%s:", text_at(self, "name")));
        offer_list("peers", "name", ":", MOST_CANDIDATES);
        return;
    }
    const char *folder = text_printf("%.*s", (int)(end + 1 - current), current);
    json_t *found = browse(folder, MOST_CANDIDATES, PATIENCE_SECONDS);
    offer_each(member(found, "exports"), "name", folder, "/");
    offer_each(member(found, "entries"), "name", folder, "");
}

/* As flags for `serve`, or as bare names for `config`. */
static void offer_settings(bool as_flags)
{
    struct error err;
    struct settings *settings = settings_defaults(&err);
    json_t *rows = settings ? kept(settings_describe(settings)) : NULL;
    settings_free(settings);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        char *name = text_printf("--%s", text_at(json_array_get(rows, i), "name"));
        for (char *at = name; as_flags && (at = strchr(at, '_'));)
            *at = '-';
        offer(as_flags ? name : name + 2);
    }
}

/* `placeholder` is an option's value, or a command's operands. */
static void offer_values(const char *placeholder)
{
    if (strstr(placeholder, "SOURCE") || strstr(placeholder, "LOCATION"))
        offer_locations();
    else if (strstr(placeholder, "NODE") || strstr(placeholder, "PEER"))
        offer_list("peers", "name", "", MOST_CANDIDATES);
    else if (strstr(placeholder, "ID"))
        offer_list("transfers", "id", "", 100);
    else if (strstr(placeholder, "UNIT"))
        offer_list("units", "name", "", MOST_CANDIDATES);
    else if (strstr(placeholder, "NAME"))
        offer_list("names", "name", "", MOST_CANDIDATES);
    else if (strstr(placeholder, "[SETTING"))
        offer_settings(false);
    else if (!strcmp(placeholder, "STATES"))
        offer_choices("queued|running|succeeded|failed|cancelled");
    else if (strchr(placeholder, '|'))
        offer_choices(placeholder);
}

/* Splits as a shell does, expanding nothing. The last word, which may be empty, is the cursor's. */
static int split_words(const char *line, char *words[MOST_WORDS])
{
    char *to = words[0] = text_printf("%s", line), quote = '\0';
    int count = 1;
    for (const char *at = line; *at; at++) {
        if (*at == '\\' && quote != '\'' && at[1]) {
            *to++ = *++at;
        } else if (quote ? *at == quote : *at == '\'' || *at == '"') {
            quote = quote ? '\0' : *at;
        } else if (*at != ' ' || quote) {
            *to++ = *at;
        } else if (to > words[count - 1] && count < MOST_WORDS) {
            *to++ = '\0';
            words[count++] = to;
        }
    }
    *to = '\0';
    return count;
}

static const struct cli_option *option_with_value(const struct cli_option *options,
                                                  const char *word)
{
    FOR_EACH_OPTION(option, options)
        if (option->value && !strcmp(word, text_printf("--%s", option->name)))
            return option;
    return NULL;
}

static void offer_options(const struct cli_option *options)
{
    FOR_EACH_OPTION(option, options)
        offer(text_printf("--%s", option->name));
}

static void offer_within(const struct command *command, int count, char **words)
{
    const struct cli_option *option = option_with_value(command->options, words[count - 2]);
    if (!command->run) {
        if (*current == '-' && !strcmp(command->name, "serve"))
            offer_settings(true);
    } else if (!option && *current == '-') {
        offer_options(command->options);
        offer_options(common_options);
    } else {
        /* The line may say which gateway to ask. */
        options_parse(command, count - (option ? 2 : 1), words);
        offer_values(option ? option->value : command->operands);
    }
}

void complete(const char *line)
{
    char *words[MOST_WORDS];
    int count = split_words(line, words);
    current = words[count - 1];
    quit_through(give_up);
    if (count < 2 || option_with_value(common_options, words[count - 2]))
        return;
    int at = skip_common_options(1, count - 1, words);
    const struct command *command = at < count - 1 ? command_find(words[at]) : NULL;
    if (command) {
        offer_within(command, count, words);
    } else if (*current == '-') {
        offer_options(common_options);
    } else {
        FOR_EACH_COMMAND(each)
            offer((*each)->name);
    }
}

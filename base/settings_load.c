/* Gathering settings from the flags, the environment and the INI file. */
#include "base/settings_table.h"
#include "base/state_folder.h"
#include "base/text.h"

#include <ctype.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MOST_FILE_BYTES = 1 << 20
};

static bool read_flags(struct settings *settings, int argc, char *const argv[], struct error *err)
{
    for (int i = 0; i < argc; i++) {
        if (!text_starts(argv[i], "--"))
            return fail(err, STATUS_INVALID, "unexpected argument '%.80s': flags start with --",
                        argv[i]);
        char key[NAME_SIZE];
        const char *value = strchr(argv[i], '=');
        snprintf(key, sizeof key, "%.*s", (int)strcspn(argv[i] + 2, "="), argv[i] + 2);
        const struct setting *row = setting_find(key, err);
        if (!row)
            return fail_within(err, "--%s", key);
        if (value)
            value++;
        else if (i + 1 < argc && !text_starts(argv[i + 1], "--"))
            value = argv[++i];
        else if (row->kind == KIND_BOOL)
            value = "yes";
        else
            return fail(err, STATUS_INVALID, "--%s needs a value", key);
        if (!settings_set(settings, key, value, ORIGIN_FLAG, err))
            return fail_within(err, "--%s", key);
    }
    return true;
}

static bool set_variable(struct settings *settings, const char *key, const char *value,
                         enum setting_origin origin, struct error *err)
{
    char *copy = strdup(value);
    if (!copy)
        return fail_memory(err);
    const char *text = text_trim(copy);
    bool ok = !*text || settings_set(settings, key, text, origin, err);
    free(copy);
    return ok;
}

/*
 * Variables with our prefix that are not settings: the client's own, and those that Kubernetes
 * puts into every pod beside a Service named psmgate.
 */
static bool is_other_variable(const char *key)
{
    return !strcmp(key, "URL") || !strcmp(key, "TOKEN") || !strcmp(key, "CA_FILE") ||
           !strcmp(key, "PORT") || text_starts(key, "PORT_") || !strcmp(key, "SERVICE_HOST") ||
           text_starts(key, "SERVICE_PORT");
}

static bool read_environment(struct settings *settings, struct error *err)
{
    static const char prefix[] = "PSMGATE_";
    for (char **entry = environ; *entry; entry++) {
        const char *equals = strchr(*entry, '=');
        if (!equals || !text_starts(*entry, prefix))
            continue;
        char key[NAME_SIZE];
        const char *start = *entry + strlen(prefix);
        snprintf(key, sizeof key, "%.*s", (int)(equals - start), start);
        if (!is_other_variable(key) &&
            !set_variable(settings, key, equals + 1, ORIGIN_ENVIRONMENT, err))
            return fail_within(err, "%s%s", prefix, key);
    }
    return true;
}

static bool read_foreign_variables(struct settings *settings, struct error *err)
{
    FOR_EACH_SETTING(row) {
        const char *value = row->foreign ? getenv(row->foreign) : NULL;
        if (value && settings->origins[row->id] == ORIGIN_DEFAULT &&
            !set_variable(settings, row->key, value, ORIGIN_FOREIGN, err))
            return fail_within(err, "%s", row->foreign);
    }
    return true;
}

/* inih is not used: outside Debian it cuts lines at 200 bytes and joins indented ones. */
struct parse {
    struct settings *settings;
    int line;
    int first_line[SETTING_COUNT];
    char section[NAME_SIZE];
    struct error *err;
};

static bool set_from_file(struct parse *parse, const char *section, const char *key, char *value)
{
    size_t length = strlen(value);
    if (length >= 2 && strchr("\"'", value[0]) && value[length - 1] == value[0]) {
        value[length - 1] = '\0';
        value++;
    }
    /* Under [peers] and [exports], a line is one NAME=VALUE item. Other sections only group. */
    struct error ignored;
    const struct setting *list = setting_find(section, &ignored);
    const struct setting *row = setting_find(key, parse->err);
    if (list && list->kind == KIND_LIST && row != list) {
        /* Else a state_dir added at the end of the file would be exported. */
        if (row && row->id != SETTING_config)
            return fail(parse->err, STATUS_INVALID,
                        "%s is a setting: move it above [%s]. For an item of that name, write "
                        "'%s = %s=%.200s'",
                        key, section, list->singular, key, value);
        char item[2 * PATH_MAX];
        snprintf(item, sizeof item, "%s=%s", key, value);
        return settings_set(parse->settings, list->key, item, ORIGIN_FILE, parse->err);
    }
    if (!row)
        return false;
    if (row->id == SETTING_config)
        return fail(parse->err, STATUS_INVALID, "one file cannot name another");
    if (row->kind != KIND_LIST && parse->first_line[row->id])
        return fail(parse->err, STATUS_INVALID, "%s is already set on line %d", row->key,
                    parse->first_line[row->id]);
    parse->first_line[row->id] = parse->line;
    return settings_set(parse->settings, key, value, ORIGIN_FILE, parse->err);
}

static char *without_comment(char *line)
{
    char *at = strpbrk(line, ";#");
    while (at && at > line && !isspace((unsigned char)at[-1]))
        at = strpbrk(at + 1, ";#");
    if (at)
        *at = '\0';
    return text_trim(line);
}

static bool parse_line(struct parse *parse, char *line)
{
    const char *end = line + strcspn(line, "\r\n");
    if (end[strspn(end, "\r\n")])
        return fail(parse->err, STATUS_INVALID,
                    "a carriage return alone: end lines with LF or CR LF");
    line = without_comment(line);
    if (!*line)
        return true;
    char *mark = strpbrk(line, *line == '[' ? "]" : "=:");
    if (!mark)
        return fail(parse->err, STATUS_INVALID, "expected 'key = value'");
    *mark = '\0';
    if (*line != '[')
        return set_from_file(parse, parse->section, text_trim(line), text_trim(mark + 1));
    COPY_TEXT(parse->section, text_trim(line + 1));
    return true;
}

static bool parse_lines(struct parse *parse, FILE *file)
{
    static const char mark[] = "\xef\xbb\xbf"; /* of byte order */
    char line[2 * PATH_MAX];
    for (size_t bytes = 0; fgets(line, sizeof line, file);) {
        bool marked = !parse->line++ && text_starts(line, mark);
        bytes += strlen(line);
        if (bytes > MOST_FILE_BYTES)
            return fail(parse->err, STATUS_INVALID, "the file is longer than the limit of 1 MiB");
        if (!strchr(line, '\n') && getc(file) != EOF)
            return fail(parse->err, STATUS_INVALID, "longer than %zu bytes, or not UTF-8 text",
                        sizeof line - 2);
        if (!parse_line(parse, marked ? line + strlen(mark) : line))
            return false;
    }
    return true;
}

static bool read_file(struct settings *settings, struct error *err)
{
    const char *path = settings->config;
    struct parse parse = {.settings = settings, .err = err};
    FILE *file = fopen(path, "re");
    if (!file)
        return fail_errno(err, "cannot open the configuration %s", path);
    bool ok = parse_lines(&parse, file) || fail_within(err, "%s, line %d", path, parse.line);
    if (ferror(file))
        ok = fail_errno(err, "cannot read the configuration %s", path);
    fclose(file);
    return ok;
}

static bool default_to(struct settings *settings, const char *key, const char *folder,
                       const char *name, struct error *err)
{
    const struct setting *row = setting_find(key, err);
    char text[PATH_MAX];
    snprintf(text, sizeof text, "%s%s", folder, name);
    if (**(char **)setting_field(settings, row))
        return true;
    settings->origins[row->id] = ORIGIN_DEFAULT;
    return settings_set(settings, key, text, ORIGIN_DEFAULT, err);
}

static bool default_state_dir(struct settings *settings, struct error *err)
{
    char folder[PATH_MAX];
    if (*settings->state_dir) /* the home folder is then not looked at: it may hang */
        return true;
    state_folder_default(settings->node_name, folder);
    return default_to(settings, "state_dir", folder, "", err);
}

/* The defaults that depend on the host or on other settings. */
static bool complete(struct settings *settings, struct error *err)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    host[strcspn(host, ".")] = '\0';
    if (settings->origins[SETTING_prog_interval] == ORIGIN_DEFAULT && *settings->prog_affinity)
        settings->prog_interval = 1;
    cpu_set_t cpus;
    if (settings->origins[SETTING_http_threads] == ORIGIN_DEFAULT &&
        !sched_getaffinity(0, sizeof cpus, &cpus))
        settings->http_threads = MIN(settings->http_threads, MAX(1, CPU_COUNT(&cpus) / 2));
    if (settings->origins[SETTING_name_server] == ORIGIN_DEFAULT &&
        (getenv("OMPI_COMM_WORLD_RANK") || getenv("PMI_RANK") || getenv("PMIX_RANK")))
        settings->name_server = false;
    return default_to(settings, "node_name", name_valid(host) ? host : "localhost", "", err) &&
           default_to(settings, "uuid", setting_find("uuid", err)->initial, "", err) &&
           default_state_dir(settings, err);
}

static bool default_files(struct settings *settings, const char *state_dir, struct error *err)
{
    return default_to(settings, "token_file", state_dir, "/token", err) &&
           default_to(settings, "cluster_key_file", state_dir, "/cluster.key", err) &&
           default_to(settings, "audit_file", state_dir, "/audit.log", err);
}

/* `state_dir` is that of the running gateway, or NULL. */
static struct settings *load(int argc, char *const argv[], const char *state_dir, struct error *err)
{
    struct settings *settings = settings_defaults(err);
    if (settings && read_flags(settings, argc, argv, err) && read_environment(settings, err) &&
        (!*settings->config || read_file(settings, err)) && read_foreign_variables(settings, err) &&
        complete(settings, err) &&
        default_files(settings, state_dir ? state_dir : settings->state_dir, err))
        return settings;
    settings_free(settings);
    return NULL;
}

struct settings *settings_load(int argc, char *const argv[], struct error *err)
{
    return load(argc, argv, NULL, err);
}

static bool carry_over(struct settings *fresh, const struct settings *running,
                       const struct setting *row, json_t *outcome, struct error *err)
{
    char *before = settings_text(running, row->id), *after = settings_text(fresh, row->id);
    bool ok = (before && after) || fail_memory(err);
    if (ok && strcmp(before, after)) {
        json_array_append_new(json_object_get(outcome, row->reloads ? "changed" : "needs_restart"),
                              json_string(row->key));
        if (!row->reloads) {
            fresh->origins[row->id] = ORIGIN_DEFAULT;
            ok = settings_set(fresh, row->key, before, ORIGIN_FLAG, err);
            fresh->origins[row->id] = running->origins[row->id];
        }
    }
    free(before);
    free(after);
    return ok;
}

struct settings *settings_reload(int argc, char *const argv[], const struct settings *running,
                                 json_t **outcome, struct error *err)
{
    struct settings *fresh = load(argc, argv, running->state_dir, err);
    *outcome = json_pack("{s[] s[]}", "changed", "needs_restart");
    FOR_EACH_SETTING(row) {
        if (fresh && !carry_over(fresh, running, row, *outcome, err)) {
            settings_free(fresh);
            return NULL;
        }
    }
    return fresh;
}

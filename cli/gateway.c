#include "cli/gateway.h"

#include "base/file.h"
#include "base/secret.h"
#include "base/settings.h"
#include "base/state_folder.h"
#include "cli/command.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define SYSTEM_SOCKET "/run/psmgate/api.sock"

/* What this host's own settings say. */
struct local {
    const char *url; /* NULL if no gateway has run with this state folder */
    const char *state_dir, *listen, *token_file, *ca_file;
    bool was_named, token_was_named;
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    value = value ? text_trim(text_printf("%s", value)) : "";
    return *value ? value : NULL;
}

/* A running gateway leaves notes of where it listens and of where its token is. */
static const char *read_note(const char *state_dir, const char *name)
{
    char text[PATH_MAX];
    struct error err;
    if (file_read_text(text_printf("%s/%s", state_dir, name), text, sizeof text, &err))
        return text_printf("%s", text);
    return NULL;
}

/* A gateway that was given a name by a flag has another default folder than we would guess. */
static const char *find_state_dir(const struct settings *settings)
{
    char folder[PATH_MAX];
    bool guessed = settings->origins[SETTING_state_dir] == ORIGIN_DEFAULT &&
                   settings->origins[SETTING_node_name] == ORIGIN_DEFAULT;
    return text_printf("%s",
                       guessed && state_folder_of_host(folder) ? folder : settings->state_dir);
}

static struct local read_local(void)
{
    static const char *const shared[] = {"config", "state-dir"};
    char *flags[COUNT_OF(shared)];
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(shared); i++)
        if (option_given(shared[i]))
            flags[count++] = text_printf("--%s=%s", shared[i], option_text(shared[i]));
    struct error err;
    struct settings *settings = settings_load(count, flags, &err);
    if (!settings)
        quit_with(STATUS_INVALID, "%s", err.detail);
    const char *state_dir = find_state_dir(settings);
    struct local local = {
        .url = read_note(state_dir, "url"),
        .state_dir = state_dir,
        .listen = text_printf("%s", settings->listen),
        .token_file = text_printf("%s", settings->token_file),
        .ca_file = *settings->tls_ca_file ? text_printf("%s", settings->tls_ca_file) : NULL,
        .was_named = *settings->config || settings->origins[SETTING_state_dir] != ORIGIN_DEFAULT,
        .token_was_named = settings->origins[SETTING_token_file] != ORIGIN_DEFAULT};
    const char *noted = read_note(state_dir, "token_path");
    if (noted && !local.token_was_named)
        local.token_file = noted;
    settings_free(settings);
    return local;
}

static void set_url(struct gateway *gateway, const char *given, const char *origin)
{
    char *url = text_trim(text_printf("%s", given));
    for (size_t length = strlen(url); length > 1 && url[length - 1] == '/';)
        url[--length] = '\0';
    gateway->origin = origin;
    gateway->url = url;
    if (!strncasecmp(url, "unix:", 5))
        gateway->socket = url + 5;
    else if (!strstr(url, "://"))
        gateway->url = text_printf("http://%s", url);
    else if (strncasecmp(url, "http://", 7) && strncasecmp(url, "https://", 8))
        quit_with(STATUS_INVALID,
                  "the URL from %s must start with http://, https:// or unix:", origin);
}

static void choose_local_url(struct gateway *gateway, const struct local *local)
{
    if (local->url)
        set_url(gateway, local->url, text_printf("%s/url", local->state_dir));
    else if (local->was_named)
        quit_with(STATUS_NO_GATEWAY,
                  "cannot read %s/url: start the gateway with psmgate serve, or set PSMGATE_URL",
                  local->state_dir);
    else if (!access(SYSTEM_SOCKET, F_OK))
        set_url(gateway, "unix:" SYSTEM_SOCKET, "the system's service");
    else
        set_url(gateway, local->listen, "the default");
}

static void set_token(struct gateway *gateway, const char *token, const char *origin)
{
    for (const char *at = token; *at; at++)
        if (*at <= ' ' || *at > '~')
            quit_with(STATUS_INVALID, "the token in %s must be one word of printable ASCII",
                      origin);
    gateway->token = text_printf("%s", token);
    gateway->token_hint = text_printf("the token came from %s", origin);
}

/* Many commands need no token, so a file that was only guessed may be unreadable. */
static void read_token(struct gateway *gateway, const char *path, bool required)
{
    char token[SECRET_SIZE];
    struct error err;
    if (secret_load(path, false, token, &err))
        set_token(gateway, token, path);
    else if (required)
        quit_with(STATUS_INVALID, "%s", err.detail);
    else
        gateway->token_hint = text_printf("%s; %s", err.detail, gateway->token_hint);
}

struct gateway gateway_find(void)
{
    struct gateway gateway = {.token_hint = "set PSMGATE_TOKEN, or give --token-file"};
    gateway.ca_file =
        option_given("ca-file") ? option_text("ca-file") : variable("PSMGATE_CA_FILE");
    if (option_given("url"))
        set_url(&gateway, option_text("url"), "--url");
    else if (variable("PSMGATE_URL"))
        set_url(&gateway, variable("PSMGATE_URL"), "PSMGATE_URL");
    if (option_given("token-file"))
        read_token(&gateway, option_text("token-file"), true);
    else if (variable("PSMGATE_TOKEN"))
        set_token(&gateway, variable("PSMGATE_TOKEN"), "PSMGATE_TOKEN");
    if (gateway.url && gateway.token && (gateway.ca_file || strncasecmp(gateway.url, "https", 5)))
        return gateway;

    struct local local = read_local();
    if (!gateway.url)
        choose_local_url(&gateway, &local);
    if (!gateway.ca_file)
        gateway.ca_file = local.ca_file;
    /* A token that was merely found goes to no gateway but the one that it was found with. */
    bool is_local = local.url && !strcmp(gateway.url, local.url);
    if (!gateway.token && (is_local || local.token_was_named))
        read_token(&gateway, local.token_file, false);
    return gateway;
}

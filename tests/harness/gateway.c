/* Starting, stopping and checking gateways. */
#include "tests/harness/internal.h"

#include <sys/stat.h>

static struct gateway *gateways[64];
static size_t gateway_count;

static void write_secret(const char *path, const char *secret)
{
    write_text(path, secret);
    assert_int_equal(chmod(path, 0600), 0);
}

struct gateway *gateway_new(const char *name)
{
    assert_true(gateway_count < COUNT_OF(gateways));
    struct gateway *gateway = gateways[gateway_count++] = keep(calloc(1, sizeof *gateway));
    gateway->name = format("%s", name);
    gateway->port = test_port();
    gateway->url = format("http://%s:%d", test_host(), gateway->port);
    gateway->token = format("write-token-of-the-gateway-%s", name);
    gateway->dir = format("%s/%s", test_dir(), name);
    gateway->state = format("%s/state", gateway->dir);
    gateway->data = format("%s/data", gateway->dir);
    gateway->log = format("%s/log", gateway->dir);
    gateway->program = PSMGATE;
    gateway->prefix = "";
    write_secret(format("%s/token", gateway->dir), gateway->token);
    write_secret(format("%s/cluster.key", test_dir()), "the-cluster-key-of-this-test");
    mkdir(gateway->data, 0755);

    gateway_set(gateway, "node_name", "%s", name);
    gateway_set(gateway, "listen", "%s:%d", test_host(), gateway->port);
    gateway_set(gateway, "state_dir", "%s", gateway->state);
    gateway_set(gateway, "export", "data=%s", gateway->data);
    gateway_set(gateway, "token_file", "%s/token", gateway->dir);
    gateway_set(gateway, "cluster_key_file", "%s/cluster.key", test_dir());
    gateway_set(gateway, "allow_plain_http", "yes");
    gateway_set(gateway, "transports", "psm2");
    gateway_set(gateway, "name_server", "no");
    gateway_env(gateway, "PSMGATE_HTTP_THREADS", "2");  /* whatever the number of cores */
    gateway_set(gateway, "path_resolution", "derived"); /* never the SA of the machine at hand */
    return gateway;
}

void gateway_set(struct gateway *gateway, const char *key, const char *format_text, ...)
{
    FORMAT_ARGS(value, format_text);
    assert_true(gateway->flag_count < COUNT_OF(gateway->flags));
    gateway->flags[gateway->flag_count++] = format("--%s=%s", key, value);
}

void gateway_unset(struct gateway *gateway, const char *key)
{
    size_t kept = 0;
    for (size_t i = 0; i < gateway->flag_count; i++)
        if (!text_starts(gateway->flags[i], format("--%s=", key)))
            gateway->flags[kept++] = gateway->flags[i];
    gateway->flag_count = kept;
}

void gateway_env(struct gateway *gateway, const char *name, const char *format_text, ...)
{
    FORMAT_ARGS(value, format_text);
    assert_true(gateway->environment_count < COUNT_OF(gateway->environment));
    gateway->environment[gateway->environment_count++] = format("%s=%s", name, value);
}

void gateway_link(struct gateway *one, struct gateway *other)
{
    gateway_set(one, "peer", "%s=%s", other->name, other->url);
    gateway_set(other, "peer", "%s=%s", one->name, one->url);
}

void gateway_allow(struct gateway *gateway, const char *part)
{
    assert_true(gateway->warning_count < COUNT_OF(gateway->warnings));
    gateway->warnings[gateway->warning_count++] = format("%s", part);
}

void gateways_allow(const char *part)
{
    for (size_t i = 0; i < gateway_count; i++)
        gateway_allow(gateways[i], part);
}

char *gateway_log(const struct gateway *gateway)
{
    return read_text(gateway->log);
}

static void launch(struct gateway *gateway)
{
    char *command = format("%s %s serve", gateway->prefix, gateway->program);
    for (size_t i = 0; i < gateway->flag_count; i++)
        command = format("%s '%s'", command, gateway->flags[i]);
    gateway->pid = spawn(command, gateway->log, gateway->environment, gateway->environment_count);
}

/* The file "url" appears once the listener is bound; requests then wait in its backlog. */
void gateway_start(struct gateway *gateway)
{
    const char *bound = format("%s/url", gateway->state);
    size_t logged = strlen(gateway_log(gateway));
    unlink(bound);
    launch(gateway);
    for (double end = clock_now() + 60;; clock_sleep(0.005)) {
        if (strstr(gateway_log(gateway) + logged, "is listening at") ||
            (exists(bound) && !*gateway->prefix && get(gateway, "/healthz").status == 200))
            return;
        if (!process_alive(gateway->pid) || clock_now() > end)
            FAIL("%s did not start", gateway->name);
    }
}

char *gateway_refuses(struct gateway *gateway)
{
    size_t logged = strlen(gateway_log(gateway));
    launch(gateway);
    int code = wait_within(gateway->pid, 20);
    if (code >= 0)
        gateway->pid = 0;
    if (code != 1 && code != 2)
        FAIL("%s did not refuse to start: status %d", gateway->name, code);
    return gateway_log(gateway) + logged;
}

static int end(struct gateway *gateway, int signal_number)
{
    kill(gateway->pid, signal_number);
    int code = -1;
    for (double until = clock_now() + 30; code < 0 && clock_now() < until;) {
        /* Only if need be: a SIGCONT hangs a LeakSanitizer that is just stopping the threads. */
        if (process_frozen(gateway->pid))
            kill(gateway->pid, SIGCONT);
        code = wait_within(gateway->pid, 0.05);
    }
    if (code < 0) {
        kill(gateway->pid, SIGKILL);
        wait_within(gateway->pid, 30);
    }
    gateway->pid = 0;
    return code;
}

void gateway_stop(struct gateway *gateway)
{
    assert_true(gateway->pid > 0);
    assert_int_equal(end(gateway, SIGTERM), 0);
}

void gateway_kill(struct gateway *gateway)
{
    assert_true(gateway->pid > 0);
    end(gateway, SIGKILL);
}

size_t gateway_children(const struct gateway *gateway, pid_t *pids, size_t most)
{
    return children_of(gateway->pid, pids, most);
}

static bool holds_pattern(const char *line, const char *pattern)
{
    for (char *rest = format("%s", pattern), *part; (part = strsep(&rest, "*"));) {
        line = strstr(line, part);
        if (!line)
            return false;
        line += strlen(part);
    }
    return true;
}

static bool line_is_clean(const struct gateway *gateway, const char *line)
{
    if (strstr(line, "Sanitizer") || strstr(line, "runtime error:"))
        return false;
    if (!strstr(line, "Z warn ") && !strstr(line, "\"level\":\"warn\""))
        return true;
    bool allowed = false;
    bool leak = strstr(line, "were leaked"); /* allowed only by name */
    for (size_t i = 0; i < gateway->warning_count; i++)
        allowed |= holds_pattern(line, gateway->warnings[i]) &&
                   (!leak || strstr(gateway->warnings[i], "were leaked"));
    return allowed;
}

static bool log_is_clean(const struct gateway *gateway)
{
    bool clean = true;
    for (char *rest = gateway_log(gateway), *line; (line = strsep(&rest, "\n"));) {
        if (!line_is_clean(gateway, line)) {
            fprintf(stderr, "unexpected in the log of %s: %s\n", gateway->name, line);
            clean = false;
        }
    }
    return clean;
}

bool gateways_finish(bool print_logs)
{
    bool clean = true;
    for (size_t i = 0; i < gateway_count; i++)
        if (gateways[i]->pid)
            kill(gateways[i]->pid, SIGTERM);
    for (size_t i = 0; i < gateway_count; i++) {
        int code = gateways[i]->pid ? end(gateways[i], 0) : 0;
        if (code)
            fprintf(stderr, "%s ended with status %d\n", gateways[i]->name, code);
        clean &= log_is_clean(gateways[i]) && !code;
    }
    for (size_t i = 0; i < gateway_count && (print_logs || !clean); i++)
        fprintf(stderr, "---- the log of %s ----\n%s", gateways[i]->name,
                shell("tail -n 70 '%s'", gateways[i]->log).text);
    gateway_count = 0;
    return clean;
}

/* doctor, check and ping. */
#include "base/clock.h"
#include "cli/client.h"
#include "cli/output.h"

#include <string.h>
#include <sys/param.h>

/* Leaves time to start and to print within the second. */
#define CHECK_SECONDS 0.8
enum {
    PING_SECONDS = 5,
    LONGEST_VERDICT = 200
};

/* A fix is worded for the API. Here it names the command, where a route has one. */
static const char *with_commands(const char *text)
{
    static const char *const names[][2] = {
        {"GET /v1/units/{name}/contexts", "psmgate units --holders"},
        {"GET /v1/units,", "psmgate units,"},
        {"GET /v1/health", "psmgate check"},
        {"GET /v1/doctor", "psmgate doctor"},
        {"GET /v1/transports", "psmgate doctor"}};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        for (const char *at; (at = strstr(text, names[i][0]));)
            text = text_printf("%.*s%s%s", (int)(at - text), text, names[i][1],
                               at + strlen(names[i][0]));
    return text;
}

static enum exit_status run_doctor(char **operands)
{
    json_t *report = api_do((struct api_call){.path = with_query("/v1/doctor", "peer", operands[0]),
                                              .node = option_text("node")});
    enum exit_status status = strcmp(text_at(report, "status"), "failed") ? EXIT_OK : EXIT_FAILED;
    if (shown_as_json(report))
        return status;
    const json_t *checks = member(report, "checks");
    int widest = 0;
    for (size_t i = 0; i < json_array_size(checks); i++)
        widest = MAX(widest, (int)strlen(text_at(json_array_get(checks, i), "name")));
    for (size_t i = 0; i < json_array_size(checks); i++) {
        const json_t *check = json_array_get(checks, i);
        const char *outcome = text_at(check, "status");
        say("%-7s  %-*s  %s", strcmp(outcome, "failed") ? outcome : "FAILED", widest,
            text_at(check, "name"), text_at(check, "detail"));
        if (*text_at(check, "fix"))
            say("%-7s  %*s  %s", "", widest, "fix:", with_commands(text_at(check, "fix")));
    }
    say_if_simulated(report);
    return status;
}

const struct command doctor_command = {
    .name = "doctor",
    .operands = "[PEER]",
    .most = 1,
    .summary = "Check the node's set-up, and its way to a peer",
    .details = "Each warning and failure names its fix. Exits 1 if a check has failed.",
    .examples = "doctor\n"
                "doctor b\n"
                "doctor --node b c",
    .options = {NODES_OPTION},
    .run = run_doctor,
    .nodes = NODES_IN_OPTION,
};

/* Nagios's exit statuses. */
enum verdict {
    VERDICT_OK,
    VERDICT_WARNING,
    VERDICT_CRITICAL,
    VERDICT_UNKNOWN
};

/* To Nagios a bar starts the performance data, and a drain reason passes through shells. */
static int give_verdict(enum verdict verdict, const char *reason, bool simulated)
{
    static const char *const words[] = {"OK", "WARNING", "CRITICAL", "UNKNOWN"};
    char *line =
        text_printf("PSMGATE %s%s: %s", words[verdict], simulated ? " (simulated)" : "", reason);
    for (char *at = line; *at; at++)
        if (*at < ' ' || *at > '~' || strchr("|\"'`$\\", *at))
            *at = strchr("\"'`", *at) ? ' ' : '?';
    if (strlen(line) > LONGEST_VERDICT)
        line = text_printf("%.*s...", LONGEST_VERDICT - 3, line);
    if (!shown_as_json(kept(json_pack("{ss ss}", "status", words[verdict], "reason", line))))
        say("%s", line);
    return (int)verdict;
}

static int report_unknown(const char *detail)
{
    return give_verdict(VERDICT_UNKNOWN, detail, false);
}

static json_t *ask_before(double deadline, const char *path)
{
    return api_do((struct api_call){
        .path = path, .node = option_text("node"), .timeout = MAX(deadline - clock_now(), 0.001)});
}

static enum exit_status run_check(char **operands)
{
    (void)operands;
    double deadline = clock_now() + CHECK_SECONDS;
    int64_t wanted = option_int("units", 1, 64, 0);
    json_t *health = ask_before(deadline, "/v1/health"), *findings = member(health, "findings");
    json_t *node = ask_before(deadline, "/v1/node");
    int64_t active = int_at(member(node, "units"), "active");
    int verdict = choice_index("ok|warning|critical", text_at(health, "status"));
    const char *reason = "";
    for (size_t i = 0; i < json_array_size(findings); i++)
        reason = text_printf("%s; %s", reason, text_at(json_array_get(findings, i), "summary"));
    if (active < wanted) {
        verdict = VERDICT_CRITICAL;
        reason =
            text_printf("; %s, expected %d%s", counted(active, "active unit"), (int)wanted, reason);
    }
    reason = text_printf("%s%s", *reason ? reason + 2 : counted(active, "active unit"),
                         bool_at(node, "drained") ? "; drained by an administrator" : "");
    return (enum exit_status)give_verdict(verdict < 0 ? VERDICT_UNKNOWN : (enum verdict)verdict,
                                          reason, bool_at(health, "simulated"));
}

const struct command check_command = {
    .name = "check",
    .operands = "",
    .summary = "Give the fabric's health in one line, for Nagios or Slurm",
    .details = "Answers within a second, unless --timeout allows more. Exits 0 for OK, 1 for\n"
               "WARNING, 2 for CRITICAL, and 3 for UNKNOWN: no answer, or bad usage.",
    .examples = "check\n"
                "check --units 2",
    .options = {{"units", 0, "NUMBER", "With fewer active units, the node is critical."},
                NODES_OPTION},
    .run = run_check,
    .report_failure = report_unknown,
    .nodes = NODES_IN_OPTION,
};

static int report_dead(const char *detail)
{
    note("psmgate: %s", detail);
    return EXIT_FAILED;
}

static enum exit_status run_ping(char **operands)
{
    (void)operands;
    json_t *reply = api_do((struct api_call){.path = option_given("ready") ? "/readyz" : "/healthz",
                                             .timeout = PING_SECONDS});
    if (!shown_as_json(reply))
        say("%s", text_at(reply, "status"));
    return EXIT_OK;
}

const struct command ping_command = {
    .name = "ping",
    .operands = "",
    .summary = "Tell whether the gateway answers",
    .details = "Exits 0 if it does within 5 s, else 1, as a container's health check must.",
    .examples = "ping\n"
                "ping --ready",
    .options = {{"ready", 0, NULL, "Ask whether it can take work, too."}},
    .run = run_ping,
    .report_failure = report_dead,
};

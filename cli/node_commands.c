/* peers, probe, drain, config and reload. */
#include "cli/client.h"
#include "cli/output.h"
#include "cli/why.h"

#include <string.h>

/* The summary gives up on a silent peer after 3 s. */
enum {
    SUMMARY_SECONDS = 4
};

static const char *as_node(const json_t *node)
{
    return text_printf("%s%s", text_at(node, "name"), bool_at(node, "self") ? " (this)" : "");
}

static const char *as_reachability(const json_t *node)
{
    bool drained = !bool_at(node, "stale") && bool_at(member(node, "load"), "drained");
    return drained ? "drained" : text_at(node, "state");
}

static const char *as_health(const json_t *node)
{
    return text_printf("%s%s", as_text(member(node, "health.status")),
                       bool_at(node, "simulated") ? " (simulated)" : "");
}

static const char *as_trouble(const json_t *node)
{
    const json_t *findings = member(node, "health.findings");
    size_t count = json_array_size(findings);
    if (!count || json_is_object(member(node, "error")))
        return as_text(member(node, "error.detail"));
    return text_printf("%s%s", text_at(json_array_get(findings, 0), "summary"),
                       count > 1 ? text_printf(" (and %zu more)", count - 1) : "");
}

static enum exit_status run_peers(char **operands)
{
    static const struct column columns[] = {{"NODE", "", .format = as_node},
                                            {"STATE", "", .format = as_reachability},
                                            {"HEALTH", "", .format = as_health},
                                            {"VERSION", .path = "version"},
                                            {"LANES", "load.lanes_open", .right = true},
                                            {"RUNNING", "load.transfers_running", .right = true},
                                            {"QUEUED", "load.transfers_queued", .right = true},
                                            {"TROUBLE", "", .format = as_trouble},
                                            {0}};
    (void)operands;
    json_t *summary = api_list(
        (struct api_call){.path = "/v1/cluster/summary?limit=20000", .held = SUMMARY_SECONDS},
        "nodes", SIZE_MAX);
    if (shown_as_json(summary))
        return EXIT_OK;
    json_t *nodes = member(summary, "nodes");
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        json_t *node = json_array_get(nodes, i);
        if (bool_at(node, "stale")) { /* what was last heard must not pass for the present */
            json_object_del(node, "health");
            json_object_del(node, "simulated");
            json_object_del(node, "load");
        }
    }
    print_table(columns, nodes);
    print_switches(member(summary, "findings"));
    return EXIT_OK;
}

const struct command peers_command = {
    .name = "peers",
    .operands = "",
    .summary = "Show each node's reachability, health and load",
    .examples = "peers\n"
                "peers --json | jq -r '.nodes[] | select(.state != \"reachable\").name'",
    .run = run_peers,
};

static enum exit_status run_probe(char **operands)
{
    json_t *request =
        kept(json_pack("{so ss*}", "peer", json_bytes(operands[0]), "kind", option_text("kind")));
    json_t *probe = api_do((struct api_call){"POST", "/v1/probes", .body = request});
    if (shown_as_json(probe))
        return EXIT_OK;
    double rate = number_at(probe, "bytes_per_second");
    const char *figure = member(probe, "latency_us")
                             ? text_printf("%.2f us one way", number_at(probe, "latency_us"))
                             : text_printf("%s/s (%.1f Gb/s)", size_text(rate), rate * 8e-9);
    say("%s to %s over %s: %s", text_at(probe, "kind"), text_at(probe, "peer"),
        text_at(probe, "transport"), figure);
    return EXIT_OK;
}

const struct command probe_command = {
    .name = "probe",
    .operands = "PEER",
    .fewest = 1,
    .most = 1,
    .summary = "Measure the latency or the bandwidth to a peer",
    .details = "The figure is that of the transport named with it: psm2/shm is no fabric.",
    .examples = "probe b\n"
                "probe --kind bandwidth b",
    .options = {{"kind", 0, "latency|bandwidth", "What to measure (latency)."}},
    .run = run_probe,
};

static enum exit_status run_drain(char **operands)
{
    static const struct column columns[] = {{"HELD BY", .path = "owner"},
                                            {"JOB", .path = "job"},
                                            {"USER", .path = "user"},
                                            {"SINCE", "since", .format = as_time},
                                            {0}};
    const char *method = option_given("show") ? "GET" : option_given("undo") ? "DELETE" : "POST";
    (void)operands;
    if (option_given("show") + option_given("undo") + option_given("jobs") > 1)
        quit_with(STATUS_INVALID, "give only one of --show, --undo and --jobs");
    json_t *reply = api_do(
        (struct api_call){method, .path = option_given("jobs") ? "/v1/drain/jobs" : "/v1/drain",
                          .node = option_text("node")});
    bool drained = bool_at(reply, "drained"),
         by_jobs = json_array_size(member(reply, "holds")) > drained;
    if (shown_as_json(reply))
        return EXIT_OK;
    say("%s", drained   ? "Drained: the gateway holds no context. To resume: psmgate drain --undo"
              : by_jobs ? "Not drained, but held by jobs: only their own transfers go on."
                        : "Not drained: transfers go on.");
    if (by_jobs)
        print_table(columns, member(reply, "holds"));
    return EXIT_OK;
}

const struct command drain_command = {
    .name = "drain",
    .operands = "",
    .summary = "Pause this node's transfers and give back every context",
    .details = "Returns once no endpoint is open. It holds until undone, over restarts too.",
    .examples = "drain\n"
                "drain --undo",
    .options = {{"undo", 0, NULL, "Let the paused transfers go on."},
                {"show", 0, NULL, "Change nothing, and list who holds the node."},
                {"jobs", 0, NULL, "For Slurm's hooks: take up the marks in job_dir now."},
                NODES_OPTION},
    .run = run_drain,
    .nodes = NODES_IN_OPTION,
};

static json_t *find_setting(const json_t *settings, const char *given)
{
    char *name = text_printf("%s", given);
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    const char *nearest = "";
    for (size_t i = 0; i < json_array_size(settings); i++) {
        const char *each = text_at(json_array_get(settings, i), "name");
        if (!text_distance(each, name))
            return json_array_get(settings, i);
        if (!*nearest || text_distance(each, name) < text_distance(nearest, name))
            nearest = each;
    }
    quit_with(STATUS_NOT_FOUND, "there is no setting '%.64s': did you mean '%s'?", given, nearest);
}

static void print_setting(const json_t *setting)
{
    const json_t *value = member(setting, "value");
    if (shown_as_json(setting))
        return;
    if (!json_is_array(value))
        say("%s", as_text(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        say("%s", as_text(json_array_get(value, i)));
}

static enum exit_status run_config(char **operands)
{
    static const struct column columns[] = {
        {"SETTING", .path = "name"}, {"ORIGIN", .path = "origin"}, {"VALUE", .path = "value"}, {0}};
    json_t *reply = api_list((struct api_call){.path = "/v1/config", .node = option_text("node")},
                             "settings", SIZE_MAX);
    json_t *settings = member(reply, "settings");
    if (operands[0]) {
        print_setting(find_setting(settings, operands[0]));
        return EXIT_OK;
    }
    for (size_t i = json_array_size(settings); option_given("changed") && i--;)
        if (!strcmp(text_at(json_array_get(settings, i), "origin"), "default"))
            json_array_remove(settings, i);
    if (!shown_as_json(reply))
        print_table(columns, settings);
    return EXIT_OK;
}

const struct command config_command = {
    .name = "config",
    .operands = "[SETTING]",
    .most = 1,
    .summary = "Show the settings in force, and where each came from",
    .details = "With a setting's name, prints its bare value.",
    .examples = "config --changed\n"
                "config --node b max_endpoints",
    .options = {{"changed", 0, NULL, "Leave out the settings that have their default."},
                NODES_OPTION},
    .run = run_config,
    .nodes = NODES_IN_OPTION,
};

static enum exit_status run_reload(char **operands)
{
    (void)operands;
    json_t *reply =
        api_do((struct api_call){"POST", .path = "/v1/reload", .node = option_text("node")});
    if (shown_as_json(reply))
        return EXIT_OK;
    const json_t *changed = member(reply, "changed"), *later = member(reply, "needs_restart");
    say("Reloaded. Settings changed: %s", json_array_size(changed) ? as_text(changed) : "none");
    if (json_array_size(later))
        say("In force only after a restart: %s", as_text(later));
    return EXIT_OK;
}

const struct command reload_command = {
    .name = "reload",
    .operands = "",
    .summary = "Make the gateway read its settings, tokens and certificates anew",
    .details = "Transfers go on. If a file is bad, the old settings stay in force.",
    .examples = "reload",
    .options = {NODES_OPTION},
    .run = run_reload,
    .nodes = NODES_IN_OPTION,
};

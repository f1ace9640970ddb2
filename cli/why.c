/* why: the likely causes of a slow job. */
#include "cli/why.h"

#include "base/clock.h"
#include "cli/client.h"
#include "cli/output.h"

#include <string.h>

enum {
    SHOWN = 10,
};

void print_switches(const json_t *findings)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i), *nodes = member(finding, "nodes");
        const char *names = "";
        for (size_t k = 0; k < json_array_size(nodes); k++)
            names = text_printf("%s%s%s", names, k ? ", " : "", as_text(json_array_get(nodes, k)));
        putchar('\n');
        say("%s: %s.", text_at(finding, "summary"), names);
        say("%s", text_at(finding, "remedy"));
    }
}

/* sacct prints local times with no zone. The gateway reads every other form. */
static const char *time_option(const char *name)
{
    static const char *const forms[] = {"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M",
                                        "%Y-%m-%d %H:%M", "%Y-%m-%d"};
    const char *text = option_text(name);
    for (size_t i = 0; text && i < COUNT_OF(forms); i++) {
        struct tm parts = {.tm_isdst = -1};
        const char *rest = strptime(text, forms[i], &parts);
        if (rest && !*rest)
            return json_string_value(kept(json_time((double)mktime(&parts))));
    }
    return text;
}

static void print_cause(size_t rank, const json_t *cause)
{
    const char *figures = "", *key;
    json_t *value;
    json_object_foreach(member(cause, "evidence"), key, value) {
        figures = text_printf("%s%s%s %s", figures, *figures ? ", " : "", key, as_text(value));
    }
    putchar('\n');
    say("%2zu. %s: %s", rank, text_at(cause, "node"), text_at(cause, "summary"));
    say("    when:     %s to %s", as_time(member(cause, "from")), as_time(member(cause, "to")));
    say("    evidence: %s: %s", text_at(cause, "code"), figures);
    say("    remedy:   %s", text_at(cause, "remedy"));
}

static void print_unseen(const json_t *nodes)
{
    bool first = true;
    for (size_t i = 0; i < json_array_size(nodes); i++) {
        const json_t *node = json_array_get(nodes, i);
        if (!*text_at(node, "reason"))
            continue;
        if (first)
            putchar('\n');
        first = false;
        say("%s %s: %s", strcmp(text_at(node, "state"), "silent") ? "Gaps on" : "No data from",
            text_at(node, "node"), text_at(node, "reason"));
    }
}

static enum exit_status run_why(char **operands)
{
    (void)operands;
    if (!option_given("job") && !(option_given("nodes") && option_given("from")))
        quit_with(
            STATUS_INVALID,
            "give --job, or --nodes and --from, as in: psmgate why --nodes 'n[01-08]' --from 2h");
    const char *path = with_query("/v1/report?points=0", "job", option_text("job"));
    path = with_query(path, "nodes", option_text("nodes"));
    path = with_query(with_query(path, "from", time_option("from")), "to", time_option("to"));
    json_t *report = api_do((struct api_call){.path = path});
    if (shown_as_json(report))
        return EXIT_OK;
    const json_t *causes = member(report, "causes"), *nodes = member(report, "nodes");
    say("%s%s, %s to %s",
        option_given("job") ? text_printf("Job %s on ", as_text(member(report, "job"))) : "",
        counted((int64_t)json_array_size(nodes), "node"), as_time(member(report, "from")),
        as_time(member(report, "to")));
    say("%s", text_at(report, "summary"));
    print_switches(member(report, "switches"));
    size_t shown = 0;
    for (; shown < json_array_size(causes) && (shown < SHOWN || option_given("all")); shown++)
        print_cause(shown + 1, json_array_get(causes, shown));
    if (shown < json_array_size(causes))
        say("... and %s, which --all shows.",
            counted(int_at(report, "causes_total") - (int64_t)shown, "more cause"));
    print_unseen(nodes);
    say_if_simulated(report);
    return EXIT_OK;
}

const struct command why_command = {
    .name = "why",
    .operands = "",
    .summary = "Say why a job, or some nodes for a time, may have been slow",
    .details = "Asks the nodes for their stored history, and ranks the causes. A TIME is RFC\n"
               "3339, a local time as sacct prints it, or how long ago.",
    .examples = "why --job 4711\n"
                "why --nodes 'n[01-08]' --from 2h --to 1h",
    .options = {{"job", 0, "ID", "This Slurm job, on its nodes and for its time."},
                {"nodes", 0, "HOSTLIST", "These nodes. With --job, only they are asked."},
                {"from", 0, "TIME", "The start."},
                {"to", 0, "TIME", "The end, if not now."},
                {"all", 0, NULL, "Show every cause, and not only the first ten."}},
    .run = run_why,
};

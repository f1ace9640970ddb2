/* linktest: measuring the links of some nodes. */
#include "cli/client.h"
#include "cli/output.h"
#include "cli/progress.h"

#include <string.h>

static const double POLL_SECONDS = 0.5;

static bool has_state(const json_t *test, const char *state)
{
    return !strcmp(text_at(test, "state"), state);
}

/* Returns once it has ended. A signal cancels it. */
static void follow(const char *path)
{
    int64_t shown = -1;
    for (size_t mark = kept_mark();; kept_release(mark)) {
        if (signal_caught())
            api_do((struct api_call){.method = "DELETE", .path = path});
        json_t *test =
            api_do((struct api_call){.path = with_query(path, "limit", "1"), .held = POLL_SECONDS});
        if (!has_state(test, "running"))
            return;
        if (option_given("quiet") || int_at(test, "rounds_done") == shown)
            continue;
        shown = int_at(test, "rounds_done");
        const char *line = text_printf("Round %d of %s, %s measured", (int)shown + 1,
                                       as_text(member(test, "rounds")),
                                       counted(int_at(test, "pairs_done"), "pair"));
        if (status_width())
            status_draw(line);
        else
            note("%s", line);
    }
}

static const char *as_microseconds(const json_t *latency)
{
    return json_is_number(latency) ? text_printf("%.1f us", json_number_value(latency)) : "-";
}

static void print_outcome(const json_t *test)
{
    static const struct column columns[] = {{"NODE", .path = "node"},
                                            {"UNIT", .path = "unit"},
                                            {"LATENCY", "latency_us", as_microseconds, true},
                                            {"SENDS", "send_bytes_per_second", as_rate, true},
                                            {"RECEIVES", "receive_bytes_per_second", as_rate, true},
                                            {"CABLED TO", .path = "neighbor"},
                                            {0}};
    const json_t *slow = member(test, "slow"), *untested = member(test, "untested");
    if (json_array_size(member(test, "rails")) && !option_given("quiet")) {
        print_table(columns, member(test, "rails"));
        putchar('\n');
    }
    say("%s%s",
        *text_at(test, "transport") ? text_printf("Over %s: ", text_at(test, "transport")) : "",
        text_at(test, "summary"));
    for (size_t i = 0; i < json_array_size(slow); i++)
        say("Slow: %s", text_at(json_array_get(slow, i), "summary"));
    for (size_t i = 0; i < json_array_size(untested) && !has_state(test, "cancelled"); i++) {
        const json_t *each = json_array_get(untested, i);
        const char *unit = text_at(each, "unit");
        say("Not tested: %s%s%s: %s", text_at(each, "node"), *unit ? " " : "", unit,
            as_text(member(each, "error.detail")));
    }
    say_if_simulated(test);
}

static enum exit_status run_linktest(char **operands)
{
    json_t *body = kept(json_pack("{so sb sf}", "nodes", json_bytes(operands[0]), "all_pairs",
                                  option_given("all-pairs"), "slow_below",
                                  (double)option_int("slow-below", 1, 99, 70) / 100));
    cancel_on_signal();
    json_t *test =
        api_do((struct api_call){.method = "POST", .path = "/v1/link-tests", .body = body});
    const char *path = text_printf("/v1/link-tests/%s", text_at(test, "id"));
    follow(path);
    test = api_list((struct api_call){.path = path}, "pairs", option_given("json") ? SIZE_MAX : 1);
    if (!shown_as_json(test))
        print_outcome(test);
    if (signal_caught() && has_state(test, "cancelled"))
        return EXIT_SIGNALLED + signal_caught();
    bool sound =
        !json_array_size(member(test, "slow")) && !json_array_size(member(test, "untested"));
    return sound && has_state(test, "succeeded") ? EXIT_OK : EXIT_FAILED;
}

const struct command linktest_command = {
    .name = "linktest",
    .operands = "HOSTLIST",
    .fewest = 1,
    .most = 1,
    .summary = "Measure the links of some nodes, and name the slow ones",
    .details = "Loads every link at once, for about a second a round and rail. Ctrl-C cancels\n"
               "it. Exits 1 if a rail is slow or could not be tested.",
    .examples = "linktest 'n[01-64]'\n"
                "linktest --all-pairs 'n[01-16]'",
    .options = {{"all-pairs", 0, NULL, "Measure every pair, and not three partners each."},
                {"slow-below", 0, "PERCENT", "Of the typical bandwidth; 70 unless given."},
                {"quiet", 'q', NULL, "Print only the outcome."}},
    .run = run_linktest,
};

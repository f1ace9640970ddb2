/* What users read and paste: --help, the man page, completion, docs/cli.md and docs/curl.md. */
#include "run.h"

static struct gateway *a, *b;

static void start_two(void)
{
    a = gateway_new("a");
    b = gateway_new("b");
    gateway_link(a, b);
    give_units(a, 1, 1);
    give_units(b, 2, 1);
    gateway_start(b);
    gateway_start(a);
}

static char *next_line(char **rest)
{
    return *rest && **rest ? strsep(rest, "\n") : NULL;
}

TEST(every_command_and_option_is_explained)
{
    a = gateway_new("a"); /* never started */
    const char *overview = psmgate(0, a, "--help").out;
    const char *page = read_text(SOURCE_DIR "/docs/cli.md");
    int count = 0;
    for (char *rest = psmgate(0, a, "--complete 'psmgate '").out, *name; (name = next_line(&rest));
         count++) {
        const char *row = strstr(page, format("| `%s", name));
        assert_non_null(row);
        assert_contains(overview, format("\n  %s ", name));
        char *help = psmgate(0, a, "help %s", name).out;
        assert_contains(help, format("Examples:\n  psmgate %s", name));
        for (char *line; (line = next_line(&help));) {
            const char *option = text_starts(line, "  -") ? strstr(line, "--") : NULL;
            if (option)
                assert_contains(page, format("`%.*s", (int)strcspn(option, " "), option));
            assert_in_range(strlen(line), 0, 80);
        }
    }
    assert_true(count >= 15);
    assert_string_equal(psmgate(0, a, "cp --help").out, psmgate(0, a, "help cp").out);
}

TEST(the_man_page_renders_without_a_warning)
{
    assert_string_equal(must("groff -man -ww -z %s/cli/psmgate.1", SOURCE_DIR), "");
    const char *page = must("groff -man -Tutf8 -P-cbou %s/cli/psmgate.1", SOURCE_DIR);
    assert_contains(page, "psmgate cp a:data/image.sif 'n[01-64]:local/'");
    assert_contains(page, "--dry-run");
    assert_contains(page, "EXIT STATUS");
}

/* Calls the completion function as bash would, with `word` as the part that bash replaces. */
static char *press_tab(const char *line, const char *word)
{
    const char *script = format("%s/tab", test_dir());
    write_text(script, format("source %s/cli/psmgate.bash\n"
                              "COMP_LINE=$1 COMP_POINT=${#1}\n"
                              "_psmgate %s \"$2\" ''\n"
                              "printf '%%s|' \"${COMPREPLY[@]}\"\n",
                              SOURCE_DIR, PSMGATE));
    return must("env %s bash %s 'psmgate %s' '%s'", pointing_at(a), script, line, word);
}

TEST(bash_completes_commands_options_nodes_and_paths)
{
    start_two();
    write_text(format("%s/my runs/$(id)", b->data), "");
    assert_string_equal(press_tab("--json p", "p"), "paths|peers|probe|ping|");
    assert_string_equal(press_tab("cp --d", "--d"), "--dry-run|--deadline|--detach|");
    assert_string_equal(press_tab("cp --existing u", "u"), "update|");
    assert_string_equal(press_tab("serve --max-endp", "--max-endp"), "--max-endpoints|");
    assert_string_equal(press_tab("config max_endp", "max_endp"), "max_endpoints|");
    assert_string_equal(press_tab("units --node ", ""), "b|");
    assert_string_equal(press_tab("cp -n ", ""), "a:|b:|");
    assert_string_equal(press_tab("ls b:", ""), "data/|");
    assert_string_equal(press_tab("cp a:data/x b:data/m", "data/m"), "data/my\\ runs/|");
    assert_string_equal(press_tab("ls b:data/my\\ runs/", "data/my\\ runs/"),
                        "data/my\\ runs/\\$\\(id\\)|");
    gateway_stop(a);
    assert_string_equal(press_tab("ls b:", ""), "|");
}

/* Each ```sh block of a page, with a marker printed before it. */
static char *script_of(char *page)
{
    char *script = "set -euo pipefail\n";
    bool inside = false;
    for (char *line; (line = next_line(&page));) {
        if (text_starts(line, "```")) {
            inside = !strcmp(line, "```sh");
            script = inside ? format("%secho '<block>'\n", script) : script;
        } else if (inside) {
            script = format("%s%s\n", script, line);
        }
    }
    return script;
}

/* The text between the next marker and the one after it. */
static char *next_block(const char **rest)
{
    const char *start = strstr(*rest, "<block>");
    if (!start)
        return NULL;
    start += strlen("<block>");
    const char *end = strstr(start, "<block>");
    *rest = end ? end : start + strlen(start);
    return format("%.*s", (int)(*rest - start), start);
}

TEST(the_cookbook_runs_as_written)
{
    start_two();
    gateway_allow(a, "falls back"); /* the units are made up, so no lane can use them */
    gateway_allow(b, "falls back");
    WAIT_FOR(count_of(get(a, "/v1/units").json, "units") &&
             count_of(get(b, "/v1/units").json, "units"));
    const char *script = script_of(read_text(SOURCE_DIR "/docs/curl.md"));
    write_text(format("%s/cookbook", test_dir()), script);
    const char *output =
        must("cd %s && no_proxy='*' PSMGATE_STATE_DIR=%s bash cookbook", test_dir(), a->state);
    int promises = 0;
    for (char *commands; (commands = next_block(&script));) {
        const char *printed = next_block(&output);
        assert_non_null(printed);
        for (char *line; (line = next_line(&commands));) {
            if (!text_starts(line, "#> "))
                continue;
            assert_contains(printed, line + 3);
            printed = strstr(printed, line + 3) + strlen(line + 3);
            promises++;
        }
    }
    assert_true(promises > 25);
}

#include "cli/outcome.h"

#include "base/clock.h"
#include "cli/client.h"
#include "cli/output.h"
#include "cli/progress.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

static void print_notes(const json_t *notes, const char *kind,
                        void (*print)(const char *format, ...))
{
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const json_t *each = json_array_get(notes, i);
        const char *node = text_at(each, "node"), *path = text_at(each, "path");
        print("%s: %s%s%s%s%s", kind, node, *node ? ": " : "", path, *path ? ": " : "",
              text_at(each, "detail"));
    }
}

static void print_warnings(const json_t *warnings, void (*print)(const char *format, ...))
{
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        const json_t *warning = json_array_get(warnings, i);
        int64_t count = int_at(warning, "count");
        print("warning: %s%s", text_at(warning, "detail"),
              count > 1 ? text_printf(" (%s)", counted(count, "time")) : "");
    }
}

void transfer_print_notes(const json_t *transfer, void (*print)(const char *format, ...))
{
    print_notes(member(transfer, "skipped"), "skipped", print);
    print_warnings(member(transfer, "warnings"), print);
    print_notes(member(transfer, "errors"), "error", print);
}

void transfer_print_changes(const char *id, const char *node)
{
    const char *path = text_printf("%s/changes?limit=10000", transfer_path(id));
    json_t *reply = api_list((struct api_call){.path = path, .node = node}, "changes", SIZE_MAX);
    const json_t *changes = member(reply, "changes");
    if (shown_as_json(reply))
        return;
    for (size_t i = 0, mark = kept_mark(); i < json_array_size(changes); i++, kept_release(mark)) {
        const json_t *change = json_array_get(changes, i);
        say("%-7s  %s  %s", text_at(change, "change"), text_at(change, "node"),
            text_at(change, "path"));
    }
    if (bool_at(reply, "cut"))
        note("psmgate: this list is not whole: it holds at most 100,000 changes, and none that the "
             "first release would make");
}

static const char *run_text(const json_t *transfer)
{
    double started, finished;
    const char *text = "";
    if (clock_parse(text_at(transfer, "started_at"), &started) &&
        clock_parse(text_at(transfer, "finished_at"), &finished))
        text = text_printf(" in %s", duration_text(MAX(finished - started, 0)));
    if (int_at(transfer, "bytes_sent") && json_is_number(member(transfer, "bytes_per_second")))
        text = text_printf("%s, %s", text, as_rate(member(transfer, "bytes_per_second")));
    if (*text_at(transfer, "transport"))
        text = text_printf("%s over %s", text, text_at(transfer, "transport"));
    return text;
}

/* Over the nodes that were worked on. */
struct totals {
    int64_t files, bytes, skipped;
    int64_t nodes, nodes_changed;
    bool even; /* each has the same counts */
};

static struct totals add_up(const json_t *results)
{
    struct totals totals = {.even = true};
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        int64_t files = int_at(result, "files_done") - int_at(result, "files_skipped");
        if (*text_at(result, "shared_with") || !strcmp(text_at(result, "state"), "skipped"))
            continue;
        totals.even &= files * totals.nodes == totals.files;
        totals.files += files;
        totals.bytes += int_at(result, "bytes_done") - int_at(result, "bytes_skipped");
        totals.skipped += int_at(result, "files_skipped");
        totals.nodes++;
        totals.nodes_changed += files > 0;
    }
    return totals;
}

static const char *entries(int64_t count)
{
    return text_printf("%" PRId64 " %s", count, count == 1 ? "entry" : "entries");
}

static const char *copy_text(const json_t *transfer, struct totals totals)
{
    bool dry = bool_at(transfer, "dry_run");
    bool gathers = strstr(text_at(transfer, "destination"), "{node}") && totals.nodes > 1 &&
                   strpbrk(text_printf("%.*s", (int)strcspn(text_at(transfer, "source"), ":"),
                                       text_at(transfer, "source")),
                           "[,");
    int64_t each = totals.even && !gathers ? MAX(1, totals.nodes) : 1;
    const char *where = "";
    if (gathers)
        where = text_printf(" from %s", counted(totals.nodes, "node"));
    else if (totals.nodes > 1 && totals.even)
        where = text_printf(" to %s", counted(totals.nodes, "node"));
    else if (totals.nodes > 1)
        where = text_printf(" in all, to %" PRId64 " of %s", totals.nodes_changed,
                            counted(totals.nodes, "node"));
    const char *text = text_printf(
        "%s %s (%s)%s%s", dry ? "Would copy" : "Copied", counted(totals.files / each, "file"),
        size_text((double)totals.bytes / (double)each), where, dry ? "" : run_text(transfer));
    if (totals.skipped)
        text = text_printf("%s; %" PRId64 " already there", text, totals.skipped / each);
    if (bool_at(transfer, "delete"))
        text = text_printf("%s; %s %s%s", text, dry ? "would delete" : "deleted",
                           entries(int_at(transfer, "deleted")), totals.nodes > 1 ? " in all" : "");
    return text;
}

static void print_success(const json_t *transfer)
{
    const json_t *results = member(transfer, "destinations");
    const char *kind = text_at(transfer, "kind");
    struct totals totals = add_up(results);
    const char *nodes = counted(totals.nodes, "node");
    int64_t shared = 0;
    for (size_t i = 0; i < json_array_size(results); i++)
        shared += *text_at(json_array_get(results, i), "shared_with") != '\0';
    if (!strcmp(kind, "remove"))
        say("%s %s from %s", bool_at(transfer, "dry_run") ? "Would remove" : "Removed",
            entries(int_at(transfer, "deleted")), nodes);
    else if (!strcmp(kind, "verify"))
        say("The same on %s: %s (%s)", nodes, counted(int_at(transfer, "files_done"), "file"),
            as_size(member(transfer, "bytes_done")));
    else
        say("%s", copy_text(transfer, totals));
    if (shared)
        say("%s had nothing to do, being on the same storage as another", counted(shared, "node"));
    if (*text_at(transfer, "fallback"))
        note("A better transport was not used: %s", text_at(transfer, "fallback"));
}

bool transfer_print_outcome(const json_t *transfer)
{
    const char *state = text_at(transfer, "state");
    bool as_json = shown_as_json(transfer), quiet = option_given("quiet");
    int64_t failed = int_at(transfer, "files_failed"),
            differences = int_at(transfer, "differences");
    bool has_changes = int_at(transfer, "changes") || bool_at(transfer, "changes_cut");
    if (!as_json && has_changes && (differences || (bool_at(transfer, "dry_run") && !quiet)))
        transfer_print_changes(text_at(transfer, "id"), NULL);
    transfer_print_notes(transfer, note);
    if (!strcmp(state, "succeeded")) {
        if (!as_json && !quiet)
            print_success(transfer);
        return true;
    }
    if (differences && !failed && !strcmp(state, "failed"))
        note("psmgate: the copies are not the same as the source; psmgate sync --existing checksum "
             "makes them so");
    else
        note("psmgate: the transfer %s with %s done%s; to go on: psmgate retry %s",
             strcmp(state, "cancelled") ? "failed" : "was cancelled",
             counted(int_at(transfer, "files_done"), "file"),
             failed ? text_printf(" and %" PRId64 " failed", failed) : "", text_at(transfer, "id"));
    return false;
}

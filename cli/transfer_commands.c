/* transfers, cancel and retry. */
#include "cli/client.h"
#include "cli/outcome.h"
#include "cli/output.h"
#include "cli/progress.h"

#include <string.h>
#include <sys/param.h>

enum {
    DEFAULT_ROWS = 20,
    LARGEST_PAGE = 1000
};

static const char *as_time_spent(const json_t *spent)
{
    if (!json_is_object(spent))
        return "-";
    return text_printf(
        "source disk %s, transport %s, destination disk %s, throttle %s",
        as_duration(member(spent, "source_disk")), as_duration(member(spent, "transport")),
        as_duration(member(spent, "destination_disk")), as_duration(member(spent, "throttle")));
}

static const char *as_state(const json_t *transfer)
{
    const char *kind = bool_at(transfer, "delete") ? "mirror" : text_at(transfer, "kind");
    return text_printf("%s%s%s", text_at(transfer, "state"),
                       *kind && strcmp(kind, "copy") ? text_printf(" (%s)", kind) : "",
                       bool_at(transfer, "dry_run") ? " (dry run)" : "");
}

static const char *as_bytes(const json_t *transfer)
{
    return text_printf("%s of %s; %s sent", as_size(member(transfer, "bytes_done")),
                       as_size(member(transfer, "bytes_total")),
                       as_size(member(transfer, "bytes_sent")));
}

static const char *as_files(const json_t *transfer)
{
    return text_printf(
        "%s of %s; %s already there, %s failed", as_text(member(transfer, "files_done")),
        as_text(member(transfer, "files_total")), as_text(member(transfer, "files_skipped")),
        as_text(member(transfer, "files_failed")));
}

static void print_transfer(const json_t *transfer)
{
    static const struct column fields[] = {{"Transfer", .path = "id"},
                                           {"State", "", .format = as_state},
                                           {"Waiting", .path = "waiting"},
                                           {"User", .path = "user"},
                                           {"Job", .path = "job"},
                                           {"Source", .path = "source"},
                                           {"Destination", .path = "destination"},
                                           {"Transport", .path = "transport"},
                                           {"Fallback", .path = "fallback"},
                                           {"Encrypted", .path = "encrypted"},
                                           {"Bytes", "", .format = as_bytes},
                                           {"Files", "", .format = as_files},
                                           {"Rate", "bytes_per_second", .format = as_rate},
                                           {"Time left", "seconds_left", .format = as_duration},
                                           {"Waited for", "time_spent", .format = as_time_spent},
                                           {"Created", "created_at", .format = as_time},
                                           {"Deadline", "deadline", .format = as_time},
                                           {"Finished", "finished_at", .format = as_time},
                                           {0}};
    static const struct column nodes[] = {{"NODE", .path = "node"},
                                          {"STATE", .path = "state"},
                                          {"VIA", .path = "via"},
                                          {"TRANSPORT", .path = "transport"},
                                          {"DONE", "bytes_done", as_size, true},
                                          {"FILES", "files_done", .right = true},
                                          {"ERROR", .path = "error.detail"},
                                          {0}};
    print_fields(fields, transfer);
    if (json_array_size(member(transfer, "destinations")) > 1) {
        putchar('\n');
        print_table(nodes, member(transfer, "destinations"));
    }
    transfer_print_notes(transfer, say);
}

static void list_transfers(void)
{
    static const struct column columns[] = {{"ID", .path = "id"},
                                            {"STATE", "", .format = as_state},
                                            {"DONE", "", as_progress, true},
                                            {"SIZE", "bytes_total", as_size, true},
                                            {"RATE", "bytes_per_second", as_rate, true},
                                            {"CREATED", "created_at", .format = as_time},
                                            {"SOURCE", .path = "source"},
                                            {"DESTINATION", .path = "destination"},
                                            {0}};
    static const char *const filters[] = {"state", "source", "destination"};
    int rows = (int)option_int("limit", 1, INT32_MAX, DEFAULT_ROWS);
    const char *path = text_printf("/v1/transfers?limit=%d", MIN(rows, LARGEST_PAGE));
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        path = with_query(path, filters[i], option_text(filters[i]));
    json_t *list = api_list((struct api_call){.path = path, .node = option_text("node")},
                            "transfers", (size_t)rows);
    if (!shown_as_json(list))
        print_table(columns, member(list, "transfers"));
}

static void list_passing(void)
{
    static const struct column columns[] = {{"ID", .path = "transfer"},   {"KIND", .path = "kind"},
                                            {"DRIVER", .path = "driver"}, {"USER", .path = "user"},
                                            {"ROLE", .path = "role"},     {"PEER", .path = "peer"},
                                            {"HERE", .path = "location"}, {0}};
    json_t *list = api_do((struct api_call){.path = "/v1/passing", .node = option_text("node")});
    if (!shown_as_json(list))
        print_table(columns, member(list, "attempts"));
}

static enum exit_status run_transfers(char **operands)
{
    bool follow = option_given("follow");
    if (follow && (!operands[0] || option_given("node")))
        quit_with(STATUS_INVALID, "--follow needs the id of one of this gateway's transfers");
    if (option_given(operands[0] ? "passing" : "changes"))
        quit_with(STATUS_INVALID, "--changes needs a transfer's id, and --passing takes none");
    if (option_given("changes"))
        transfer_print_changes(operands[0], option_text("node"));
    else if (option_given("passing"))
        list_passing();
    else if (!operands[0])
        list_transfers();
    if (!operands[0] || option_given("changes"))
        return EXIT_OK;
    json_t *transfer =
        api_do((struct api_call){.path = transfer_path(operands[0]), .node = option_text("node")});
    if (follow)
        return transfer_report(transfer_follow(transfer));
    if (!shown_as_json(transfer))
        print_transfer(transfer);
    return EXIT_OK;
}

const struct command transfers_command = {
    .name = "transfers",
    .operands = "[ID]",
    .most = 1,
    .summary = "List transfers, newest first, or show one",
    .details = "With --follow, the exit status is that of cp, and Ctrl-C only stops watching.",
    .examples = "transfers --state queued,running\n"
                "transfers --follow $id",
    .options = {{"follow", 'f', NULL, "Show the transfer's progress until it ends."},
                {"changes", 0, NULL, "List what it would change, deleted or found."},
                {"passing", 0, NULL, "List what this node sends, relays or receives now."},
                {"state", 0, "STATES", "List only those in these states: a comma list."},
                {"source", 0, "PREFIX", "List only those whose source starts so."},
                {"destination", 0, "PREFIX", "List only those whose destination starts so."},
                {"limit", 0, "NUMBER", "List this many at most (20)."},
                NODE_OPTION,
                QUIET_OPTION},
    .run = run_transfers,
};

/* One wrong id does not leave the others running. */
static enum exit_status run_cancel(char **operands)
{
    struct error failure = {STATUS_OK, ""}, err;
    for (; *operands; operands++) {
        json_t *transfer =
            api_try((struct api_call){.method = "DELETE", .path = transfer_path(*operands)}, &err);
        if (!transfer && failure.code != STATUS_OK)
            note("psmgate: %s", failure.detail);
        if (!transfer)
            failure = err;
        else if (!shown_as_json(transfer))
            say("%s %s", text_at(transfer, "id"), text_at(transfer, "state"));
    }
    if (failure.code != STATUS_OK)
        quit(&failure);
    return EXIT_OK;
}

const struct command cancel_command = {
    .name = "cancel",
    .operands = "ID...",
    .fewest = 1,
    .most = SIZE_MAX,
    .summary = "Cancel transfers",
    .details = "Files that are whole stay, and partial ones are removed. A transfer that has\n"
               "ended is left as it is. Prints the state of each.",
    .examples = "cancel $id",
    .run = run_cancel,
};

static enum exit_status run_retry(char **operands)
{
    return transfer_start(
        (struct api_call){.path = text_printf("%s/retry", transfer_path(operands[0]))});
}

const struct command retry_command = {
    .name = "retry",
    .operands = "ID",
    .fewest = 1,
    .most = 1,
    .summary = "Redo what a failed or cancelled transfer left undone",
    .details = "It is followed as cp follows a transfer.",
    .examples = "retry $id",
    .options = {DETACH_OPTION, QUIET_OPTION},
    .run = run_retry,
};

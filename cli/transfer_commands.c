/* cp, transfers, cancel and retry. */
#include "base/clock.h"
#include "cli/client.h"
#include "cli/locations.h"
#include "cli/output.h"
#include "cli/progress.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A small copy ends within this, and needs no second request. */
#define FIRST_WAIT 0.25
enum {
    DEFAULT_ROWS = 20,
    LARGEST_PAGE = 1000
};

#define DETACH_OPTION                                                                              \
    {                                                                                              \
        "detach", 'd', NULL, "Print the transfer's id, and leave it running."                      \
    }
#define QUIET_OPTION                                                                               \
    {                                                                                              \
        "quiet", 'q', NULL, "Print only what goes wrong."                                          \
    }

static enum exit_status start_transfer(struct api_call call)
{
    bool detach = option_given("detach");
    if (!detach)
        cancel_on_signal();
    call.method = "POST";
    call.held = detach ? 0 : FIRST_WAIT;
    json_t *transfer = api_do(call);
    if (!detach)
        return transfer_report(transfer_follow(transfer));
    if (!shown_as_json(transfer))
        say("%s", text_at(transfer, "id"));
    return EXIT_OK;
}

static const char *destination_for(const char *source, const char *destination)
{
    const char *name = strrchr(source, '/');
    bool into = destination[strlen(destination) - 1] == '/' && name && strcmp(name, "/.");
    return into ? text_printf("%s%s", destination, name + 1) : destination;
}

static json_t *read_deadline(void)
{
    const char *text = option_text("deadline");
    double seconds;
    if (!text || clock_parse(text, &seconds))
        return json_string(text);
    if (!parse_seconds(text, &seconds) || seconds <= 0)
        quit_with(STATUS_INVALID, "--deadline takes a time from now, such as 90m, or one such as "
                                  "2030-01-31T18:00:00Z");
    return json_real(seconds);
}

static const char *idempotency_header(void)
{
    const char *key = option_text("idempotency-key");
    if (key && (!*key || strcmp(key, printable(key))))
        quit_with(STATUS_INVALID, "--idempotency-key takes printable text");
    return key ? text_printf("Idempotency-Key: %s", key) : NULL;
}

/* The first release refuses these fields, so each is sent only if it is used. */
static void add_later_fields(json_t *request)
{
    const char *job = getenv("SLURM_JOB_ID");
    if (option_given("no-dereference"))
        json_object_set_new(request, "dereference", json_false());
    if (option_given("user"))
        json_object_set_new(request, "user", json_bytes(option_text("user")));
    if (job && *job && !option_given("no-job"))
        json_object_set_new(request, "job", json_string(job));
    if (!option_given("preserve"))
        return;
    json_t *kept_ones = json_array();
    for (char *rest = text_printf("%s", option_text("preserve")), *word;
         (word = strsep(&rest, ", "));)
        if (*word)
            json_array_append_new(kept_ones, json_bytes(word));
    json_object_set_new(request, "preserve", kept_ones);
}

static enum exit_status run_cp(char **operands)
{
    const char *source = location_for_api(operands[0]),
               *destination = location_for_api(operands[1]);
    /* As with cp, "." names a folder to copy into. */
    if (!location_has_node(operands[1]) && !strcmp(strrchr(destination, '/'), "/."))
        destination = text_printf("%.*s", (int)strlen(destination) - 1, destination);
    int64_t rate_limit = option_rate("rate-limit", 0);
    int64_t priority = option_int("priority", -100, 100, 0);
    json_t *deadline = read_deadline();
    json_t *request = kept(
        json_pack("{so so ss* sO* so* sI sI sb sb}", "source", json_bytes(source), "destination",
                  json_bytes(destination_for(source, destination)), "existing",
                  option_text("existing"), "exclude", option_list("exclude"), "deadline", deadline,
                  "rate_limit", (json_int_t)rate_limit, "priority", (json_int_t)priority, "dry_run",
                  option_given("dry-run"), "allow_fallback", !option_given("no-fallback")));
    add_later_fields(request);
    return start_transfer((struct api_call){
        .path = "/v1/transfers", .body = request, .header = idempotency_header()});
}

const struct command cp_command = {
    .name = "cp",
    .operands = "SOURCE DESTINATION",
    .fewest = 2,
    .most = 2,
    .summary = "Copy a file or a folder between nodes",
    .details = "Each is NODE:EXPORT/PATH, NODE:/ABSOLUTE/PATH or a path on this node. The\n"
               "destination's node may be a hostlist. It names the copy itself; with a slash\n"
               "at its end, the folder to put the copy in. Ctrl-C cancels the transfer, and so\n"
               "does the end of the Slurm job that it was made in. A closed terminal does not.",
    .examples = "cp a:data/run7 b:scratch/run7\n"
                "cp ./genome \"$SLURM_JOB_NODELIST:/local/$USER/genome\"\n"
                "cp a:data/image.sif 'n[01-64]:local/'\n"
                "cp --existing update --exclude '*.tmp' a:data/run7 b:scratch/run7\n"
                "cp --detach --rate-limit 200M --deadline 8h a:data/run7 b:scratch/run7",
    .options = {{"existing", 0, "replace|update|checksum|keep",
                 "What to do with a file that is there (replace)."},
                {"exclude", 0, "GLOB", "Leave out what matches. Repeatable."},
                {"no-dereference", 0, NULL, "If SOURCE is a symlink, copy the link itself."},
                {"preserve", 0, "LIST", "Keep these too: group, acl and, for root, owner."},
                USER_OPTION,
                {"no-job", 0, NULL, "Let it outlive the Slurm job that it is made in."},
                {"dry-run", 'n', NULL, "Count what would be copied, and write nothing."},
                {"rate-limit", 0, "RATE", "A second, to each node: 200M is bytes, 10Gb bits."},
                {"priority", 0, "NUMBER", "From -100 to 100; higher goes first."},
                {"deadline", 0, "TIME", "Fail after this: 90m, or an RFC 3339 time."},
                {"no-fallback", 0, NULL, "Fail sooner than use a lesser transport."},
                {"idempotency-key", 0, "KEY", "With the same key, join the same transfer."},
                DETACH_OPTION,
                QUIET_OPTION},
    .run = run_cp,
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
    return text_printf("%s%s", text_at(transfer, "state"),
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

static enum exit_status run_transfers(char **operands)
{
    bool follow = option_given("follow");
    if (follow && (!operands[0] || option_given("node")))
        quit_with(STATUS_INVALID, "--follow needs the id of one of this gateway's transfers");
    if (!operands[0]) {
        list_transfers();
        return EXIT_OK;
    }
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
    return start_transfer(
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

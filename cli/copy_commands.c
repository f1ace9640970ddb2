/* The commands that ask for a transfer: cp, sync, verify and rm. */
#include "base/clock.h"
#include "cli/client.h"
#include "cli/locations.h"
#include "cli/output.h"
#include "cli/progress.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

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

static json_t *read_preserve(void)
{
    json_t *words = json_array();
    char *rest = text_printf("%s", option_text("preserve"));
    for (const char *word; (word = strsep(&rest, ", "));)
        if (*word)
            json_array_append_new(words, json_bytes(word));
    return words;
}

/* Spaces around a line are dropped, as a stray one is likelier than such a name. --null keeps them.
 */
static json_t *read_list(const char *name)
{
    FILE *file = strcmp(name, "-") ? fopen(name, "re") : stdin;
    if (!file)
        quit_with(STATUS_INVALID, "--files-from: cannot read %s: %s", name, strerror(errno));
    json_t *paths = kept(json_array());
    bool by_nul = option_given("null"), has_nul = false;
    char *line = NULL;
    size_t room = 0;
    for (ssize_t length; (length = getdelim(&line, &room, by_nul ? '\0' : '\n', file)) > 0;) {
        char *path = line + (!json_array_size(paths) && text_starts(line, "\xef\xbb\xbf") ? 3 : 0);
        has_nul |= !by_nul && strlen(line) < (size_t)length;
        json_array_append_new(paths, json_bytes(by_nul ? path : text_trim(path)));
    }
    int number = ferror(file) ? errno : 0;
    free(line);
    fclose(file);
    if (number)
        quit_with(STATUS_INVALID, "--files-from: cannot read %s: %s", name, strerror(number));
    if (has_nul)
        quit_with(STATUS_INVALID,
                  "--files-from: %s holds NUL bytes: give --null, or save it as UTF-8", name);
    return json_incref(paths);
}

/* Only what is asked for is sent, since the first release refuses the fields that came later. */
static json_t *request_from_options(void)
{
    static const struct {
        const char *option, *field;
        bool value;
    } switches[] = {{"dry-run", "dry_run", true},
                    {"no-fallback", "allow_fallback", false},
                    {"no-dereference", "dereference", false},
                    {"skip-unavailable", "skip_unavailable", true},
                    {"force", "force", true}};
    const char *job = option_given("no-job") ? NULL : getenv("SLURM_JOB_ID");
    json_t *request =
        kept(json_pack("{ss* sO* ss*}", "existing", option_text("existing"), "exclude",
                       option_list("exclude"), "job", job && *job ? job : NULL));
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (option_given(switches[i].option))
            json_object_set_new(request, switches[i].field, json_boolean(switches[i].value));
    json_object_set_new(request, "rate_limit", json_integer(option_rate("rate-limit", 0)));
    json_object_set_new(request, "priority", json_integer(option_int("priority", -100, 100, 0)));
    json_object_set_new(request, "deadline", read_deadline());
    if (option_given("max-delete"))
        json_object_set_new(request, "max_delete",
                            json_integer(option_int("max-delete", 0, INT64_MAX, 0)));
    if (option_given("user"))
        json_object_set_new(request, "user", json_bytes(option_text("user")));
    if (option_given("preserve"))
        json_object_set_new(request, "preserve", read_preserve());
    if (option_given("null") && !option_given("files-from"))
        quit_with(STATUS_INVALID, "--null is for --files-from");
    if (option_given("files-from"))
        json_object_set_new(request, "files", read_list(option_text("files-from")));
    return request;
}

static enum exit_status submit(json_t *request, const char *destination)
{
    json_object_set_new(request, "destination", json_bytes(destination));
    return transfer_start((struct api_call){
        .path = "/v1/transfers", .body = request, .header = idempotency_header()});
}

static const char *destination_for(const char *source, const char *destination)
{
    const char *name = strrchr(source, '/');
    bool into = destination[strlen(destination) - 1] == '/' && name && strcmp(name, "/.");
    return into ? text_printf("%s%s", destination, name + 1) : destination;
}

/* Each of several sources is a transfer of its own, into the destination as a folder. */
static enum exit_status submit_each(json_t *request, char **operands)
{
    size_t last = 1;
    while (operands[last + 1])
        last++;
    if (last > 1 && (option_given("files-from") || option_given("idempotency-key")))
        quit_with(STATUS_INVALID, "--files-from and --idempotency-key take one source");
    idempotency_header();
    const char *destination = location_for_api(operands[last]);
    /* As with cp, "." names a folder to copy into. */
    if (!location_has_node(operands[last]) && !strcmp(strrchr(destination, '/'), "/."))
        destination = text_printf("%.*s", (int)strlen(destination) - 1, destination);
    if (last > 1 && destination[strlen(destination) - 1] != '/')
        destination = text_printf("%s/", destination);
    enum exit_status worst = EXIT_OK;
    for (size_t i = 0; i < last && worst < EXIT_SIGNALLED; i++) {
        const char *source = location_for_api(operands[i]);
        json_object_set_new(request, "source", json_bytes(source));
        enum exit_status status = submit(request, destination_for(source, destination));
        worst = MAX(worst, status);
    }
    return worst;
}

// clang-format off
#define EXCLUDE_OPTION {"exclude", 0, "GLOB", "Leave out what matches. Repeatable."}
#define LIST_OPTIONS \
    {"files-from", 0, "FILE", "Take only these paths below SOURCE; - is stdin."}, \
    {"null", '0', NULL, "The list's paths end with NUL, not a newline."}
#define LANE_OPTIONS \
    {"no-dereference", 0, NULL, "If SOURCE is a symlink, take the link itself."}, \
    {"no-fallback", 0, NULL, "Fail sooner than use a lesser transport."}
#define WRITE_OPTIONS \
    {"preserve", 0, "LIST", "Keep these too: group, acl and, for root, owner."}, \
    {"dry-run", 'n', NULL, "Print what would change, and write nothing."}, \
    {"rate-limit", 0, "RATE", "A second, to each node: 200M is bytes, 10Gb bits."}
#define TRANSFER_OPTIONS \
    {"skip-unavailable", 0, NULL, "Leave out nodes that are down or drained."}, \
    {"priority", 0, "NUMBER", "From -100 to 100; higher goes first."}, \
    {"deadline", 0, "TIME", "Fail after this: 90m, or an RFC 3339 time."}, \
    {"idempotency-key", 0, "KEY", "With the same key, join the same transfer."}, \
    {"no-job", 0, NULL, "Let it outlive the Slurm job that it is made in."}, \
    USER_OPTION, DETACH_OPTION, QUIET_OPTION
// clang-format on

static enum exit_status run_cp(char **operands)
{
    return submit_each(request_from_options(), operands);
}

const struct command cp_command = {
    .name = "cp",
    .operands = "SOURCE... DESTINATION",
    .fewest = 2,
    .most = SIZE_MAX,
    .summary = "Copy files or folders between nodes",
    .details = "Each is NODE:EXPORT/PATH, NODE:/ABSOLUTE/PATH or a path on this node. A hostlist\n"
               "as the destination's node broadcasts; as the source's, with {node} in the\n"
               "destination, it gathers. The destination names the copy itself; with a slash at\n"
               "its end, the folder to put the copy in. Ctrl-C cancels the transfer, and so does\n"
               "the end of the Slurm job that it was made in. A closed terminal does not.",
    .examples = "cp a:data/run7 b:scratch/run7\n"
                "cp ./genome \"$SLURM_JOB_NODELIST:/local/$USER/genome\"\n"
                "cp a:data/image.sif 'n[01-64]:local/'\n"
                "cp 'n[01-64]:scratch/out' 'login1:results/{node}'\n"
                "cp --existing update --exclude '*.tmp' a:data/run7 b:scratch/run7\n"
                "cp --detach --rate-limit 200M --deadline 8h a:data/run7 b:scratch/run7",
    .options = {{"existing", 0, "replace|update|checksum|keep|newer",
                 "What to do with a file that is there (replace)."},
                {"recursive", 'r', NULL, "As for cp; folders are copied without it too."},
                EXCLUDE_OPTION,
                LIST_OPTIONS,
                WRITE_OPTIONS,
                LANE_OPTIONS,
                TRANSFER_OPTIONS},
    .run = run_cp,
};

static enum exit_status run_sync(char **operands)
{
    json_t *request = request_from_options();
    if (location_has_node(operands[0]) && !strchr(operands[0], '/') && *operands[1] &&
        operands[1][strlen(operands[1]) - 1] == '/')
        quit_with(STATUS_INVALID,
                  "name the mirror of a whole export itself, with no slash at its end");
    json_object_set_new(request, "delete", json_true());
    if (!option_given("existing"))
        json_object_set_new(request, "existing", json_string("update"));
    return submit_each(request, operands);
}

const struct command sync_command = {
    .name = "sync",
    .operands = "SOURCE DESTINATION",
    .fewest = 2,
    .most = 2,
    .summary = "Make a folder the same as another, deleting what that lacks",
    .details = "The ends are as for cp. Excluded paths are left alone. Nothing is deleted if any\n"
               "of the source could not be copied, or if the source is an empty folder.",
    .examples = "sync --dry-run a:data/genome 'n[01-64]:scratch/genome'\n"
                "sync --max-delete 100 a:data/genome 'n[01-64]:scratch/genome'",
    .options = {{"existing", 0, "update|replace|checksum|newer",
                 "What to do with a file that is there (update)."},
                {"max-delete", 0, "NUMBER", "If more entries would go from a node, delete none."},
                EXCLUDE_OPTION,
                WRITE_OPTIONS,
                LANE_OPTIONS,
                TRANSFER_OPTIONS},
    .run = run_sync,
};

static enum exit_status run_verify(char **operands)
{
    json_t *request = request_from_options();
    json_object_set_new(request, "kind", json_string("verify"));
    return submit_each(request, operands);
}

const struct command verify_command = {
    .name = "verify",
    .operands = "SOURCE DESTINATION",
    .fewest = 2,
    .most = 2,
    .summary = "Compare copies with their source, by checksum",
    .details = "The ends are as for cp. Prints each path that is missing, extra or differs, and\n"
               "exits 1 if there is one. Writes nothing.",
    .examples = "verify a:data/genome 'n[01-64]:scratch/genome'",
    .options = {EXCLUDE_OPTION, LIST_OPTIONS, LANE_OPTIONS, TRANSFER_OPTIONS},
    .run = run_verify,
};

static enum exit_status run_rm(char **operands)
{
    json_t *request = request_from_options();
    json_object_set_new(request, "kind", json_string("remove"));
    json_object_set_new(request, "recursive", json_boolean(option_given("recursive")));
    return submit(request, location_to_remove(operands[0]));
}

const struct command rm_command = {
    .name = "rm",
    .operands = "LOCATION",
    .fewest = 1,
    .most = 1,
    .summary = "Remove a file or a folder from any number of nodes",
    .details = "It never follows a symlink, enters a mount or removes an export's root.",
    .examples = "rm -r --dry-run 'n[01-64]:scratch/run7'\n"
                "rm -r --force 'n[01-64]:scratch/run7'",
    .options = {{"recursive", 'r', NULL, "Remove a folder, and all that it holds."},
                {"force", 'f', NULL, "A path that is gone already is no error."},
                {"dry-run", 'n', NULL, "Print what would go, and remove nothing."},
                EXCLUDE_OPTION,
                TRANSFER_OPTIONS},
    .run = run_rm,
};

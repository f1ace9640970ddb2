/* resolve and names. */
#include "cli/client.h"
#include "cli/output.h"

#include <string.h>

static const char *as_json(const json_t *object)
{
    char text[2048] = "";
    if (!json_object_size(object))
        return "-";
    json_dumpb(object, text, sizeof text - 1, JSON_COMPACT);
    return text_printf("%s", text);
}

static void print_name(const json_t *entry)
{
    static const struct column fields[] = {{"Name", .path = "name"},
                                           {"Address", .path = "address"},
                                           {"Service", .path = "service"},
                                           {"Node", .path = "node"},
                                           {"Epid", .path = "decoded.epid"},
                                           {"LID", .path = "decoded.lid"},
                                           {"Context", .path = "decoded.context"},
                                           {"Subcontext", .path = "decoded.subcontext"},
                                           {"Lease left", "ttl", .format = as_duration},
                                           {"Generation", .path = "generation"},
                                           {"Origin", .path = "origin"},
                                           {"Metadata", "metadata", .format = as_json},
                                           {"Learnt from", .path = "via"},
                                           {"Age", "age", .format = as_duration},
                                           {0}};
    if (!shown_as_json(entry))
        print_fields(fields, entry);
}

static enum exit_status run_resolve(char **operands)
{
    static const char *const parameters[] = {"node", "service", "address"};
    const char *path = with_query("/v1/resolve", "name", operands[0]);
    for (size_t i = 0; i < COUNT_OF(parameters); i++)
        path = with_query(path, parameters[i], option_text(parameters[i]));
    if (!strchr(path, '?'))
        quit_with(STATUS_INVALID, "give a name, or --node, --service or --address");
    path = with_query(path, "fresh", option_given("fresh") ? "true" : NULL);
    json_t *entry = api_do((struct api_call){.path = path, .held = option_seconds("wait", 0)});
    if (option_given("long") || option_given("json"))
        print_name(entry);
    else
        say("%s", text_at(entry, option_given("address") ? "name" : "address"));
    return EXIT_OK;
}

const struct command resolve_command = {
    .name = "resolve",
    .operands = "[NAME]",
    .most = 1,
    .summary = "Find the fabric address of a name or a service",
    .details = "Prints the bare address, for $(...). Exits 3 if there is none, and 1 if a node\n"
               "that might know could not be asked.",
    .examples = "resolve job42/rank0\n"
                "resolve --wait 30s job42/rank0\n"
                "resolve --node b --service 7 --long",
    .options = {{"node", 0, "NODE", "Look only on this node."},
                {"service", 0, "NUMBER", "Look for a service number; 0 matches any."},
                {"address", 0, "ADDRESS", "In reverse: print the name of this address."},
                {"wait", 0, "TIME", "Wait this long for it to appear."},
                {"fresh", 0, NULL, "Do not answer from the cache."},
                {"long", 'l', NULL, "Print the whole entry."}},
    .run = run_resolve,
};

static void list_names(void)
{
    static const struct column columns[] = {{"NAME", .path = "name"},
                                            {"ADDRESS", .path = "address"},
                                            {"SERVICE", "service", .right = true},
                                            {"LEASE LEFT", "ttl", as_duration, true},
                                            {"ORIGIN", .path = "origin"},
                                            {0}};
    const char *path = with_query("/v1/names", "prefix", option_text("prefix"));
    json_t *list =
        api_list((struct api_call){.path = with_query(path, "node", option_text("node"))}, "names",
                 SIZE_MAX);
    if (!shown_as_json(list))
        print_table(columns, member(list, "names"));
}

static json_t *read_metadata(void)
{
    json_t *pairs = option_list("metadata"), *metadata = kept(json_object());
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        char *value = text_printf("%s", json_string_value(json_array_get(pairs, i)));
        const char *key = strsep(&value, "=");
        if (!value || !*key)
            quit_with(STATUS_INVALID, "--metadata takes KEY=VALUE");
        json_object_set_new(metadata, key, json_string(value));
    }
    return metadata;
}

static json_t *describe_entry(void)
{
    json_t *entry = kept(json_object());
    if (option_given("ttl"))
        json_object_set_new(entry, "ttl", json_real(option_seconds("ttl", 0)));
    if (option_given("set")) {
        json_object_set_new(entry, "address", json_bytes(option_text("set")));
        json_object_set_new(entry, "service", json_integer(option_int("service", 0, INT32_MAX, 0)));
        json_object_set(entry, "metadata", read_metadata());
    }
    return entry;
}

/* An option that would have no effect is a mistake, perhaps about which node is changed. */
static void check_combination(const char *name)
{
    bool set = option_given("set"), renew = option_given("renew");
    int changes = set + renew + option_given("delete");
    if (changes > 1 || (changes && !name))
        quit_with(STATUS_INVALID, "give a name and one of --set, --renew and --delete");
    if (changes && option_given("node"))
        quit_with(STATUS_INVALID, "a name is changed on its own node: use --url, not --node");
    if (name && option_given("prefix"))
        quit_with(STATUS_INVALID, "give a name or --prefix, not both");
    if (!set &&
        (option_given("service") || option_given("metadata") || (option_given("ttl") && !renew)))
        quit_with(STATUS_INVALID, "--service, --metadata and --ttl go with --set");
}

static enum exit_status run_names(char **operands)
{
    check_combination(operands[0]);
    if (!operands[0]) {
        list_names();
        return EXIT_OK;
    }
    struct api_call call = {.path = text_printf("/v1/names/%s", url_part(operands[0])),
                            .node = option_text("node")};
    if (option_given("delete")) {
        call.method = "DELETE";
    } else if (option_given("set") || option_given("renew")) {
        call.method = option_given("set") ? "PUT" : "PATCH";
        call.body = describe_entry();
    }
    json_t *entry = api_do(call);
    if (!call.method || option_given("json"))
        print_name(entry);
    return EXIT_OK;
}

const struct command names_command = {
    .name = "names",
    .operands = "[NAME]",
    .most = 1,
    .summary = "List, show, register, renew or delete a node's names",
    .examples = "names --prefix job42/\n"
                "names job42/rank0 --set fi_addr_psmx2://50b02:0 --ttl 10m\n"
                "names job42/rank0 --delete",
    .options = {{"prefix", 0, "PREFIX", "List only the names that start so."},
                {"set", 0, "ADDRESS", "Register the name with this address."},
                {"service", 0, "NUMBER", "With --set: its service number."},
                {"metadata", 0, "KEY=VALUE", "With --set: a note to keep. Repeatable."},
                {"ttl", 0, "TIME", "With --set or --renew: the lease."},
                {"renew", 0, NULL, "Renew the name's lease."},
                {"delete", 0, NULL, "Remove the name."},
                NODE_OPTION},
    .run = run_names,
};

/* units and paths. */
#include "cli/client.h"
#include "cli/output.h"

#include <string.h>

static const char *as_contexts(const json_t *contexts)
{
    if (!json_is_number(member(contexts, "total")))
        return "-";
    return text_printf("%s of %s", as_text(member(contexts, "free")),
                       as_text(member(contexts, "total")));
}

static const char *as_gbps(const json_t *rate)
{
    return json_is_number(rate) ? text_printf("%s Gb/s", as_text(rate)) : "-";
}

static const char *as_celsius(const json_t *degrees)
{
    return json_is_number(degrees) ? text_printf("%s C", as_text(degrees)) : "-";
}

static const char *as_pcie(const json_t *pci)
{
    if (!json_is_number(member(pci, "width")))
        return as_text(member(pci, "address"));
    return text_printf("%s, %s GT/s x%s (at most %s GT/s x%s)", as_text(member(pci, "address")),
                       as_text(member(pci, "speed_gts")), as_text(member(pci, "width")),
                       as_text(member(pci, "max_speed_gts")), as_text(member(pci, "max_width")));
}

static const char *as_neighbor(const json_t *neighbor)
{
    if (!json_is_object(neighbor))
        return "-";
    const char *name = text_at(neighbor, "description");
    return text_printf("%s port %s", *name ? name : text_at(neighbor, "guid"),
                       as_text(member(neighbor, "port")));
}

static const char *as_remark(const json_t *row)
{
    if (bool_at(member(row, "unit"), "stale"))
        return "stale";
    if (bool_at(member(row, "port"), "congested"))
        return "congested";
    const char *unused = text_at(member(row, "unit"), "unused_reason");
    return *unused ? text_printf("not used: %s", unused) : "-";
}

static void print_ports(const json_t *units)
{
    static const struct column columns[] = {
        {"UNIT", .path = "unit.name"},
        {"PORT", "port.number", .right = true},
        {"STATE", .path = "port.state"},
        {"LID", "port.lid", .right = true},
        {"LMC", "port.lmc", .right = true},
        {"RATE", "port.rate_gbps", as_gbps, true},
        {"FREE CONTEXTS", "unit.contexts", as_contexts, true},
        {"SENDING", "port.rates.transmit_bytes_per_second", as_rate, true},
        {"RECEIVING", "port.rates.receive_bytes_per_second", as_rate, true},
        {"CABLED TO", "port.neighbor", .format = as_neighbor},
        {"NOTE", "", .format = as_remark},
        {0}};
    json_t *rows = kept(json_array());
    for (size_t i = 0; i < json_array_size(units); i++) {
        json_t *unit = json_array_get(units, i), *ports = member(unit, "ports");
        for (size_t p = 0; !p || p < json_array_size(ports); p++) /* a unit with no port too */
            json_array_append_new(
                rows, json_pack("{sO sO?}", "unit", unit, "port", json_array_get(ports, p)));
    }
    print_table(columns, rows);
}

static void print_unit(json_t *unit)
{
    static const struct column fields[] = {
        {"Description", .path = "description"},
        {"Driver", .path = "driver"},
        {"GUID", .path = "guid"},
        {"Board", .path = "board_id"},
        {"Serial", .path = "serial"},
        {"Firmware", .path = "firmware"},
        {"PCIe", "pci", .format = as_pcie},
        {"NUMA node", .path = "numa_node"},
        {"Temperature", "temperature.celsius", .format = as_celsius},
        {"Device node", .path = "device_node"},
        {"Last read error", .path = "last_read_error"},
        {"Sampled", "sampled_at", .format = as_time},
        {0}};
    print_ports(kept(json_pack("[O]", unit)));
    putchar('\n');
    print_fields(fields, unit);
}

static void print_holders(const json_t *reply)
{
    static const struct column columns[] = {
        {"PID", "pid", .right = true},       {"USER", .path = "user"},
        {"JOB", "slurm_job", .right = true}, {"OPEN", "descriptors", .right = true},
        {"COMMAND", .path = "command"},      {0}};
    print_table(columns, member(reply, "holders"));
    if (strcmp(text_at(reply, "visibility"), "complete"))
        say("This list is incomplete: %s", text_at(reply, "reason"));
}

static enum exit_status run_units(char **operands)
{
    const char *unit = operands[0];
    bool holders = option_given("holders");
    if (holders && !unit)
        quit_with(STATUS_INVALID, "--holders needs a unit, as in: psmgate units --holders hfi1_0");
    struct api_call call = {.path = "/v1/units", .node = option_text("node")};
    if (unit)
        call.path = text_printf("/v1/units/%s%s", url_part(unit), holders ? "/contexts" : "");
    json_t *reply = unit ? api_do(call) : api_list(call, "units", SIZE_MAX);
    if (shown_as_json(reply))
        return EXIT_OK;
    if (holders)
        print_holders(reply);
    else if (unit)
        print_unit(reply);
    else if (json_array_size(member(reply, "units")))
        print_ports(member(reply, "units"));
    else
        say("The node has no RDMA device.");
    say_if_simulated(reply);
    return EXIT_OK;
}

const struct command units_command = {
    .name = "units",
    .operands = "[UNIT]",
    .most = 1,
    .summary = "Show the node's adapters and their ports",
    .examples = "units\n"
                "units --node b hfi1_0\n"
                "units --holders hfi1_0",
    .options = {{"holders", 0, NULL, "List the processes that hold the unit's contexts."},
                NODE_OPTION},
    .run = run_units,
};

static const char *as_destination(const json_t *end)
{
    const char *name = text_at(end, *text_at(end, "node") ? "node" : "description");
    return text_printf("%s%sLID %s", name, *name ? ", " : "", as_text(member(end, "lid")));
}

static const char *as_origin(const json_t *group)
{
    if (strcmp(text_at(group, "source"), "sa"))
        return "derived from the local port; the subnet administrator gave none";
    return text_printf("from the subnet administrator, %s ago%s",
                       as_duration(member(group, "age_seconds")),
                       bool_at(group, "stale") ? "; it does not answer now" : "");
}

static const char *as_source_port(const json_t *group)
{
    return text_printf("%s port %s", text_at(group, "unit"), as_text(member(group, "port")));
}

static enum exit_status run_paths(char **operands)
{
    static const struct column fields[] = {{"From", "", .format = as_source_port},
                                           {"To", "destination", .format = as_destination},
                                           {"Records", "", .format = as_origin},
                                           {"Virtual fabric", .path = "virtual_fabric"},
                                           {"Selection", .path = "selection"},
                                           {"CCA", .path = "cca_mode"},
                                           {0}};
    static const struct column columns[] = {{"PRIORITY", .path = "priority"},
                                            {"SLID", "slid", .right = true},
                                            {"DLID", "dlid", .right = true},
                                            {"SL", "sl", .right = true},
                                            {"VL", "vl", .right = true},
                                            {"MTU", "mtu", .right = true},
                                            {"PKEY", "pkey", .right = true},
                                            {"STATIC IPD", "static_ipd", .right = true},
                                            {"ACTIVE IPD", "active_ipd", .right = true},
                                            {"DIVISOR", "cca_divisor", .right = true},
                                            {"OF RATE", "rate_share", as_percent, true},
                                            {0}};
    static const char *const parameters[][2] = {{"unit", "unit"},
                                                {"port", "port"},
                                                {"hfi_sl", "sl"},
                                                {"pkey", "pkey"},
                                                {"service_id", "service-id"},
                                                {"path_resolution", "resolution"}};
    const char *path = with_query("/v1/paths", "dest", operands[0]);
    for (size_t i = 0; i < COUNT_OF(parameters); i++)
        path = with_query(path, parameters[i][0], option_text(parameters[i][1]));
    json_t *group = api_do((struct api_call){.path = path, .node = option_text("node")});
    if (shown_as_json(group))
        return EXIT_OK;
    print_fields(fields, group);
    putchar('\n');
    print_table(columns, member(group, "paths"));
    const json_t *warnings = member(group, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        say("Warning: %s", as_text(json_array_get(warnings, i)));
    say_if_simulated(group);
    return EXIT_OK;
}

const struct command paths_command = {
    .name = "paths",
    .operands = "PEER|LID|GID|GUID",
    .fewest = 1,
    .most = 1,
    .summary = "Show the paths that PSM2 takes to a destination",
    .examples = "paths b\n"
                "paths --unit hfi1_1 --resolution sa 0x2a",
    .options = {{"unit", 0, "UNIT", "The source unit; by default the first active one."},
                {"port", 0, "NUMBER", "The source port."},
                {"sl", 0, "NUMBER", "As if hfi_sl had this value."},
                {"pkey", 0, "HEX", "As if pkey had this value."},
                {"service-id", 0, "HEX", "As if service_id had this value."},
                {"resolution", 0, "auto|sa|derived", "Where the path records come from."},
                NODE_OPTION},
    .run = run_paths,
};
